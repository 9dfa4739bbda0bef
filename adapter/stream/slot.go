package stream

import (
	"cmp"
	"container/list"
	"math"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// slot is an event's place in its lane. It is all that memory holds of an
// event that only waits, so it stays at 48 bytes.
type slot struct {
	position journal.Position
	// stored is the journal offset of a parked event's latest entry.
	stored int64
	lane   *lane
	// live is nil while the event is only in the journal.
	live *live
	// retryState is nil for an event that only waits.
	retryState *retryState
	seconds    uint32
	blocks     uint16
	// writing counts the event's entries that are on their way to the journal.
	writing uint16
}

const blockBytes = 1024

func newSlot(position journal.Position, event *kafka.Record) *slot {
	return &slot{
		position: position,
		seconds:  uint32(min(max(event.Time.Unix(), 0), math.MaxUint32)),
		blocks:   uint16(min(event.Size()/blockBytes+1, math.MaxUint16)),
	}
}

func (s *slot) time() time.Time {
	if s.seconds == 0 { // a producer may leave the time out
		return time.Time{}
	}
	return time.Unix(int64(s.seconds), 0)
}

func (s *slot) bytes() int { return int(s.blocks) * blockBytes }

func (s *slot) state() journal.State {
	if s.retryState == nil {
		return journal.Waiting
	}
	return s.retryState.state
}

// retryState is the part of an event's status that scheduling and requests need.
type retryState struct {
	state      journal.State
	version    int
	due        time.Time
	incomplete bool
	eventID    string
	digest     string
	key        string
	cause      string
	// correctable and identityChanged say which override a replay may bring.
	correctable, identityChanged bool
	// release is the one that a replay may bring, or nil.
	release *failure.Release
	// recorded is Event.Recorded, for a discard, which does not load the event.
	recorded bool
	// replay is the request that lets a dead letter run once more.
	replay *journal.Request
}

func retryStateOf(status *journal.Status) *retryState {
	if status.State == journal.Waiting {
		return nil
	}
	last := status.Last()
	cause := string(last.Reason)
	if last.Code != "" {
		cause += " " + last.Code
	}
	return &retryState{
		state: status.State, version: status.Version, due: status.Due,
		incomplete: status.Incomplete, eventID: status.EventID, digest: status.Digest, key: status.Key, cause: cause,
		correctable: status.Correctable(), identityChanged: last.Reason == failure.IdentityChanged, release: last.Release, recorded: status.Recorded,
	}
}

// live is an event that is in memory.
type live struct {
	event  Event
	status journal.Status
	// original is the value that a replay's corrected one stands in for.
	original []byte
	inJob    bool

	// place is set while a source record is among the openRecords.
	place *list.Element
	// leaving says that the record is finished or parked, and leaves the openRecords once a pending write is stored.
	leaving bool
}

func newLive(record kafka.Record, status journal.Status) *live {
	late := status.Late || journal.IsLate(&record)
	return &live{event: Event{
		Record: record, Late: late, Corrected: status.Corrected, Reread: status.Reread, Memo: status.Memo,
		Requested: status.Requested, Released: status.Released, Approved: status.Approved, Mapped: status.Mapped,
	}, status: status}
}

// openRecords lists the source records that the watermark must not pass, in offset
// order. It is linked, so that one slow record keeps no finished one in memory.
type openRecords struct {
	records list.List
	load
}

func (o *openRecords) push(e *live) {
	e.place = o.records.PushBack(e)
	o.add(1, e.event.Size())
}

func (o *openRecords) remove(e *live) {
	if e != nil && e.place != nil {
		o.records.Remove(e.place)
		e.place = nil
		o.add(-1, -e.event.Size())
	}
}

func (o *openRecords) all(yield func(*live) bool) {
	for place := o.records.Front(); place != nil; place = place.Next() {
		if e, _ := place.Value.(*live); !yield(e) {
			return
		}
	}
}

// first returns the oldest record, or nil.
func (o *openRecords) first() *live {
	for e := range o.all {
		return e
	}
	return nil
}

// laneKey is a record's key. A record with no key has a lane to itself.
type laneKey struct {
	key   string
	alone journal.Position
}

func keyOf(key []byte, position journal.Position) laneKey {
	if len(key) == 0 {
		return laneKey{alone: position}
	}
	return laneKey{key: string(key)}
}

// lane is the undelivered events of one key.
type lane struct {
	key   laneKey
	slots []*slot
	// parked is how many of the first slots are in the journal or on their way there.
	parked int
	// tried is how many events a handler has seen and found incomplete.
	tried int
	// holds counts the finished parked events whose end is not in the journal yet. The lane waits for them, or a crash
	// could repeat one after its successor.
	holds int
	// wake is the time for which the lane is among the sleepers.
	wake            time.Time
	queued, running bool
	// headSeconds is where the machine's heads count the lane, or zero.
	headSeconds uint32
}

func (l *lane) search(position journal.Position) (int, bool) {
	return slices.BinarySearchFunc(l.slots, position, func(s *slot, p journal.Position) int { return cmp.Compare(s.position, p) })
}

// find works on a nil lane too.
func (l *lane) find(position journal.Position) *slot {
	if l == nil {
		return nil
	}
	if i, found := l.search(position); found {
		return l.slots[i]
	}
	return nil
}

// isParked reports whether a slot of this lane is in the journal or on its way there.
func (l *lane) isParked(s *slot) bool {
	return l.parked > 0 && s.position <= l.slots[l.parked-1].position
}

func (l *lane) remove(s *slot) {
	if l.isParked(s) {
		l.parked--
	}
	if l.slots[0] == s {
		l.slots[0] = nil
		l.slots = l.slots[1:]
		return
	}
	i, _ := l.search(s.position)
	l.slots = slices.Delete(l.slots, i, i+1)
}
