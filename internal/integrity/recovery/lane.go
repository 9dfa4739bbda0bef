package recovery

import (
	"cmp"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
)

// maxSuperseded keeps the header that names them small.
const maxSuperseded = 2000

// event is all that is known of one event of a key that has a gap.
type event struct {
	lake.Event

	// commit is nil for an event that was not seen in the outbox.
	commit *lake.Commit
	// original is the first record that is no late copy, and latest the last of any kind.
	original, latest *lake.Position
	eventType        string
	at               lake.Micros

	settled, parked bool
	object          string
	// wrote is the place among all receipts of the last one that names the object.
	wrote int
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
	return cmp.Compare(a.at, b.at)
}

// lane is the recent events of one key, by id.
type lane map[string]*event

// way is how an event is sent again.
type way int

const (
	// republish puts a copy at the end of the source topic, behind all events of its key.
	republish way = iota
	// inject hands the record to the adapter at its old offset, before all that it has not finished.
	inject
)

// superseded returns the insurance objects that later events have written, which the lost event
// must leave alone. If that cannot be known yet, it returns what to wait for.
func (l lane) superseded(lost *event, by way) (objects []string, wait string) {
	objects = []string{}
	if lost.Key == "" {
		return objects, "" // records with no key have no order
	}
	written, writers := map[string]bool{}, map[string]bool{}
	var undecided []*event
	for _, other := range l {
		switch order := compare(other, lost); {
		case other == lost:
		case order < 0:
			copyBehind := by == inject && other.latest != nil && other.latest.Offset > lost.latest.Offset
			if copyBehind && !other.settled && (other.underWay || other.parked || !other.givenUp) {
				return nil, "waits for an earlier event of its key"
			}
		case other.object != "":
			written[other.object], writers[other.eventType] = true, true
		case other.settled:
		case other.parked && by == inject:
			// It has written nothing, and the lost event goes before it.
		case other.underWay || other.parked:
			undecided = append(undecided, other)
		}
	}
	// A busy key always has events under way. One of a type that has written an
	// object already is taken to write that one again, or the wait would never end.
	if slices.ContainsFunc(undecided, func(other *event) bool { return !writers[other.eventType] }) {
		return nil, "waits for a later event of its key, which may write the same insurance object"
	}
	for object := range written {
		objects = append(objects, object)
	}
	slices.Sort(objects)
	return objects, ""
}

// overwritten returns the newest event of the recovered event's object, if the recovered event wrote after it.
func (l lane) overwritten(recovered *event) (newest *event) {
	for _, other := range l {
		if recovered.object == "" || other.object != recovered.object || compare(other, recovered) <= 0 {
			continue
		}
		if newest == nil || compare(other, newest) > 0 {
			newest = other
		}
	}
	// One that is not settled writes its object again by itself.
	if newest == nil || newest.wrote > recovered.wrote || !newest.settled {
		return nil
	}
	return newest
}
