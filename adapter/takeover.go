package adapter

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/internal/poster"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// ownerships remembers for each partition the context of its latest jobs. A new
// one means that another instance may have had the partition in between.
type ownerships struct {
	mu       sync.Mutex
	contexts map[topicPartition]context.Context
}

type topicPartition struct {
	topic  string
	number int32
}

// isNew reports whether the index has not been brought up to date since the job's context began.
func (o *ownerships) isNew(j *job) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.contexts[topicPartition{j.Events[0].Topic, j.Events[0].Partition}] != j.Context
}

func (o *ownerships) note(j *job) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.contexts[topicPartition{j.Events[0].Topic, j.Events[0].Partition}] = j.Context
}

// catchUp learns from the ledger what other instances have done, if any may have had the jobs' keys or events.
func (a *Adapter) catchUp(jobs []*job) error {
	var learn func(context.Context) error
	switch {
	case slices.ContainsFunc(jobs, a.ownerships.isNew):
		learn = a.takeOver
	case slices.ContainsFunc(jobs, func(j *job) bool { return j.Events[0].KeyMayMove }):
		learn = a.loadHolds
	case !a.hasJustDiscarded() && !slices.ContainsFunc(jobs, func(j *job) bool { return j.Events[0].Parked || j.hasNoKey() }):
		return nil
	}
	if err := a.ledger.read(allEnded(jobs), learn); err != nil {
		return err
	}
	for _, j := range jobs {
		a.ownerships.note(j)
	}
	return nil
}

// hasJustDiscarded reports whether the index may lack a discard. The engine writes that in a transaction, which ends within minutes.
func (a *Adapter) hasJustDiscarded() bool {
	at := a.discarded.Load()
	return at != nil && time.Since(*at) < 5*time.Minute
}

// takeOver learns what has happened while the instance did not have a partition.
func (a *Adapter) takeOver(ctx context.Context) error {
	a.tookOver.Store(new(time.Now()))
	if err := a.loadHolds(ctx); err != nil {
		return err
	}
	return a.limiter.keeper.Refresh(ctx) // an operator may have set events aside during a pause
}

func (a *Adapter) loadHolds(ctx context.Context) error {
	held, _, err := a.ledger.Holds(ctx, a.poster.Config.Timeout, ledger.Position{})
	a.poster.Hold(held)
	return err
}

// followHolds takes over other instances' holds until ctx ends, since their keys may share an object with this one's.
func (a *Adapter) followHolds(ctx context.Context) {
	for from := (ledger.Position{}); kafka.Sleep(ctx, time.Second) == nil; {
		// A failure is for the next event to meet and report.
		if held, end, err := a.ledger.Holds(ctx, a.poster.Config.Timeout, from); err == nil {
			a.poster.Hold(held)
			from = end
		}
	}
}

// holdAfter holds what the events' last attempts may still write, as if those with no answer had timed out at
// the takeover. The event of such an attempt comes again before any that its write could undo.
func (a *Adapter) holdAfter(pasts []ledger.Past) {
	var held []ledger.Hold
	until := a.tookOver.Load().Add(a.unansweredFor)
	for _, past := range pasts {
		if past.Last != nil {
			held = append(held, poster.HoldsAfter(past.Last, until)...)
		}
	}
	a.poster.Hold(held)
}
