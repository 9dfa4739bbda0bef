package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// ErrConflict says that the root has changed since its Head was read.
var ErrConflict = errors.New("the root has changed meanwhile")

// Update is what one root gains in one commit: all of it or nothing.
type Update struct {
	store    *Store
	base     *Head
	versions []version
	refusal  *Refusal
	bytes    int

	// won and position are the commit's results.
	won      bool
	position Position
}

type version struct {
	body
	transaction int64
	members     []byte
}

// Update starts an update on top of head.
func (s *Store) Update(head *Head) *Update { return &Update{store: s, base: head} }

// Add appends a version, and keeps no reference to its arguments. A large
// document is written now, but nothing refers to it before Commit.
func (u *Update) Add(ctx context.Context, transaction int64, members []Member, document []byte) error {
	packed, err := u.store.pack(ctx, u.base.Root, transaction, document)
	if err != nil {
		return err
	}
	u.versions = append(u.versions, version{body: packed, transaction: transaction, members: encodeMembers(members)})
	u.bytes += len(packed.frame)
	return nil
}

// Refuse records a transaction that becomes a dead letter.
func (u *Update) Refuse(refusal Refusal) { u.refusal = &refusal }

// Bytes is how much memory the versions take.
func (u *Update) Bytes() int { return u.bytes }

// Versions is how many were added.
func (u *Update) Versions() int { return len(u.versions) }

// Commit makes the update durable, together with those of other roots, and
// returns the position that includes it. An empty one has the zero Position.
func (u *Update) Commit(ctx context.Context) (Position, error) {
	if len(u.versions) == 0 && u.refusal == nil {
		return Position{}, nil
	}
	if err := u.store.onDatabase(ctx, writing, func(context.Context) error { return u.store.writes.Do(u) }); err != nil {
		return Position{}, err
	}
	if u.won {
		return u.position, nil
	}
	if err := u.withdrawIfErased(ctx); err != nil {
		return Position{}, err
	}
	return Position{}, ErrConflict
}

// withdrawIfErased deletes blobs that were written while the root was being
// erased. After any other conflict the winner may refer to them.
func (u *Update) withdrawIfErased(ctx context.Context) error {
	head, err := u.store.Head(ctx, u.base.Root)
	for _, added := range u.versions {
		if err == nil && added.blobKey != "" && (head.Sealed || added.transaction <= head.erased) {
			err = u.store.deleteBlob(ctx, added.blobKey)
		}
	}
	return err
}

const (
	claimRoots = `INSERT INTO snapshot_roots (root, revision, newest, refused) VALUES %s
		ON CONFLICT (root) DO UPDATE SET revision = excluded.revision, newest = excluded.newest, refused = excluded.refused
		WHERE snapshot_roots.revision = excluded.revision - 1 RETURNING root`
	insertVersions = `INSERT INTO snapshot_versions (root, txn, stored_at, size, blob_key, changes, body) VALUES %s`
	upsertRefusals = `INSERT INTO snapshot_refusals (root, txn, first_offset, last_offset, broken) VALUES %s
		ON CONFLICT (root, txn) DO UPDATE SET first_offset = excluded.first_offset, last_offset = excluded.last_offset, broken = excluded.broken`
)

func (s *Store) writeUpdates(ctx context.Context, updates []*Update) error {
	// Instances that lock roots in one order cannot deadlock.
	slices.SortFunc(updates, func(a, b *Update) int { return strings.Compare(a.base.Root, b.base.Root) })
	var position Position
	err := s.db.write(ctx, func(tx *sql.Tx) error {
		if err := s.claim(ctx, tx, updates); err != nil {
			return err
		}
		if err := s.insert(ctx, tx, updates); err != nil {
			return err
		}
		// This row is locked last, so instances wait only for each other's commit.
		err := s.db.query(ctx, tx, "UPDATE snapshot_store SET commits = commits + 1 RETURNING id, commits", nil, func(row *sql.Rows) error {
			return row.Scan(&position.Store, &position.Commits)
		})
		if seen := s.commits.Load(); err == nil && (position.Store != *s.id.Load() || position.Commits <= seen) {
			return fmt.Errorf("it had %d commits and is now another store or an older copy, with %d", seen, position.Commits-1)
		}
		return err
	})
	if err != nil {
		return err
	}
	s.commits.Store(position.Commits)
	for _, update := range updates {
		update.position = position
	}
	return nil
}

// claim moves each root's head on, unless another writer or an erasure came first.
func (s *Store) claim(ctx context.Context, tx *sql.Tx, updates []*Update) error {
	claimants := make(map[string]*Update, len(updates))
	values := make([]any, 0, 4*len(updates))
	for _, update := range updates {
		update.won = false
		head := *update.base
		if claimants[head.Root] != nil {
			continue
		}
		claimants[head.Root] = update
		if count := len(update.versions); count > 0 {
			head.Newest = update.versions[count-1].transaction
		}
		if update.refusal != nil {
			head.Refused = max(head.Refused, update.refusal.Transaction)
		}
		values = append(values, head.Root, head.revision+1, head.Newest, head.Refused)
	}
	return s.db.queryMany(ctx, tx, claimRoots, 4, values, func(row *sql.Rows) error {
		var root string
		if err := row.Scan(&root); err != nil {
			return err
		}
		claimants[root].won = true
		return nil
	})
}

func (s *Store) insert(ctx context.Context, tx *sql.Tx, updates []*Update) error {
	var versions, refusals []any
	now := any(time.Now().UnixMilli())
	for _, update := range updates {
		if !update.won {
			continue
		}
		root := any(update.base.Root)
		for _, v := range update.versions {
			versions = append(versions, root, v.transaction, now, int64(v.size), v.blobKey, v.members, v.frame)
		}
		if r := update.refusal; r != nil {
			refusals = append(refusals, root, r.Transaction, r.First, r.Last, r.Broken)
		}
	}
	if err := s.db.queryMany(ctx, tx, insertVersions, 7, versions, nil); err != nil {
		return err
	}
	return s.db.queryMany(ctx, tx, upsertRefusals, 5, refusals, nil)
}
