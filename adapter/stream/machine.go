package stream

import (
	"maps"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// machine is all that the owner of one source partition decides. It does no
// I/O and reads no clock: a partition feeds it and carries out what it asks for.
//
// Its invariants:
//   - A lane is sorted by position, and its parked events come before the others.
//   - An event is written to the journal only when every earlier one of its key
//     is finished or written. So a redelivered record at or below its key's
//     highest entry needs no work.
//   - A lane does not advance until the journal has the end of its finished parked event.
//   - The watermark never passes an event that is neither finished nor in the journal.
type machine struct {
	machineOptions

	lanes map[laneKey]*lane
	// heads counts the lanes by the second of their first event, so that a report need not walk them all.
	heads map[uint32]int
	// fresh lanes have their events in memory. backlog lanes wait for room to load theirs.
	fresh, backlog queue
	sleepers       sleepers
	// loaded is what running lanes have read back from the journal.
	loaded load
	parked map[journal.State]int
	held   heldMoney

	unfinished openRecords
	next       int64
	committed  int64
	// floors has each key's highest journal entry at or beyond the offset where this owner began. A record up to there
	// is parked or finished already, and is skipped when it is read again.
	floors   map[laneKey]journal.Position
	topFloor journal.Position
	// inherited is the last owner's progress. durable is the latest that depends on no pending write, and so may be
	// committed.
	inherited, durable progress

	pending pendingWrites
	// origin goes with every checkpoint.
	origin journal.Origin
}

type machineOptions struct {
	consumer  journal.Consumer
	topic     string
	partition int32
	retry     config.Retry
	// recordBytes is the most that the retry and dead-letter topics take.
	recordBytes int
	// observe is told of every outcome, and returns records to store with it.
	observe func(Outcome) []kafka.Record
}

// load is a number of events and their size.
type load struct{ events, bytes int }

func (l load) below(limit load) bool { return l.events < limit.events && l.bytes < limit.bytes }

func (l *load) add(events, bytes int) { l.events, l.bytes = l.events+events, l.bytes+bytes }

// resumption is where an owner begins.
type resumption struct {
	committed int64
	progress  progress
}

// newMachine resumes from a journal's contents, which it uses up, and the group's last commit.
func newMachine(options machineOptions, contents *contents, from resumption, now time.Time) *machine {
	committed := from.committed
	m := &machine{
		machineOptions: options,
		lanes:          map[laneKey]*lane{},
		heads:          map[uint32]int{},
		parked:         map[journal.State]int{},
		held:           newHeldMoney(),
		floors:         map[laneKey]journal.Position{},
		next:           committed,
		inherited:      from.progress,
		durable:        from.progress,
		pending:        pendingWrites{checkpoint: contents.Checkpoint.Offset},
	}
	var lanes []*lane
	for entry := range contents.Drain() {
		if entry.Requested {
			continue // The machine has yet to decide on it.
		}
		key := laneKey{key: entry.Key()}
		if entry.Lane == nil {
			key.alone = entry.Position
		}
		if entry.Position >= journal.Position(committed) {
			m.floors[key], m.topFloor = entry.Position, entry.Position
		}
		if entry.Note != nil {
			m.held.set(entry.Position, entry.Note.held)
		}
		s := slotOf(entry)
		if !s.state().Open() {
			m.pending.awaitingTombstone = append(m.pending.awaitingTombstone, s.position)
			continue
		}
		if s.lane = m.lane(key); s.lane.parked == 0 {
			lanes = append(lanes, s.lane)
		}
		s.lane.slots = append(s.lane.slots, s)
		s.lane.parked++
		m.parked[s.state()]++
	}
	m.confirm(committed)
	for _, l := range lanes {
		m.review(l, now)
	}
	for _, pending := range contents.Requests() {
		m.request(pending.Request, now)
	}
	return m
}

// arrive takes the next source record.
func (m *machine) arrive(record kafka.Record, now time.Time) {
	if record.Offset < m.next {
		return
	}
	m.next = record.Offset + 1
	if m.inherited.covers(record.Offset) {
		return
	}
	position := journal.Position(record.Offset)
	key := keyOf(record.Key, position)
	if floor, known := m.floors[key]; known && position <= floor {
		return
	}
	if position > m.topFloor {
		m.floors = nil
	}

	s := newSlot(position, &record)
	s.live = newLive(record, journal.Status{State: journal.Waiting})
	m.unfinished.push(s.live)
	if record.Value == nil {
		m.finishUnparked(s, Skipped, now)
		return
	}
	s.lane = m.lane(key)
	s.lane.slots = append(s.lane.slots, s)
	m.review(s.lane, now)
}

// skipTo says that no record is left below offset: only transaction markers,
// aborted records or gaps.
func (m *machine) skipTo(offset int64) { m.next = max(m.next, offset) }

// watermark is the offset that may be committed.
func (m *machine) watermark() int64 {
	mark := m.next
	if first := m.unfinished.first(); first != nil {
		mark = first.event.Offset
	}
	return max(m.committed, mark)
}

func (m *machine) lane(key laneKey) *lane {
	l := m.lanes[key]
	if l == nil {
		l = &lane{key: key}
		m.lanes[key] = l
	}
	return l
}

func (m *machine) id(position journal.Position) journal.ID {
	return journal.ID{Consumer: m.consumer.Name, Topic: m.topic, Partition: m.partition, Position: position}
}

// oldest is the time of the oldest event at the head of a lane, or zero.
func (m *machine) oldest() time.Time {
	if len(m.heads) == 0 {
		return time.Time{}
	}
	return time.Unix(int64(slices.Min(slices.Collect(maps.Keys(m.heads)))), 0)
}

// countHead keeps heads up to date with a lane that may have changed.
func (m *machine) countHead(l *lane) {
	var seconds uint32
	if len(l.slots) > 0 {
		seconds = l.slots[0].seconds
	}
	if seconds == l.headSeconds {
		return
	}
	if m.heads[l.headSeconds]--; m.heads[l.headSeconds] <= 0 {
		delete(m.heads, l.headSeconds)
	}
	if l.headSeconds = seconds; seconds != 0 {
		m.heads[seconds]++
	}
}
