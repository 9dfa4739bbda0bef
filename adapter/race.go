package adapter

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// A lane keeps apart only the events of one key. Two other cases must not run at once either, on any
// instances: copies of an event with no key, and different keys' steps on a subject that a payment relies on.

var errRaced = errors.New("nothing was sent")

// withdrawRaced is called once the jobs' attempts are in the ledger. It returns the jobs that may be sent.
func (a *Adapter) withdrawRaced(jobs []*job) []*job {
	racing, races := racesOf(jobs, func(j *job) bool { return j.hasNoKey() || len(j.sending.Deliveries[0].Steps) > 0 })
	if len(racing) == 0 {
		return jobs
	}
	err := a.ledger.read(allEnded(racing), func(ctx context.Context) error { return a.ledger.Judge(ctx, races, a.unansweredFor) })
	for i, j := range racing {
		if j.sending.Err = err; err == nil {
			j.sending.Err = j.events[j.Done].waitAfter(races[i])
		}
		if j.sending.Err == nil {
			continue
		}
		if j.hasNoKey() && (err != nil || races[i].Lost) {
			races[i].Attempt.Withdraw()
		}
		a.toRecord.add(&a.toRecord.answered, j)
	}
	return slices.DeleteFunc(jobs, func(j *job) bool { return j.sending.Err != nil })
}

// keepWaiting spares the ledger the attempts of events that would only be withdrawn again.
func (a *Adapter) keepWaiting(jobs []*job) error {
	racing, races := racesOf(jobs, func(j *job) bool {
		// If the last has no answer, others wait for the next.
		last := j.events[j.Done].past.Last
		return last != nil && last.Outcome == ledger.Stopped && len(j.sending.Deliveries[0].Steps) > 0
	})
	if len(racing) == 0 {
		return nil
	}
	err := a.ledger.read(allEnded(racing), func(ctx context.Context) error { return a.ledger.JudgeSubjects(ctx, races, a.unansweredFor) })
	for i, j := range racing {
		if e := &j.events[j.Done]; e.err == nil {
			e.err = e.waitAfter(races[i])
		}
	}
	return err
}

// racesOf looks only at each job's first delivery. An event with steps or with no key is never another.
func racesOf(jobs []*job, mayRace func(*job) bool) (racing []*job, races []*ledger.Race) {
	for _, j := range jobs {
		if len(j.sending.Deliveries) == 0 || j.events[j.Done].sendsNothing() || !mayRace(j) {
			continue
		}
		racing, races = append(racing, j), append(races, &ledger.Race{Attempt: j.sending.Deliveries[0].Entry, Known: j.events[j.Done].past})
	}
	return racing, races
}

// waitAfter is nil if the event may go on.
func (e *event) waitAfter(race *ledger.Race) error {
	why := race.Rival
	if race.Lost {
		why = "another instance has a copy of the event under way"
	}
	if why == "" {
		return nil
	}
	return e.comeAgain(fmt.Errorf("%w, since %s", errRaced, why))
}

// comeAgain has the event wait, at no cost in attempts, for others that it has crossed.
func (e *event) comeAgain(why error) error {
	// They must not all come back at the same moment. The more there are, the longer it takes.
	spread := time.Second
	if !e.FirstTried.IsZero() {
		spread = min(max(time.Since(e.FirstTried), spread), time.Minute)
	}
	wait := time.Millisecond + rand.N(spread) //nolint:gosec // no secret
	return &failure.Error{Kind: failure.Wait, Reason: failure.Unclassified, RetryAfter: wait, Err: why}
}
