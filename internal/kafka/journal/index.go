package journal

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/wire"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// Index is one journal partition as far as it has been read, without the events' payloads.
// N is what its user keeps of each entry's Status. It is not safe for concurrent use.
type Index[N any] struct {
	// Checkpoint has the offset kafka.NoOffset while the journal has none.
	Checkpoint Checkpoint

	options  IndexOptions[N]
	entries  ordered[N]
	lanes    map[string]*Lane
	requests map[string]*Pending
	// decisions are the pending replays and discards of each dead letter, oldest first.
	decisions map[deadLetter][]*Pending
	walks     int
}

// IndexOptions say how much an Index keeps.
type IndexOptions[N any] struct {
	// Note, if not nil, returns what to keep of a status, or nil. An entry that has only waited has no note.
	Note func(*Status) *N
	// WholeRequests keeps the requests' payloads and plans, which only their executor needs.
	WholeRequests bool
}

// Parked is all that an Index holds of an entry: 48 bytes, and its note. It is good until the next Add.
type Parked[N any] struct {
	Position Position
	// Stored is the offset of the entry's latest record on the journal.
	Stored int64
	// Millis is the event's own time.
	Millis int64
	// Lane is nil for an event with no key.
	Lane *Lane
	Note *N

	version int32
	// KiB is the event's size, rounded up.
	KiB   uint16
	state uint8
	// Requested says that the event is only in an inject request, which the owner has not taken up yet.
	Requested bool
}

var states = []State{Waiting, Retrying, Dead, Done, Discarded}

// recordedBit is Status.Recorded in a Parked's state.
const recordedBit = 1 << 7

// State returns the entry's state.
func (p *Parked[N]) State() State { return states[p.state&^recordedBit] }

// Time returns the event's own time.
func (p *Parked[N]) Time() time.Time { return time.UnixMilli(p.Millis) }

// Key returns the event's key.
func (p *Parked[N]) Key() string {
	if p.Lane == nil {
		return ""
	}
	return p.Lane.Key
}

// KeyText returns the key as people know it.
func (p *Parked[N]) KeyText() string {
	if p.Lane == nil {
		return ""
	}
	return p.Lane.text
}

// Lane is the entries of one key.
type Lane struct {
	Key  string
	text string
	// entries counts markers too.
	entries, open int32

	// The rest belongs to the walk that came by last.
	walk    int
	ahead   Position
	seen    int32
	blocked bool
}

// Pending is a request that has no outcome yet.
type Pending struct {
	*Request

	// Stored is the offset of its record on the journal.
	Stored int64
}

// deadLetter is one failure of an event. A request acts only on the one that it saw.
type deadLetter struct {
	position Position
	version  int
}

// NewIndex returns the index of an empty partition.
func NewIndex[N any](options IndexOptions[N]) *Index[N] {
	return &Index[N]{
		Checkpoint: Checkpoint{Offset: kafka.NoOffset}, options: options,
		lanes: map[string]*Lane{}, requests: map[string]*Pending{}, decisions: map[deadLetter][]*Pending{},
	}
}

// Add takes in the partition's next record.
func (x *Index[N]) Add(record *kafka.Record) error {
	item, err := Decode(record)
	switch {
	case err != nil:
		return err
	case item.Kind == KindRequest && item.Deleted:
		x.dropRequest(item.Request.Ticket)
	case item.Kind == KindRequest:
		x.addRequest(item.Request, record.Offset)
	case item.Kind == KindEntry && item.Deleted:
		x.remove(item.Entry.Position)
	case item.Kind == KindEntry:
		x.put(&item.Entry, record.Offset)
	case !item.Deleted:
		x.Checkpoint = item.Checkpoint
	}
	return nil
}

func (x *Index[N]) put(entry *Entry, stored int64) {
	updated := Parked[N]{
		Position: entry.Position, Stored: stored, Millis: entry.Event.Time.UnixMilli(),
		version: int32(entry.Status.Version), KiB: uint16(min(entry.Event.Size()>>10+1, math.MaxUint16)),
		// A later release's state counts as Waiting, so that its event is not lost.
		state: uint8(max(slices.Index(states, entry.Status.State), 0)),
	}
	if entry.Status.Recorded {
		updated.state |= recordedBit
	}
	if x.options.Note != nil && !entry.Status.onlyWaits() {
		status := entry.Status // A copy, so that an entry that only waits allocates nothing.
		updated.Note = x.options.Note(&status)
	}
	if key := entry.Event.Key; len(key) > 0 {
		if updated.Lane = x.lanes[string(key)]; updated.Lane == nil {
			updated.Lane = &Lane{Key: string(key)}
			if updated.Lane.text = updated.Lane.Key; !bytes.Equal(wire.KeyText(key), key) {
				updated.Lane.text = string(wire.KeyText(key))
			}
			x.lanes[updated.Lane.Key] = updated.Lane
		}
		updated.Lane.text = cmp.Or(entry.Status.Key, updated.Lane.text)
	}
	x.count(&updated, 1)
	if existing := x.Get(entry.Position); existing != nil {
		x.count(existing, -1)
		*existing = updated
	} else {
		x.entries.insert(updated)
	}
}

func (x *Index[N]) remove(position Position) {
	if removed := x.Get(position); removed != nil {
		x.count(removed, -1)
		x.entries.remove(position)
	}
}

// count adds an entry to its lane or takes it out.
func (x *Index[N]) count(entry *Parked[N], change int32) {
	lane := entry.Lane
	if lane == nil {
		return
	}
	if entry.State().Open() {
		lane.open += change
	}
	if lane.entries += change; lane.entries == 0 {
		delete(x.lanes, lane.Key)
	}
}

func (x *Index[N]) addRequest(request *Request, stored int64) {
	if x.requests[request.Ticket] != nil {
		return // A request that was written twice keeps its first place.
	}
	pending := &Pending{Request: request, Stored: stored}
	x.requests[request.Ticket] = pending
	switch request.Verb {
	case Inject:
		if request.Status != nil && x.Get(request.Position) == nil {
			x.put(&Entry{Position: request.Position, Event: request.Event, Status: *request.Status}, stored)
			x.Get(request.Position).Requested = true
		}
	case Replay, Discard:
		of := deadLetter{request.Position, request.Version}
		x.decisions[of] = append(x.decisions[of], pending)
	}
	if !x.options.WholeRequests {
		request.Event, request.Status, request.Plan = kafka.Record{Key: request.Event.Key}, nil, nil
	}
	request.Detach()
}

func (x *Index[N]) dropRequest(ticket string) {
	dropped := x.requests[ticket]
	if dropped == nil {
		return
	}
	delete(x.requests, ticket)
	of := deadLetter{dropped.Position, dropped.Version}
	if x.decisions[of] = slices.DeleteFunc(x.decisions[of], func(p *Pending) bool { return p == dropped }); len(x.decisions[of]) == 0 {
		delete(x.decisions, of)
	}
	// An injected event lives on only through the entry that its owner writes.
	if injected := x.Get(dropped.Position); injected != nil && injected.Stored == dropped.Stored {
		x.remove(dropped.Position)
	}
}

// Get returns the entry at a position, which may be a marker, or nil.
func (x *Index[N]) Get(position Position) *Parked[N] { return x.entries.get(position) }

// Len counts the entries, markers included.
func (x *Index[N]) Len() int { return x.entries.count }

// All walks the entries in order, markers included.
func (x *Index[N]) All() iter.Seq[*Parked[N]] {
	return func(yield func(*Parked[N]) bool) {
		for _, chunk := range x.entries.chunks {
			for i := range chunk {
				if !yield(&chunk[i]) {
					return
				}
			}
		}
	}
}

// Drain is All, but lets go of the entries that it has passed, so that a million need not be in memory twice.
// Afterwards only Checkpoint and Requests are of use.
func (x *Index[N]) Drain() iter.Seq[*Parked[N]] {
	return func(yield func(*Parked[N]) bool) {
		chunks := x.entries.chunks
		x.entries, x.lanes = ordered[N]{}, nil
		for n, chunk := range chunks {
			chunks[n] = nil
			for i := range chunk {
				if !yield(&chunk[i]) {
					return
				}
			}
		}
	}
}

// Requests returns the pending requests in the order in which they were made.
func (x *Index[N]) Requests() []*Pending {
	return slices.SortedFunc(maps.Values(x.requests), func(a, b *Pending) int { return cmp.Compare(a.Stored, b.Stored) })
}

// Decision returns the replay or discard that will be carried out on a dead
// letter, or nil: the first that names its present version.
func (x *Index[N]) Decision(entry *Parked[N]) *Pending {
	if entry.State() != Dead {
		return nil
	}
	if asked := x.decisions[deadLetter{entry.Position, int(entry.version)}]; len(asked) > 0 {
		return asked[0]
	}
	return nil
}

// Place is an open event and where it stands in its lane.
type Place[N any] struct {
	*Parked[N]

	// Followers counts the lane's later events.
	Followers int
	// Ahead is the first undecided dead letter before it, or else its lane's head. The head has its own position.
	Ahead Position
	// Blocked says that Ahead is an undecided dead letter, so that only an operator can release the event.
	Blocked bool
}

// Head reports whether no open event of the key comes before this one.
func (p Place[N]) Head() bool { return p.Ahead == p.Position }

// Open walks the open events in order. Only one walk may be under way.
func (x *Index[N]) Open() iter.Seq[Place[N]] {
	return func(yield func(Place[N]) bool) {
		x.walks++
		for entry := range x.All() {
			if entry.State().Open() && !yield(x.pass(entry)) {
				return
			}
		}
	}
}

func (x *Index[N]) pass(entry *Parked[N]) Place[N] {
	lane := entry.Lane
	if lane == nil {
		return Place[N]{Parked: entry, Ahead: entry.Position}
	}
	if lane.walk != x.walks {
		lane.walk, lane.seen, lane.ahead, lane.blocked = x.walks, 0, entry.Position, false
	}
	lane.seen++
	place := Place[N]{Parked: entry, Followers: int(lane.open - lane.seen), Ahead: lane.ahead, Blocked: lane.blocked}
	if !lane.blocked && entry.State() == Dead && x.Decision(entry) == nil {
		lane.ahead, lane.blocked = entry.Position, true
	}
	return place
}
