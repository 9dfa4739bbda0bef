package check

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
)

// Twins are events of one key with the same bytes and no id that a witness can read. The adapter posts each of their
// records, so each is an event here too. Nothing in a record says which outbox row, or which record of a former
// topic, it stands for. They are paired one to one: as many stay open as there are too few.

// pairing has the rows and records that one check has paired, for as long as a later check may read them again.
type pairing struct {
	At     lake.Micros `json:"at"`
	Prints []byte      `json:"prints"`
}

func printOf(event *lake.Event) uint64 { return event.Fingerprint().Lo }

func (r *Result) loadPairings() {
	needed := r.Needed()
	r.position.Paired = slices.DeleteFunc(r.position.Paired, func(made pairing) bool { return made.At <= needed })
	for _, made := range r.position.Paired {
		for print := range slices.Chunk(made.Prints, 8) {
			r.paired[binary.BigEndian.Uint64(print)] = true
		}
	}
}

func (r *Result) isPaired(event *lake.Event) bool {
	return len(r.paired) > 0 && r.paired[printOf(event)]
}

func (r *Result) notePaired(event *lake.Event) {
	at := max(r.Progress[lake.Outbox].Stored, r.Progress[lake.Kafka].Stored, r.Progress[lake.Receipts].Stored)
	if count := len(r.position.Paired); count == 0 || r.position.Paired[count-1].At != at {
		r.position.Paired = append(r.position.Paired, pairing{At: at})
	}
	print, made := printOf(event), &r.position.Paired[len(r.position.Paired)-1]
	r.paired[print], made.Prints = true, binary.BigEndian.AppendUint64(made.Prints, print)
}

// Nameless reports whether the event is known by its outbox row or its record, for want of an id.
func (o *Open) Nameless() bool {
	if o.InKafka {
		return o.IsAt(o.Position)
	}
	return o.IsRow(o.RowID)
}

// candidate is a record, as its witness or a receipt shows it.
type candidate struct {
	lake.Sighting
	lake.Position

	// published is the record's own time, and placed when it is known to have had its position.
	published, placed lake.Micros
	late, isReceipt   bool
}

// matchmaker is one check's pairing.
type matchmaker struct {
	*Result

	// waiting has the twins that lack a record, by their name, in the order in which they get one.
	waiting map[lake.Event][]*Open
	since   lake.Micros
}

// pairTwins hands each nameless event that lacks a record over to a new record with its bytes.
func (r *Result) pairTwins(ctx context.Context) error {
	m := &matchmaker{Result: r, waiting: map[lake.Event][]*Open{}, since: r.Needed()}
	for _, event := range r.events {
		if event.Nameless() && (!event.InKafka || event.republished() || r.ofFormerLog(event)) {
			m.waiting[event.Name()] = append(m.waiting[event.Name()], event)
		}
	}
	if len(m.waiting) == 0 {
		return nil
	}
	for _, twins := range m.waiting {
		slices.SortFunc(twins, func(a, b *Open) int { return cmp.Or(cmp.Compare(a.turn(), b.turn()), byAge(a, b)) })
	}
	err := lake.Read(ctx, r.lake, lake.Kafka, lake.Span{After: m.since, Through: r.Progress[lake.Kafka].Stored}, func(row *lake.Record) error {
		m.offer(&candidate{Sighting: row.Sighting, Position: row.Position, published: row.HappenedAt, placed: row.SeenAt, late: row.Late})
		return nil
	})
	if err == nil && len(m.waiting) > 0 {
		// Kafka may have dropped a record before its witness came to it, and a parked one is not read again.
		err = lake.Read(ctx, r.lake, lake.Receipts, lake.Span{After: m.since, Through: r.Progress[lake.Receipts].Stored}, func(row *lake.Outcome) error {
			if !row.Repeat && !row.Erased {
				m.offer(&candidate{Sighting: row.Sighting, Position: row.Position, published: row.EventAt, placed: row.HappenedAt, isReceipt: true})
			}
			return nil
		})
	}
	return err
}

// turn lets an event that is under way have a record before one that is lost, parked or given up.
func (o *Open) turn() int {
	switch {
	case o.Closure != "":
		return 3
	case o.Parked != "":
		return 2
	case o.Stage != "":
		return 1
	}
	return 0
}

func (o *Open) republished() bool { return o.Recoveries > 0 && o.Parked == "" }

func (r *Result) replacedAt(topic string) lake.Micros {
	return lake.At(r.Progress[lake.Kafka].Logs[topic].Replaced)
}

func (r *Result) ofFormerLog(event *Open) bool {
	return event.InKafka && event.PlacedAt < r.replacedAt(event.Topic)
}

func (m *matchmaker) offer(record *candidate) {
	name := record.Name()
	twins := m.waiting[name]
	if len(twins) == 0 || m.isPaired(&record.Event) {
		return
	}
	at := slices.IndexFunc(twins, func(event *Open) bool { return m.fits(event, record) })
	if at < 0 {
		return
	}
	event := twins[at]
	if m.waiting[name] = slices.Delete(twins, at, at+1); len(twins) == 1 {
		delete(m.waiting, name)
	}
	m.notePaired(&record.Event)
	if !event.InKafka {
		m.notePaired(&event.Event) // A witness that was killed may store the row again.
	}
	delete(m.events, event.Fingerprint())
	if next := m.events[record.Fingerprint()]; next != nil {
		next.succeed(event)
		if next.Parked == "" && next.Closure == "" && m.ofFormerLog(event) {
			// The adapter writes nothing for an event that `recover` has only moved.
			next.Parked, next.Reason, next.Closure, next.ClosedAt, next.Note = event.Parked, event.Reason, event.Closure, event.ClosedAt, event.Note
		}
	}
}

func (m *matchmaker) fits(event *Open, record *candidate) bool {
	replaced := m.replacedAt(event.Topic)
	switch {
	case event.Digest == record.Digest:
		return false
	case m.ofFormerLog(event) && (event.Parked != "" || event.Closure != ""):
		isOpen := m.events[record.Fingerprint()] != nil
		return record.placed > replaced && record.published < replaced && (isOpen || event.Closure == "")
	case record.isReceipt && record.published <= m.since:
		return false // It may have been paired long ago.
	case m.ofFormerLog(event):
		return record.placed > replaced
	case record.late:
		return event.Recoveries > 0 || !event.InKafka && event.turn() > 0
	}
	// A gap waits until it is known that the record has no row of its own.
	return !event.InKafka && record.SeenAt > event.NotBefore.Add(-ClockSkew) && (event.turn() == 0 || m.Weighed(&record.Sighting))
}

// Weighed reports whether the outbox's rows were witnessed up to a record, so that it is paired if it can be.
func (r *Result) Weighed(record *lake.Sighting) bool {
	return record.SeenAt != 0 && record.SeenAt <= r.Progress[lake.Outbox].Through
}
