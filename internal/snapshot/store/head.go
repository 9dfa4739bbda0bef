package store

import (
	"context"
	"database/sql"
	"maps"
	"slices"
)

// Head is where a root stands.
type Head struct {
	Root string
	// Newest is the highest transaction stored, and Refused the highest that became a dead letter.
	Newest, Refused int64
	// Sealed says that the root was erased and takes no changes.
	Sealed bool

	revision        int64
	expired, erased int64
	newest          body
}

// Size is that of the newest snapshot, as JSON.
func (h *Head) Size() int { return h.newest.size }

// Head reads a root's state. Concurrent calls share a query.
func (s *Store) Head(ctx context.Context, root string) (*Head, error) {
	head := &Head{Root: root}
	return head, s.onDatabase(ctx, reading, func(context.Context) error { return s.reads.Do(head) })
}

// Document appends the newest snapshot, if there is one, to an empty buffer.
func (s *Store) Document(ctx context.Context, head *Head, buffer []byte) ([]byte, error) {
	switch {
	case head.Newest == head.erased:
		return buffer, nil
	case len(head.newest.frame) == 0:
		document, _, err := s.Get(ctx, head.Root, head.Newest)
		return document, err
	}
	return s.unpack(ctx, head.newest, buffer)
}

// A large body stays behind, because thousands of heads are in memory at once.
const headsQuery = `
SELECT r.root, r.revision, r.newest, r.refused, r.expired, r.erased, r.sealed,
       coalesce(v.size, 0), CASE WHEN length(v.body) <= 32768 THEN v.body END
FROM snapshot_roots r LEFT JOIN snapshot_versions v ON v.root = r.root AND v.txn = r.newest
WHERE r.root IN (%s)`

func (s *Store) readHeads(ctx context.Context, heads []*Head) error {
	found := make(map[any]Head, len(heads))
	for _, head := range heads {
		found[head.Root] = Head{Root: head.Root, Newest: None, Refused: None, expired: None, erased: None}
	}
	var h Head
	err := s.db.queryMany(ctx, nil, headsQuery, 1, slices.Collect(maps.Keys(found)), func(row *sql.Rows) error {
		err := row.Scan(&h.Root, &h.revision, &h.Newest, &h.Refused, &h.expired, &h.erased, &h.Sealed, &h.newest.size, &h.newest.frame)
		found[h.Root] = h
		return err
	})
	for _, head := range heads {
		*head = found[head.Root]
	}
	return err
}
