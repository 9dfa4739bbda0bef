package recovery

import (
	"cmp"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
)

// maxOlder keeps the header that names them small.
const maxOlder = 2000

// event is all that is known of one event of a key that has a gap.
type event struct {
	lake.Event

	gist lake.Gist
	// commit is nil for an event that was not seen in the outbox.
	commit *lake.Commit
	// original is the first record that is no late copy, and latest the last of any kind.
	original, latest *lake.Position
	// first and last are the earliest and latest time of its commit and its records.
	first, last lake.Micros

	// unpaired marks an outbox row with no id that has no record yet, and unweighed such a record that the check has not paired.
	unpaired, unweighed bool

	settled, parked bool
	// posted is when it last wrote an insurance object, and recorded says that the ledger got that.
	posted   lake.Micros
	recorded bool
	// underWay says that the adapter has yet to deliver the latest record, or has been asked to.
	underWay bool
	// givenUp says that no recovery will send the event any more.
	givenUp bool
}

// compare orders two events of a key by the best evidence that both have.
func compare(a, b *event) int {
	switch {
	case a.commit != nil && b.commit != nil:
		return cmp.Or(cmp.Compare(a.commit.LSN, b.commit.LSN), cmp.Compare(a.commit.Place, b.commit.Place))
	case a.original != nil && b.original != nil && a.original.Partition == b.original.Partition:
		return cmp.Compare(a.original.Offset, b.original.Offset)
	}
	return cmp.Compare(a.first, b.first)
}

// lane is the recent events of one key, by id. Those of one id differ in their values.
type lane map[string][]*event

func (l lane) all(yield func(*event) bool) {
	for _, events := range l {
		for _, event := range events {
			if !yield(event) {
				return
			}
		}
	}
}

// find matches a row as the check does: by its digest, or else by its gist, or by its id if either has no digest.
func (l lane) find(row lake.Event, gist lake.Gist) (found *event) {
	for _, known := range l[row.ID] {
		if known.Digest == row.Digest {
			return known
		}
		// Two records in other bytes are two events for the adapter.
		if known.Digest == 0 || row.Digest == 0 || gist != 0 && known.gist == gist && known.latest == nil {
			found = known
		}
	}
	return found
}

// pair gives a record with no id to the last outbox row with its bytes that has none.
func (l lane) pair(record lake.Event) {
	twins := l[record.ID]
	if slices.ContainsFunc(twins, func(twin *event) bool { return twin.Digest == record.Digest }) {
		return
	}
	for _, twin := range slices.Backward(twins) {
		if twin.unpaired {
			twin.Digest, twin.unpaired = record.Digest, false
			return
		}
	}
}

// mayHaveArrived reports whether a new record may turn out to be that of a lost event with no id.
func (l lane) mayHaveArrived(lost *event) bool {
	return slices.ContainsFunc(l[lost.ID], func(twin *event) bool { return twin.unweighed })
}

// way is how an event is sent again.
type way int

const (
	// republish puts a copy at the end of the source topic, behind all events of its key.
	republish way = iota
	// inject hands the record to the adapter at its old offset, before all that it has not finished.
	inject
)

// wouldOvertake reports whether an injected event would go before the copy of an earlier one.
func (l lane) wouldOvertake(lost *event) bool {
	for other := range l.all {
		copyBehind := other.latest != nil && other.latest.Offset > lost.latest.Offset
		if lost.Key != "" && compare(other, lost) < 0 && copyBehind && !other.settled && (other.underWay || other.parked || !other.givenUp) {
			return true
		}
	}
	return false
}

// place tells the adapter which events are newer than a lost one: those since happened, but for older.
// With the zero place, the lost event writes no insurance object.
type place struct {
	happened lake.Micros
	older    []string
}

// place returns a lost event's place, if the ledger has what later events wrote. It has lost all before expired.
func (l lane) place(lost *event, expired lake.Micros) place {
	at := place{happened: lost.first}
	if lost.Key == "" {
		return at // records with no key have no order
	}
	for other := range l.all {
		if compare(other, lost) <= 0 {
			continue
		}
		if other.posted != 0 && (!other.recorded || other.posted < expired) {
			return place{}
		}
		at.happened = min(at.happened, other.first)
	}
	at.happened -= at.happened % 1000 // Kafka's times are whole milliseconds
	for other := range l.all {
		if compare(other, lost) < 0 && other.last >= at.happened {
			if slices.ContainsFunc(l[other.ID], func(namesake *event) bool { return compare(namesake, lost) > 0 }) {
				return place{} // The id would name a newer event too.
			}
			at.older = append(at.older, other.ID)
		}
	}
	if slices.Sort(at.older); len(at.older) > maxOlder {
		return place{}
	}
	return at
}

// seenAt takes in the time of the event's commit or of one of its records.
func (e *event) seenAt(at lake.Micros) {
	if at != 0 {
		e.first, e.last = min(cmp.Or(e.first, at), at), max(e.last, at)
	}
}
