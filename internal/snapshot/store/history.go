package store

import (
	"context"
	"database/sql"
	"encoding/binary"
	"slices"

	"github.com/google/uuid"
)

// Member is one change of a stored transaction.
type Member struct {
	ID     uuid.UUID
	Offset int64
}

const memberBytes = 24

// Refusal records that a transaction became a dead letter.
type Refusal struct {
	Transaction int64
	// First is the offset of the dead letter, and Last that of the last change known then.
	First, Last int64
	// Broken says that earlier changes of the transaction were discarded.
	Broken bool
}

// History is what the store remembers of some transactions of a root.
type History struct {
	Stored   map[int64][]Member
	Refusals map[int64]Refusal
	// Forgotten is the highest transaction that retention or erasure removed.
	Forgotten int64
}

// History reads the transactions from one number to another, both included.
func (s *Store) History(ctx context.Context, root string, from, to int64) (History, error) {
	history := History{Stored: map[int64][]Member{}, Refusals: map[int64]Refusal{}}
	const where = " WHERE root = $1 AND txn BETWEEN $2 AND $3"
	args := []any{root, from, to}
	err := s.onDatabase(ctx, reading, func(ctx context.Context) error {
		err := s.db.query(ctx, nil, "SELECT txn, changes FROM snapshot_versions"+where, args, func(row *sql.Rows) error {
			var transaction int64
			var members []byte
			err := row.Scan(&transaction, &members)
			history.Stored[transaction] = decodeMembers(members)
			return err
		})
		if err != nil {
			return err
		}
		return s.db.query(ctx, nil, "SELECT txn, first_offset, last_offset, broken FROM snapshot_refusals"+where, args, func(row *sql.Rows) error {
			var refusal Refusal
			err := row.Scan(&refusal.Transaction, &refusal.First, &refusal.Last, &refusal.Broken)
			history.Refusals[refusal.Transaction] = refusal
			return err
		})
	})
	if err != nil {
		return History{}, err
	}
	// The head is read last, so that it covers every version that was gone.
	head, err := s.Head(ctx, root)
	history.Forgotten = max(head.expired, head.erased)
	return history, err
}

func encodeMembers(members []Member) []byte {
	encoded := make([]byte, 0, len(members)*memberBytes)
	for _, member := range members {
		encoded = binary.BigEndian.AppendUint64(append(encoded, member.ID[:]...), uint64(member.Offset))
	}
	return encoded
}

func decodeMembers(encoded []byte) (members []Member) {
	for chunk := range slices.Chunk(encoded, memberBytes) {
		if len(chunk) == memberBytes {
			members = append(members, Member{ID: uuid.UUID(chunk), Offset: int64(binary.BigEndian.Uint64(chunk[16:]))})
		}
	}
	return members
}
