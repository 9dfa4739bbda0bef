package ledger

import (
	"bytes"
	"slices"
)

// newerThan is the one rule for whether an old event that has yet to be posted must leave what another has written.
func (e *Event) newerThan(old *Event) bool {
	switch {
	case e.precedes(old):
		// It was first posted without the ledger, or beyond the index, and has been read again.
		return false
	case e.sameKey(old) && slices.Contains(old.Older, e.Name()):
		return false
	case e.sameKey(old) && !e.Late && !old.Late:
		// A key's events are sent in order, unless the older one was first posted without the ledger.
		return e.First > old.First || e.Original == nil && e.Partition == old.Partition && e.Offset > old.Offset && old.Offset >= 0 && e.Time.After(old.Time)
	case e.Happened().Equal(old.Happened()):
		return !e.Late && (old.Late || e.First > old.First)
	default:
		return e.Happened().After(old.Happened())
	}
}

// precedes reports whether both its offset and its time put an event before another of its key. A copy's offset tells nothing.
func (e *Event) precedes(other *Event) bool {
	return e.sameKey(other) && !e.Late && !other.Late && other.Original == nil && e.Partition == other.Partition &&
		e.Offset >= 0 && e.Offset < other.Offset && e.Time.Before(other.Time)
}

// tiesBehind reports whether only its offset puts an event behind another of its key, as within one batch of a producer.
func (e *Event) tiesBehind(other *Event) bool {
	return e.sameKey(other) && !e.Late && e.Partition == other.Partition && e.Offset > other.Offset && e.Time.Equal(other.Time)
}

// outdates reports whether an event is newer than all that the other is newer than.
func (e *Event) outdates(other *Event) bool {
	order := e.Happened().Compare(other.Happened())
	return e.First >= other.First && (order > 0 || order == 0 && (!e.Late || other.Late))
}

func (e *Event) sameKey(other *Event) bool {
	return e.Topic == other.Topic && len(e.Key) > 0 && bytes.Equal(e.Key, other.Key)
}
