package ledger

import (
	"context"
	"math"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"
)

// Hold says that SAP may still execute a write that got no answer, and would then undo a later one.
type Hold struct {
	// Target is a hash of the object, item or subject.
	Target uint64 `json:"target,string"`
	// Harmless are hashes of the writes that need not wait, since they repeat it.
	Harmless []uint32  `json:"harmless,omitempty"`
	Until    time.Time `json:"until"`
}

// holdBytes is more than a Hold takes in a packed entry.
const holdBytes = 48

// holdHash finds the entries with a hold that ends in the same minute.
func holdHash(until time.Time) hash {
	return hash(xxh3.HashString("hold "+strconv.FormatInt(until.Unix()/60, 10))) &^ 1
}

// Holds returns those of any instance that end within some time from now, in the entries from one position up to end.
// While there are none, that takes no call.
func (l *Ledger) Holds(ctx context.Context, within time.Duration, from Position) (holds []Hold, end Position, err error) {
	now, end := time.Now(), l.index.end()
	seen := func(entry *Entry) {
		holds = append(holds, entry.Holds...)
		entry.Objects, entry.Items, entry.Steps, entry.Results = nil, nil, nil, nil // a whole window of them is kept otherwise
	}
	var searches []*search
	for at := now; at.Before(now.Add(within + clockSkew)); at = at.Add(time.Minute) {
		searches = append(searches, &search{hash: holdHash(at), since: now.Add(-within - clockSkew), from: from, limit: math.MaxInt, seen: seen})
	}
	err = l.searchUntil(ctx, searches, func(int) bool { return false })
	return holds, end, err
}
