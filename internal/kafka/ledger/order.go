package ledger

import (
	"bytes"
	"slices"
)

// TakeAge is for an event that comes again, or is a copy. It is as old as its earlier entry says.
func (e *Event) TakeAge(earlier *Event) {
	if e.First = earlier.First; !earlier.Happened().Equal(e.Time) {
		e.Original = new(earlier.Happened())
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
		// A key's events are sent in order, unless the older one was first posted without the ledger. A copy's offset tells nothing.
		return e.isBehind(old) || e.First > old.First && (old.Original != nil || !old.isBehind(e))
	case e.Happened().Equal(old.Happened()):
		return !e.IsOutOfTurn() && (old.IsOutOfTurn() || e.First > old.First)
	default:
		return e.Happened().After(old.Happened())
	}
}

// isBehind reports whether an event follows another of its key, whichever the ledger had first.
func (e *Event) isBehind(old *Event) bool {
	switch {
	case old.Offset < 0: // It is imported.
		return e.Happened().After(old.Happened())
	case e.Partition == old.Partition:
		return e.Offset > old.Offset && e.Happened().After(old.Happened())
	default:
		return e.Happened().Sub(old.Happened()) > clockSkew // The offsets tell nothing.
	}
}

// tiesBehind reports whether only its offset puts an event behind another of its key, as within one batch of a producer.
func (e *Event) tiesBehind(other *Event) bool {
	return e.sameKey(other) && !e.IsOutOfTurn() && e.Partition == other.Partition && e.Offset > other.Offset && e.Time.Equal(other.Time)
}

// outdates reports whether an event is newer than all that the other is newer than.
func (e *Event) outdates(other *Event) bool {
	order := e.Happened().Compare(other.Happened())
	return e.First >= other.First && (order > 0 || order == 0 && (!e.IsOutOfTurn() || other.IsOutOfTurn()))
}

func (e *Event) sameKey(other *Event) bool {
	return e.Topic == other.Topic && len(e.Key) > 0 && bytes.Equal(e.Key, other.Key)
}
