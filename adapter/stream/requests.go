package stream

import (
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/wire"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// verify marks the requests that lack the approval which they need.
func (p *partition) verify(requests []*journal.Request) error {
	e := p.session.engine
	of := journal.ID{Consumer: e.consumer.Name, Topic: p.topic.name, Partition: p.number}
	return e.options.Approvals.Check(p.owned, p.client, p.session.groupState, of, requests)
}

// takeRequests hands the machine the requests between two offsets of the journal, and returns where to go on.
func (p *partition) takeRequests(from, to int64) (int64, error) {
	var requests []*journal.Request
	var size load
	defer p.requesting.use(false)
	handOver := func() error {
		if err := p.verify(requests); err != nil {
			return err
		}
		for _, request := range requests {
			if request.Verb == journal.Repost && request.Denied == "" {
				// It puts events before those in flight, so it is done while none is: at the next assignment.
				return errRejoin
			}
			p.change(func(m *machine, now time.Time) { m.request(request, now) })
		}
		requests, size = nil, load{}
		return nil
	}
	next, err := kafka.Scan(p.owned, p.client, p.journalTopic, p.number, from, to, func(record *kafka.Record) error {
		if !journal.IsRequest(record) {
			return nil
		}
		item, err := journal.Decode(record)
		if err != nil {
			return err
		}
		item.Request.Detach()
		requests = append(requests, item.Request)
		p.requesting.use(true)
		if size.add(1, record.Size()); size.below(p.requesting.of(p.window)) {
			return nil
		}
		if err := handOver(); err != nil {
			return err
		}
		return p.awaitWriter()
	})
	if err != nil {
		return next, err
	}
	return next, handOver()
}

// awaitWriter returns once the writer has taken what is pending. Requests are read faster than their outcomes are stored,
// which would otherwise gather in memory, and then in one transaction that holds up every reader of the journal.
func (p *partition) awaitWriter() error {
	var pending bool
	p.change(func(m *machine, _ time.Time) {
		select {
		case <-p.writesTaken: // of an earlier transaction
		default:
		}
		pending = m.pending.wanted()
	})
	if !pending {
		return nil
	}
	select {
	case <-p.writesTaken:
		return nil
	case <-p.owned.Done():
		return p.owned.Err()
	}
}

// request acts on a replay, discard or inject. The first request for a dead
// letter wins. A replay stays in the journal until its attempt has an outcome,
// so a new owner takes it up again.
func (m *machine) request(r *journal.Request, now time.Time) {
	key := keyOf(r.Event.Key, r.Position)
	s := m.lanes[key].find(r.Position)
	refuse := func(why string) {
		m.pending.add(write{}, m.conclude(r, journal.Action{Outcome: journal.Superseded, Detail: why}, now)...)
	}
	switch {
	case r.Denied != "":
		refuse(r.Denied)
	case r.Verb == journal.Inject && s != nil:
		refuse("the event is parked already")
	case r.Verb == journal.Inject && r.Position >= journal.Position(m.committed):
		refuse("the adapter has not passed this offset yet")
	case r.Verb == journal.Inject && (r.Status == nil || !r.Status.State.Open() || r.Event.Value == nil):
		refuse("the request holds no event")
	case r.Verb == journal.Inject:
		m.inject(r, m.lane(key), now)
	case r.Verb != journal.Replay && r.Verb != journal.Discard:
		refuse("this release does not know such a request")
	case s == nil || s.state() != journal.Dead:
		refuse("the event is no longer a dead letter")
	case s.retryState.version != r.Version:
		refuse("the event has failed again since")
	case s.retryState.replay != nil && s.retryState.replay.Ticket == r.Ticket:
		// The same request, written twice.
	case s.retryState.replay != nil:
		refuse("a replay by " + s.retryState.replay.Who + " came first")
	case r.Verb == journal.Replay && r.Event.Value != nil && !s.retryState.correctable:
		refuse("a corrected payload is only for an event that cannot be read")
	case r.Verb == journal.Replay && r.ForgetMemo && !s.retryState.identityChanged:
		refuse("new identities are only for an event that is marked identity-changed")
	case r.Verb == journal.Replay && r.Release != nil && (s.retryState.release == nil || *r.Release != *s.retryState.release):
		refuse("a release is only for the amounts that a require has stopped")
	case r.Verb == journal.Replay:
		s.retryState.replay = r
		m.review(s.lane, now)
	default:
		m.discard(r, s, now)
	}
}

func (m *machine) discard(r *journal.Request, s *slot, now time.Time) {
	event := &Event{
		Record: kafka.Record{Topic: m.topic, Partition: m.partition, Offset: s.position.Offset(), Time: s.time(), Key: r.Event.Key},
		Report: Report{EventID: s.retryState.eventID, Digest: s.retryState.digest, Key: s.retryState.key}, imported: s.position.Imported(),
		Recorded: s.retryState.recorded,
	}
	records := m.observe(Outcome{ID: m.id(s.position), Event: event, Result: Discarded, At: now})
	action := journal.Action{Outcome: journal.Applied, EventID: s.retryState.eventID, Key: clip(s.retryState.key, messageWidth), Detail: s.retryState.cause}
	action.Held = m.held.of(s.position)
	m.retire(s, journal.Discarded, append(records, m.conclude(r, action, now)...))
	m.review(s.lane, now)
}

// inject parks an event from before the committed offset, so before every event that is not parked.
func (m *machine) inject(r *journal.Request, l *lane, now time.Time) {
	record := r.Event
	record.Topic, record.Partition, record.Offset = m.topic, m.partition, r.Position.Offset()
	s := newSlot(r.Position, &record)
	status := *r.Status
	status.Requested, status.Released, status.Approved = r.At, "", ""
	s.lane, s.live = l, newLive(record, status)
	s.live.event.Report.EventID, s.live.event.imported = r.Status.EventID, r.Position.Imported()
	i, _ := l.search(r.Position)
	l.slots = slices.Insert(l.slots, i, s)
	l.parked++
	l.tried = 0
	m.parked[s.state()]++

	result := Waiting
	if r.Status.State == journal.Dead {
		result = Dead
	}
	action := journal.Action{Outcome: journal.Applied, EventID: r.Status.EventID}
	m.park(s, append(m.outcome(s, result, nil, now), m.conclude(r, action, now)...)...)
	m.review(l, now)
}

// concludeReplay returns what ends the slot's replay, if it is being replayed.
func (m *machine) concludeReplay(s *slot, outcome journal.Outcome, detail string, now time.Time) []kafka.Record {
	if s.retryState == nil || s.retryState.replay == nil {
		return nil
	}
	request := s.retryState.replay
	s.retryState.replay = nil
	action := journal.Action{Outcome: outcome, Detail: detail, Key: clip(s.retryState.key, messageWidth), EventID: clip(s.live.event.Report.EventID, messageWidth)}
	return m.conclude(request, action, now)
}

// conclude returns the records that move a request from the journal to the history.
func (o *machineOptions) conclude(r *journal.Request, action journal.Action, now time.Time) []kafka.Record {
	action.Order, action.Verb, action.Ended = r.Order, r.Verb, now.UTC()
	action.Event = &journal.ID{Consumer: o.consumer.Name, Topic: o.topic, Partition: o.partition, Position: r.Position}
	if r.Verb == journal.Replay {
		action.Corrected, action.NewIdentities = r.Event.Value, r.ForgetMemo
	}
	if r.Release != nil {
		action.Released = r.Release.Posts
	}
	if action.Key == "" {
		action.Key = clip(string(wire.KeyText(r.Event.Key)), messageWidth)
	}
	return []kafka.Record{o.addressed(r.Tombstone()), action.Record(o.consumer)}
}
