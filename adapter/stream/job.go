package stream

import (
	"context"
	"errors"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
)

// Handler does the work that events stand for.
type Handler interface {
	// Start takes the jobs of one partition that have become ready, and must
	// Finish each of them once, from any goroutine. Until it returns, that
	// partition hands over no others, so it must not wait for a job's outcome.
	//
	// A job may stay open for as long as an outage lasts. An event may be handed
	// over again after a crash, so delivery must be idempotent.
	Start(jobs []*Job)
}

// Releaser is a Handler that must know when its partitions may go to another instance.
type Releaser interface {
	// Release is called at the end of a group session, when no job is open. It must not block.
	Release()
}

// Job is the next events of one key, to be delivered in order.
type Job struct {
	// Context ends with a pause, a rebalance or a shutdown. The handler must then
	// start no call for these events, let calls in flight end, and finish the job.
	// Ask Context itself, right before each call: its Err also notices a frozen
	// process that woke up, which a context derived with a cancel or deadline does not.
	Context context.Context
	Events  []*Event

	// Done is set by the handler to how many events are now durable. If that is not
	// all, Err says why the next one failed; with no Err the rest are handed over again.
	Done int
	Err  error

	owner jobOwner
	lane  *lane
	slots []*slot
	// loaded is what the job reads from the journal. It is zero if its events are in memory.
	loaded load
}

type jobOwner interface{ finish(jobs []*Job) }

// Finish gives jobs back, with Done and Err set. Those of one partition are
// settled under one lock, so finish together what ends together.
func Finish(jobs ...*Job) {
	byOwner := map[jobOwner][]*Job{}
	for _, j := range jobs {
		switch j.Done = max(j.Done, 0); {
		case j.Done >= len(j.Events):
			j.Done, j.Err = len(j.Events), nil
		case j.Done == 0 && j.Err == nil:
			j.Err = errors.New("internal error: the handler neither delivered the event nor said why")
		}
		byOwner[j.owner] = append(byOwner[j.owner], j)
	}
	for owner, its := range byOwner {
		owner.finish(its)
	}
}

// HandlerFunc is a Handler that blocks until it has a job's Done and Err. Each job gets a goroutine.
type HandlerFunc func(ctx context.Context, events []*Event) (done int, err error)

// Start implements Handler.
func (f HandlerFunc) Start(jobs []*Job) {
	for _, j := range jobs {
		go func() {
			j.Err = failure.Guard(func() (err error) {
				j.Done, err = f(j.Context, j.Events)
				return err
			})
			if errors.Is(j.Err, failure.ErrPanic) && len(j.Events) > 1 {
				// Any of the events may be the cause. Once parked, each is tried alone.
				j.Err = failure.New(failure.Wait, failure.Unclassified, j.Err)
			}
			Finish(j)
		}()
	}
}

// Deliver hands one key's events to a handler as an Engine would, but without
// Kafka, and returns how many are durable and why the next one failed.
func Deliver(ctx context.Context, handler Handler, events []*Event) (done int, err error) {
	for done < len(events) && err == nil {
		finished := make(finishSignal)
		j := &Job{Context: ctx, Events: events[done:], owner: finished}
		handler.Start([]*Job{j})
		<-finished
		done, err = done+j.Done, j.Err
	}
	return done, err
}

type finishSignal chan struct{}

func (s finishSignal) finish([]*Job) { close(s) }
