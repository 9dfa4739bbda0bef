package adapter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/limits"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
	"github.com/fscd-adapter/fscd-adapter/mapping"
)

const (
	// heldRecheck is how often a job that a limit holds is looked at again, until the pause ends its context.
	heldRecheck = 200 * time.Millisecond
	// tripPatience is how long a refused event waits for the pause at most. A pause
	// would stop the events before it too, and other instances may give room back.
	tripPatience = 5 * time.Second
)

// limiter is the state of the limits' step. It belongs to the goroutine that records.
type limiter struct {
	keeper *limits.Keeper
	// blockers has, by topic, the job whose first event has no room. Nothing of that topic overtakes it.
	blockers map[string]blocker
	// posting are the jobs that were admitted and have no answer yet.
	posting map[*job]bool
}

type blocker struct {
	job   *job
	since time.Time
}

// checkLimits reports the limits that would miss something of a mapping's.
func checkLimits(all []limits.Limit, m *mapping.Mapping) error {
	var problems []error
	for _, limit := range all {
		if limit.Topic != "" && !slices.Contains(m.Topics(), limit.Topic) {
			problems = append(problems, fmt.Errorf("the limit %s is for %s, which is not a topic of the mapping%s", limit.Name, limit.Topic, output.Hint(limit.Topic, m.Topics())))
		}
	}
	for _, topic := range m.Topics() {
		i := slices.IndexFunc(all, func(limit limits.Limit) bool { return limit.Covers(topic) })
		if silent := m.SilentSteps(topic); i >= 0 && len(silent) > 0 {
			problems = append(problems, fmt.Errorf("the limit %s cannot see what these steps move: %s. Give each an amount and a currency, or `amount: none`",
				all[i].Name, strings.Join(silent, ", ")))
		}
	}
	return errors.Join(problems...)
}

// setAside fails each job at its first event that an operator has set aside.
func (a *Adapter) setAside(jobs []*job) {
	decisions := a.limiter.keeper.SetAsides()
	if len(decisions) == 0 {
		return
	}
	for _, j := range jobs {
		for i := j.Done; i < j.ready; i++ {
			if !j.events[i].isFresh() {
				continue
			}
			if decision := decisions.Of(j.events[i].forLimits()); decision != nil {
				j.failAt(i, &failure.Error{
					Kind: failure.Permanent, Reason: failure.SetAside, Code: decision.Ticket,
					Err: fmt.Errorf("set aside by %s: %s", decision.Who, decision.Why),
				})
			}
		}
	}
}

// applyLimits cuts the jobs' deliveries to what the limits admit. It returns the jobs that go on, and has the others come again.
func (a *Adapter) applyLimits(jobs, answered []*job) ([]*job, error) {
	l := &a.limiter
	if len(l.keeper.Limits()) == 0 {
		return jobs, nil
	}
	for _, j := range answered {
		delete(l.posting, j)
	}
	asking, held, free, waited := l.sort(jobs)
	lanes, err := a.admit(asking)
	if err != nil {
		return jobs, err
	}
	for i, j := range asking {
		lane := lanes[i]
		if lane.Admitted > 0 {
			if lane.Admitted < len(lane.Events) {
				j.sending.Deliveries = j.sending.Deliveries[:lane.Admitted]
			}
			free, l.posting[j] = append(free, j), true
			continue
		}
		if held = append(held, j); lane.Refusal != nil {
			since, again := waited[j]
			if !again {
				since = time.Now()
			}
			l.blockers[lane.Topic] = blocker{j, since}
			a.tripIfDue(j, lane.Refusal, since)
		}
	}
	if len(held) > 0 {
		time.AfterFunc(heldRecheck, func() { a.toRecord.add(&a.toRecord.mapped, held...) })
	}
	return free, nil
}

// sort divides jobs into those that ask the limits, those whose topic stands still, and those with nothing to send.
// A blocker that has come again asks first, and waited says since when it has been one.
func (l *limiter) sort(jobs []*job) (asking, held, free []*job, waited map[*job]time.Time) {
	waited = map[*job]time.Time{}
	maps.DeleteFunc(l.posting, func(j *job, _ bool) bool { return j.Context.Err() != nil })
	for topic, b := range l.blockers {
		if b.job.Context.Err() != nil || slices.Contains(jobs, b.job) {
			waited[b.job] = b.since
			delete(l.blockers, topic)
		}
	}
	for _, j := range jobs {
		_, blocked := l.blockers[j.sending.Topic]
		_, wasBlocker := waited[j]
		switch {
		case len(j.sending.Deliveries) == 0 || j.events[j.Done].err != nil:
			free = append(free, j)
		case blocked || l.keeper.Paused(j.sending.Topic):
			held = append(held, j)
		case wasBlocker:
			asking = slices.Insert(asking, 0, j)
		default:
			asking = append(asking, j)
		}
	}
	return asking, held, free, waited
}

// admit returns a lane for each job, with its deliveries up to the first that has failed.
func (a *Adapter) admit(jobs []*job) ([]*limits.Lane, error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	lanes := make([]*limits.Lane, len(jobs))
	var fresh []*event
	var sent []fscd.Posting
	var places []*[]limits.Charge
	for n, j := range jobs {
		events := j.events[j.Done:][:len(j.sending.Deliveries)]
		if failed := slices.IndexFunc(events, func(e event) bool { return e.err != nil }); failed >= 0 {
			events = events[:failed]
		}
		lanes[n] = &limits.Lane{Topic: j.sending.Topic, Events: make([][]limits.Charge, len(events))}
		for i := range events {
			if events[i].isFresh() {
				fresh, places = append(fresh, &events[i]), append(places, &lanes[n].Events[i])
				// An old change has been brought up to date.
				sent = append(sent, fscd.Posting{Items: j.sending.Deliveries[i].Items, Steps: events[i].posting.Steps})
			}
		}
	}
	return lanes, a.ledger.read(allEnded(jobs), func(ctx context.Context) error {
		histories, err := historiesOf(ctx, a.ledger.Ledger, fresh)
		if err != nil {
			return err
		}
		for i, place := range places {
			*place = chargesOf(sent[i], histories[i], fresh[i].past.Last)
		}
		return a.limiter.keeper.Admit(ctx, lanes)
	})
}

// tripIfDue pauses the topic of a refused job, once the events that were admitted before it are posted.
func (a *Adapter) tripIfDue(j *job, refusal *limits.Refusal, since time.Time) {
	early := refusal.Unsure
	for other := range a.limiter.posting {
		early = early || other.sending.Topic == j.sending.Topic
	}
	if early && time.Since(since) < tripPatience {
		return
	}
	// After an error the job is refused again, and so comes back here.
	_ = a.ledger.persist(allEnded([]*job{j}), "write", func(ctx context.Context) error {
		return a.limiter.keeper.Trip(ctx, j.events[j.Done].forLimits().ID, *refusal)
	})
}
