package ledger

import (
	"bytes"
	"cmp"
	"slices"
)

// Place is where a record is in its topic.
type Place struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
	Replaced  int64 `json:"replaced,omitzero"`
}

// place is that of a copy's original.
func (e *Event) place() Place {
	return *cmp.Or(e.OriginalPlace, &Place{e.Partition, e.Offset, e.Replaced})
}

// TakeAge is for an event that comes again, or is a copy. It is as old as its earlier entry says.
func (e *Event) TakeAge(earlier *Event) {
	if e.First = earlier.First; !earlier.Happened().Equal(e.Time) {
		e.Original = new(earlier.Happened())
	}
	if earlier.place() != e.place() {
		e.OriginalPlace = new(earlier.place())
	}
	if earlier.IsOutOfTurn() && !e.Late {
		e.CopyOfLate, e.Older = true, earlier.Older
	}
}

// IsOutOfTurn reports whether the event's first stamp tells nothing of its place in its key.
func (e *Event) IsOutOfTurn() bool { return e.Late || e.CopyOfLate }

// newerThan is the one rule for whether an old event that has yet to be posted must leave what another has written.
func (e *Event) newerThan(old *Event) bool {
	switch {
	case e.sameKey(old) && slices.Contains(old.Older, e.Name()):
		return false
	case e.sameKey(old) && !e.IsOutOfTurn() && !old.IsOutOfTurn():
		return cmp.Or(e.compareRecords(old), cmp.Compare(e.First, old.First)) > 0
	case e.Happened().Equal(old.Happened()):
		return !e.IsOutOfTurn() && (old.IsOutOfTurn() || e.First > old.First)
	default:
		return e.Happened().After(old.Happened())
	}
}

// compareRecords orders two events of a key where their records leave no doubt, and is 0 otherwise. They are
// sent in order, unless the older one was first posted without the ledger. Offsets alone prove nothing: a fail-over changes them.
func (e *Event) compareRecords(other *Event) int {
	ours, theirs, apart := e.place(), other.place(), e.Happened().Sub(other.Happened())
	byTime, byOffset := cmp.Compare(apart, 0), cmp.Compare(ours.Offset, theirs.Offset)
	isImported := min(ours.Offset, theirs.Offset) < 0
	// A producer's batch has one time.
	isTied := byTime == 0 && ours.Replaced == theirs.Replaced
	switch {
	case isImported || ours.Partition != theirs.Partition && apart.Abs() > clockSkew:
		return byTime
	case ours.Partition == theirs.Partition && (byOffset == byTime || isTied):
		return byOffset
	default:
		return 0
	}
}

// outdates reports whether an event is newer than all that the other is newer than.
func (e *Event) outdates(other *Event) bool {
	order := e.Happened().Compare(other.Happened())
	return e.First >= other.First && (order > 0 || order == 0 && (!e.IsOutOfTurn() || other.IsOutOfTurn()))
}

func (e *Event) sameKey(other *Event) bool {
	return e.Topic == other.Topic && len(e.Key) > 0 && bytes.Equal(e.Key, other.Key)
}
