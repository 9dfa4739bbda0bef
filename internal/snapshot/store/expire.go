package store

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"
)

// expiryPage keeps each transaction short, so that writers hardly wait.
const expiryPage = 256

type aged struct {
	sequence, transaction, storedAt int64
	root, blobKey                   string
	superseded                      bool
}

// Expire removes the versions stored before cutoff, except each root's newest, and returns how many.
func (s *Store) Expire(ctx context.Context, cutoff time.Time) (removed int, err error) {
	tooYoung := func(v aged) bool { return v.storedAt >= cutoff.UnixMilli() }
	for after := int64(0); ; {
		page, err := s.oldest(ctx, after)
		if err != nil || len(page) == 0 {
			return removed, err
		}
		// Versions are numbered as they are stored, so only young ones follow.
		finished := tooYoung(page[len(page)-1])
		after = page[len(page)-1].sequence
		page = slices.DeleteFunc(page, func(v aged) bool { return tooYoung(v) || !v.superseded })
		if err := s.remove(ctx, page); err != nil {
			return removed, err
		}
		if removed += len(page); finished {
			return removed, nil
		}
	}
}

func (s *Store) oldest(ctx context.Context, after int64) (page []aged, err error) {
	const query = `SELECT v.sequence, v.txn, v.stored_at, v.root, v.blob_key, v.txn < (SELECT newest FROM snapshot_roots r WHERE r.root = v.root)
		FROM snapshot_versions v WHERE v.sequence > $1 ORDER BY v.sequence LIMIT $2`
	err = s.onDatabase(ctx, reading, func(ctx context.Context) error {
		page = nil
		return s.db.query(ctx, nil, query, []any{after, expiryPage}, func(row *sql.Rows) error {
			var v aged
			err := row.Scan(&v.sequence, &v.transaction, &v.storedAt, &v.root, &v.blobKey, &v.superseded)
			page = append(page, v)
			return err
		})
	})
	return page, err
}

// remove deletes blobs before their rows, so that a crash leaves none that nothing refers to.
func (s *Store) remove(ctx context.Context, versions []aged) error {
	if len(versions) == 0 {
		return nil
	}
	for _, v := range versions {
		if v.blobKey != "" {
			if err := s.deleteBlob(ctx, v.blobKey); err != nil {
				return err
			}
		}
	}
	highest := map[string]int64{}
	for _, v := range versions {
		highest[v.root] = max(highest[v.root], v.transaction)
	}
	return s.onDatabase(ctx, writing, func(ctx context.Context) error {
		return s.db.write(ctx, func(tx *sql.Tx) error {
			// Roots are locked first and in order, as every other writer does.
			for _, root := range slices.Sorted(maps.Keys(highest)) {
				if err := s.db.query(ctx, tx, "UPDATE snapshot_roots SET expired = $2 WHERE root = $1 AND expired < $2", []any{root, highest[root]}, nil); err != nil {
					return err
				}
			}
			for _, v := range versions {
				if err := s.db.query(ctx, tx, "DELETE FROM snapshot_versions WHERE root = $1 AND txn = $2", []any{v.root, v.transaction}, nil); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
