package stream

import (
	"cmp"
	"fmt"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// incompleteGrace is how long an Incomplete event waits in memory for the events that complete it, before it is
// parked. They usually follow within milliseconds.
const incompleteGrace = time.Second

// dueResolution is the least move of a waiting event's next attempt that is worth a write. A new owner that tries
// too early does no harm.
const dueResolution = 2 * time.Second

// finish takes a job's result: done events are durable, and the next one failed
// with err. With a nil err the rest were not tried, or were interrupted.
func (m *machine) finish(j *Job, done int, err error, now time.Time) {
	l := j.lane
	l.running = false
	m.loaded.add(-j.loaded.events, -j.loaded.bytes)
	for _, s := range j.slots[:done] {
		m.succeed(s, now)
	}
	rest := j.slots[done:]
	if done > 0 || err != nil {
		l.tried = 0
	}
	if err != nil {
		m.fail(rest, failure.Of(err), err, now)
	}
	for _, s := range rest {
		if s.live == nil { // the job was given up before it was loaded
			continue
		}
		if s.live.inJob = false; s.writing == 0 && l.isParked(s) {
			s.live = nil
		}
	}
	m.review(l, now)
}

func (m *machine) succeed(s *slot, now time.Time) {
	result, outcome, detail := Posted, journal.Posted, ""
	if s.live.event.Report.Ignored {
		result, outcome, detail = Ignored, journal.Ignored, "the event is ignored, so nothing was sent"
	}
	if !s.lane.isParked(s) {
		s.lane.remove(s)
		m.finishUnparked(s, result, now)
		return
	}
	records := append(m.outcome(s, result, nil, now), m.concludeReplay(s, outcome, detail, now)...)
	m.retire(s, journal.Done, records)
}

func (m *machine) finishUnparked(s *slot, result Result, now time.Time) {
	if records := m.outcome(s, result, nil, now); len(records) > 0 {
		m.pending.add(write{release: s.live}, records...)
	} else {
		m.unfinished.remove(s.live)
	}
}

// fail decides on the first of a job's unfinished events, which is the one that failed, and usually parks it.
func (m *machine) fail(rest []*slot, cause *failure.Error, err error, now time.Time) {
	s := rest[0]
	l, event, status := s.lane, &s.live.event, &s.live.status
	status.FirstTried = event.FirstTried
	if cause.Kind == failure.Incomplete {
		l.tried = len(rest)
		switch waited := now.Sub(event.FirstTried); {
		case len(rest) >= incompleteEvents:
			err = fmt.Errorf("%w, even after %d events", err, len(rest))
			cause, l.tried = failure.New(failure.Permanent, failure.TooLarge, err), 0
		case s == l.slots[0] && len(l.slots) > len(rest) && l.slots[len(rest)].retryState == nil:
			return // the lane has more already
		case !l.isParked(s) && waited < incompleteGrace:
			due := now.Add(min(incompleteGrace-waited, cause.RetryAfter))
			s.retryState = &retryState{state: journal.Retrying, due: due, incomplete: true}
			return
		}
	}

	before := *status
	replayed := s.retryState != nil && s.retryState.replay != nil
	if s.live.original != nil && 2*len(event.Value)+journal.Headroom > m.recordBytes && cause.Kind != failure.Permanent {
		// The correction is too large to wait beside the original, so its operator must send it again.
		cause = failure.New(failure.Permanent, cause.Reason, err)
	}
	decide(status, cause, err, m.retry, replayed, now)
	if event.Report.EventID != "" {
		status.EventID = clip(event.Report.EventID, messageWidth)
	}
	status.Key = cmp.Or(event.Report.Key, status.Key)
	if status.CorrectionFailed = s.live.original != nil; !status.CorrectionFailed {
		status.Readable = event.Report.Readable
	}
	status.Digest = cmp.Or(event.Report.Digest, status.Digest)
	if event.Report.Held != nil {
		status.Held, status.Mapped, status.Estimated = event.Report.Held, event.Report.Mapped, ""
	}
	if l.isParked(s) && sameWait(&before, status) && event.Memo == status.Memo {
		if status.Due.Sub(before.Due) >= dueResolution {
			m.park(s) // Operators see the times of the last attempt and the next.
		} else {
			s.retryState.due = status.Due
		}
		return
	}
	if status.State == journal.Retrying {
		records := append(m.outcome(s, Retrying, err, now), m.concludeReplay(s, journal.Applied, status.Last().Error, now)...)
		if s.live.original != nil {
			status.Correction = event.Value
		}
		m.park(s, records...)
		return
	}
	status.Correction = nil
	m.park(s, append(m.outcome(s, Dead, err, now), m.concludeReplay(s, journal.FailedAgain, status.Last().Error, now)...)...)
}

func sameWait(before, after *journal.Status) bool {
	return before.State == journal.Retrying && after.State == journal.Retrying &&
		before.Attempts == after.Attempts && before.Last().Error == after.Last().Error
}

func (m *machine) outcome(s *slot, result Result, err error, now time.Time) []kafka.Record {
	return m.observe(Outcome{ID: m.id(s.position), Event: &s.live.event, Result: result, At: now, Err: err})
}
