package adapter

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/internal/breaker"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

var errCopyUnderWay = errors.New("another instance has a copy of the event under way")

func (j *job) hasNoKey() bool { return len(j.Events[0].Key) == 0 }

// waitsForCopy reports whether the job's event has no key, and a copy of it is under way. No lane keeps the two
// apart, and both would be mapped afresh. So the job begins again after the other, and finds it in the ledger.
func (a *Adapter) waitsForCopy(j *job) bool {
	if !j.hasNoKey() || j.events[0].routed.Ignored {
		return false
	}
	digest, ended := j.events[0].origin.Digest, make(chan struct{})
	other, underWay := a.keyless.LoadOrStore(digest, ended)
	if !underWay {
		j.onEnd = func() {
			a.keyless.Delete(digest)
			close(ended)
		}
		return false
	}
	go func() {
		select {
		case <-other.(chan struct{}):
			a.begin([]*job{j})
		case <-j.Context.Done():
			abandon([]*job{j}, breaker.Interrupted(j.Context))
		}
	}()
	return true
}

// end lets the copies go on that wait for the job.
func (j *job) end() {
	if j.onEnd != nil {
		j.onEnd()
	}
}

// withdrawRaced is waitsForCopy between instances, once the jobs' attempts are in the ledger. It returns the jobs that may be sent.
func (a *Adapter) withdrawRaced(jobs []*job) []*job {
	var keyless []*job
	var races []*ledger.Race
	for _, j := range jobs {
		if j.hasNoKey() && len(j.sending.Deliveries) > 0 && !j.events[0].sendsNothing() {
			keyless, races = append(keyless, j), append(races, &ledger.Race{Attempt: j.sending.Deliveries[0].Entry, Known: j.events[0].past})
		}
	}
	if len(keyless) == 0 {
		return jobs
	}
	err := a.ledger.read(allEnded(keyless), func(ctx context.Context) error { return a.ledger.Judge(ctx, races) })
	for i, j := range keyless {
		if j.sending.Err = err; err == nil && races[i].Lost {
			// Both may be withdrawn, and must not come back at the same moment.
			wait := time.Millisecond + rand.N(time.Second) //nolint:gosec // no secret
			j.sending.Err = &failure.Error{Kind: failure.Wait, Reason: failure.Unclassified, RetryAfter: wait, Err: errCopyUnderWay}
		}
		if j.sending.Err != nil {
			races[i].Attempt.Withdraw()
			a.toRecord.add(&a.toRecord.answered, j)
		}
	}
	return slices.DeleteFunc(jobs, func(j *job) bool { return j.sending.Err != nil })
}
