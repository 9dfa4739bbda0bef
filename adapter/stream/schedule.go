package stream

import (
	"container/heap"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

const (
	// batchEvents is the most that a handler gets at once, unless it needs more to complete the first.
	batchEvents = 500
	// incompleteEvents is the most that it gets even then.
	incompleteEvents = 100_000
)

// review parks, queues, sends to sleep or forgets a lane, as its state demands.
func (m *machine) review(l *lane, now time.Time) {
	m.countHead(l)
	// A running event cannot be parked, and so neither can those behind it.
	for l.parked > 0 && l.parked < len(l.slots) && (!l.running || !l.slots[l.parked].live.inJob) {
		s := l.slots[l.parked]
		m.park(s, m.outcome(s, Waiting, nil, now)...)
	}
	switch {
	case l.running || l.queued || l.holds > 0:
	case len(l.slots) == 0:
		delete(m.lanes, l.key)
	case !l.runnable(0, now):
		if head := l.slots[0]; head.state() == journal.Retrying && head.writing == 0 && !l.wake.Equal(head.retryState.due) {
			l.wake = head.retryState.due
			heap.Push(&m.sleepers, sleeper{until: l.wake, lane: l})
		}
	case l.parked > 0:
		m.backlog.push(l)
	default:
		m.fresh.push(l)
	}
}

// runnable reports whether the slot at index i could run if it were the first.
func (l *lane) runnable(i int, now time.Time) bool {
	s := l.slots[i]
	switch {
	case s.writing > 0:
		return false
	case s.state() == journal.Dead:
		return s.retryState.replay != nil
	case s.state() == journal.Retrying && s.retryState.due.After(now):
		more := i + max(l.tried, 1)
		return s.retryState.incomplete && more < len(l.slots) && l.slots[more].writing == 0 && l.slots[more].retryState == nil
	}
	return true
}

// wake queues the lanes whose wait is over, and returns when the next one's is, or zero.
func (m *machine) wake(now time.Time) time.Time {
	for len(m.sleepers) > 0 {
		if until := m.sleepers[0].until; until.After(now) {
			return until
		}
		// A lane that left early is not taken out of the heap, only passed over here.
		if due, _ := heap.Pop(&m.sleepers).(sleeper); due.lane.wake.Equal(due.until) && m.lanes[due.lane.key] == due.lane {
			due.lane.wake = time.Time{}
			m.review(due.lane, now)
		}
	}
	return time.Time{}
}

// start returns the next job, or nil. Jobs load no more from the journal than room.
func (m *machine) start(room load, now time.Time) *Job {
	for {
		l := m.fresh.pop()
		if l == nil && m.loaded.below(room) {
			l = m.backlog.pop()
		}
		if l == nil {
			return nil
		}
		// A request may have changed the lane while it was queued.
		if l.holds > 0 || len(l.slots) == 0 || !l.runnable(0, now) {
			m.review(l, now)
			continue
		}
		j := l.nextJob(load{room.events - m.loaded.events, room.bytes - m.loaded.bytes})
		m.loaded.add(j.loaded.events, j.loaded.bytes)
		l.running = true
		return j
	}
}

func (l *lane) nextJob(room load) *Job {
	j := &Job{lane: l}
	limit := batchEvents
	switch {
	case l.tried > 0:
		limit = min(max(limit, 2*l.tried), incompleteEvents)
	case l.slots[0].retryState != nil:
		// It is likely to fail again, and its followers would be read for nothing.
		limit = 1
	}
	count := 0
	for _, s := range l.slots[:min(limit, len(l.slots))] {
		if count > 0 && (s.writing > 0 || s.retryState != nil || s.live == nil && l.tried == 0 && !j.loaded.below(room)) {
			break
		}
		if s.live == nil {
			j.loaded.add(1, s.bytes())
		} else {
			s.live.inJob = true
		}
		count++
	}
	j.slots = append(j.slots, l.slots[:count]...)
	return j
}

// restore gives a job's slot the entry that was read for it.
func (s *slot) restore(entry *journal.Entry) {
	s.live = newLive(entry.Event, entry.Status)
	s.live.inJob = true
	event, correction := &s.live.event, entry.Status.Correction
	event.Parked, event.imported = true, s.position.Imported()
	if len(entry.Status.Failures) > 0 {
		event.FirstFailed = entry.Status.Failures[0].At
	}
	if s.retryState != nil && s.retryState.replay != nil {
		request := s.retryState.replay
		s.live.status.FirstTried, correction = time.Time{}, request.Event.Value
		if s.live.status.Requested = request.At; request.Release != nil {
			s.live.status.Released = request.Release.Digest
		}
		event.Requested, event.Released = s.live.status.Requested, s.live.status.Released
		s.live.status.Approved, event.Approved = request.Approved, request.Approved
		event.Replayed, event.AcceptNewIdentities = true, request.ForgetMemo
	}
	if event.Recorded = entry.Status.Recorded && correction == nil; correction != nil {
		s.live.original, event.Value, event.Corrected = event.Value, correction, true
	}
}

// events returns what the handler gets. Every slot must be live by now.
func (j *Job) events(now time.Time) []*Event {
	events := make([]*Event, len(j.slots))
	for i, s := range j.slots {
		events[i] = &s.live.event
		if events[i].FirstTried = s.live.status.FirstTried; events[i].FirstTried.IsZero() {
			events[i].FirstTried = now
		}
	}
	return events
}

// queue is lanes in the order in which they became runnable.
type queue []*lane

func (q *queue) push(l *lane) {
	l.queued = true
	*q = append(*q, l)
}

func (q *queue) pop() *lane {
	if len(*q) == 0 {
		return nil
	}
	l := (*q)[0]
	(*q)[0] = nil
	if len(*q) == 1 {
		*q = (*q)[:0] // the usual case: keep the array
	} else {
		*q = (*q)[1:]
	}
	l.queued = false
	return l
}

type sleeper struct {
	until time.Time
	lane  *lane
}

// sleepers is a heap.Interface with the earliest first.
type sleepers []sleeper

func (s *sleepers) Len() int           { return len(*s) }
func (s *sleepers) Less(i, j int) bool { return (*s)[i].until.Before((*s)[j].until) }
func (s *sleepers) Swap(i, j int)      { (*s)[i], (*s)[j] = (*s)[j], (*s)[i] }

func (s *sleepers) Push(x any) {
	pushed, _ := x.(sleeper)
	*s = append(*s, pushed)
}

func (s *sleepers) Pop() any {
	last := (*s)[len(*s)-1]
	(*s)[len(*s)-1] = sleeper{}
	*s = (*s)[:len(*s)-1]
	return last
}
