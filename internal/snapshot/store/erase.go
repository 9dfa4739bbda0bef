package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/fscd-adapter/fscd-adapter/internal/blob"
	"github.com/fscd-adapter/fscd-adapter/internal/snapshot/fold"
)

// Erase removes all of a root's versions and returns how many there were. The
// root's name and last transaction stay, so that a redelivery brings nothing
// back. Later changes are refused or, with restart, applied to an empty
// document. Calling it again finishes an erasure that was cut short.
func (s *Store) Erase(ctx context.Context, root string, restart bool) (versions int64, err error) {
	known := false
	if fold.CheckRoot([]byte(root)) == nil {
		err = s.onDatabase(ctx, writing, func(ctx context.Context) error {
			return s.db.write(ctx, func(tx *sql.Tx) error {
				const seal = "UPDATE snapshot_roots SET revision = revision + 1, erased = newest, sealed = $2 WHERE root = $1 RETURNING TRUE"
				if err := s.db.query(ctx, tx, seal, []any{root, !restart}, func(row *sql.Rows) error { return row.Scan(&known) }); err != nil {
					return err
				}
				result, err := tx.ExecContext(ctx, "DELETE FROM snapshot_versions WHERE root = $1", root)
				if err == nil {
					versions, err = result.RowsAffected()
				}
				return err
			})
		})
	}
	if err != nil {
		return 0, err
	}
	if !known {
		return 0, (&Head{Root: root}).lacks(Newest)
	}
	return versions, errors.Join(s.eraseBlobs(ctx, root), s.onDatabase(ctx, writing, s.db.emptyLog))
}

// eraseBlobs goes by the listing, which also has what a crashed writer left.
func (s *Store) eraseBlobs(ctx context.Context, root string) error {
	if s.blobs == nil {
		return nil
	}
	var found []blob.Info
	err := s.onBlobs(ctx, reading, func(ctx context.Context) (err error) {
		found, err = s.blobs.List(ctx, s.blobPrefix(root))
		return err
	})
	for i := 0; err == nil && i < len(found); i++ {
		err = s.deleteBlob(ctx, found[i].Key)
	}
	return err
}

// emptyLog drops the old pages that SQLite's write-ahead log still holds.
func (d *database) emptyLog(ctx context.Context) error {
	if d.Postgres {
		return nil
	}
	var busy, pages, copied int
	err := d.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &pages, &copied)
	if err == nil && busy != 0 {
		return errors.New("another process keeps the write-ahead log in use, and that may still hold erased data: erase again")
	}
	return err
}
