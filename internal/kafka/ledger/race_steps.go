package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// longestAttempt is how long one with no answer counts as under way, unless its key has gone on. It may sit out an outage.
const longestAttempt = 7 * 24 * time.Hour

// JudgeSubjects is the part of Judge that sets Rival. It can also be asked before an attempt is in the ledger.
func (l *Ledger) JudgeSubjects(ctx context.Context, races []*Race, lateWrites time.Duration) error {
	type writer struct {
		subject string
		relies  bool
	}
	var subjects []*sharedSubject
	var searches []*search
	byWriter, now := map[writer]*sharedSubject{}, time.Now()
	for _, r := range races {
		relied := r.Attempt.reliedOn()
		for _, step := range r.Attempt.Steps {
			if step.paysOnce() {
				continue
			}
			by := writer{step.Subject, relied[step.subjectID()]}
			s := byWriter[by]
			if s == nil {
				s = &sharedSubject{name: step.Subject, states: map[*Entry]subjectStates{}}
				s.search = search{hash: step.hash(), since: now.Add(-longestAttempt), limit: longHistory, recent: true}
				if !by.relies {
					s.hash = reliedHash(step.subjectID()) // so that a subject on which no payment relies takes no call
				}
				byWriter[by], subjects, searches = s, append(subjects, s), append(searches, &s.search)
			}
			if len(s.races) == 0 || s.races[len(s.races)-1] != r {
				s.races = append(s.races, r)
			}
		}
	}
	if err := l.searchUntil(ctx, searches, func(i int) bool { return subjects[i].hasEnough() }); err != nil {
		return err
	}
	var unanswered []*Entry
	for _, s := range subjects {
		for _, other := range s.found {
			if other.Outcome == Sending && other.At.After(s.since) && slices.ContainsFunc(s.races, func(r *Race) bool { return s.cross(r.Attempt, other) }) {
				unanswered = append(unanswered, other)
			}
		}
	}
	open, err := l.underWay(ctx, unanswered, now.Add(-lateWrites))
	if err != nil {
		return err
	}
	for _, s := range subjects {
		for _, r := range s.races {
			s.judge(r, func(other *Entry) bool {
				if other.Outcome != Sending {
					return slices.ContainsFunc(other.Holds, func(hold Hold) bool { return hold.Until.After(now) })
				}
				// Of this instance's attempts the earlier goes on, since the later is sure to see it.
				return open[other] && (other.Stamp < r.Attempt.Stamp || instanceOf(other.ID) != l.instance)
			})
		}
	}
	return nil
}

// sharedSubject is a subject with the attempts that are about to write it, and those that have.
type sharedSubject struct {
	search

	name   string
	races  []*Race
	states map[*Entry]subjectStates
}

// subjectStates is what one attempt does with a subject.
type subjectStates struct {
	// calls set its state, and count is how many there are.
	calls string
	count int
	// prepares says that one of them goes before a payment.
	prepares bool
}

// hasEnough counts only attempts that have left, since any number may be withdrawn while one is under way.
func (s *sharedSubject) hasEnough() bool {
	left := 0
	for _, entry := range s.found {
		if entry.hasLeft() {
			left++
		}
	}
	return left >= longHistory
}

func (s *sharedSubject) judge(r *Race, mayStillWrite func(*Entry) bool) {
	if i := slices.IndexFunc(s.found, func(other *Entry) bool { return mayStillWrite(other) && s.cross(r.Attempt, other) }); i >= 0 {
		r.Rival = fmt.Sprintf("an event of %q is writing %q, on which a payment relies", s.found[i].Event.Key, s.name)
	}
}

// cross reports whether two attempts could give a payment the wrong state, if they ran at once.
func (s *sharedSubject) cross(a, b *Entry) bool {
	if a.Event.sameKey(&b.Event) || a.Event.Digest == b.Event.Digest {
		return false
	}
	ours, theirs := s.statesOf(a), s.statesOf(b)
	// Equal lists of several calls are not safe: one's first may come between the other's last and its payment.
	return (ours.prepares || theirs.prepares) && theirs.count > 0 && (ours.count > 1 || ours.calls != theirs.calls)
}

func (s *sharedSubject) statesOf(entry *Entry) subjectStates {
	states, known := s.states[entry]
	if known {
		return states
	}
	steps := slices.DeleteFunc(slices.Clone(entry.Steps), func(step Step) bool { return step.Subject != s.name || step.paysOnce() })
	states = subjectStates{calls: callsOf(steps), count: len(steps), prepares: entry.reliedOn()[subjectID(s.name)]}
	s.states[entry] = states
	return states
}

// reliedOn has the subjects, by their ids, of the steps that prepare a payment.
func (e *Entry) reliedOn() map[uint64]bool {
	subjects := map[uint64]bool{}
	for i := range e.Posting().PayingSteps() - 1 {
		if step := &e.Steps[i]; !step.paysOnce() {
			subjects[step.subjectID()] = true
		}
	}
	return subjects
}

// underWay tells unanswered attempts from those that a crash has cut off: their event has gone on or, before the given time, another of their key.
func (l *Ledger) underWay(ctx context.Context, attempts []*Entry, before time.Time) (map[*Entry]bool, error) {
	events, lanes := make([]*Event, len(attempts)), make([]*search, len(attempts))
	for i, attempt := range attempts {
		events[i] = &attempt.Event
		lanes[i] = &search{hash: laneHash(events[i]), partitions: []int32{PartitionOf(attempt.Event.Key)}, limit: 16, most: 16, recent: true}
	}
	pasts, err := l.pastsWithout(ctx, events, nil, nil)
	if err == nil {
		err = l.searchUntil(ctx, lanes, func(int) bool { return true })
	}
	open := map[*Entry]bool{}
	for i, attempt := range attempts {
		isLatest := pasts[i].Discard == nil && slices.ContainsFunc(pasts[i].Attempts(), func(e *Entry) bool { return e.ID == attempt.ID })
		open[attempt] = isLatest && !slices.ContainsFunc(lanes[i].found, func(next *Entry) bool {
			// A key's events without steps are recorded together, and answered together.
			isNextTurn := next.Outcome != Sending || len(next.Steps) > 0
			return isNextTurn && next.Event.sameKey(&attempt.Event) && next.Event.Digest != attempt.Event.Digest && next.Stamp > attempt.Stamp && next.At.Before(before)
		})
	}
	return open, err
}
