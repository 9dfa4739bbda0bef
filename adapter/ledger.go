package adapter

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/adapter/wire"
	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/breaker"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

const (
	ledgerSystem = "ledger"
	// ledgerPatience is how long a handover waits for a try.
	ledgerPatience = 5 * time.Second
	ledgerPoll     = 50 * time.Millisecond
)

// gatedLedger is the ledger behind a circuit breaker: whatever keeps it from being used is an outage.
type gatedLedger struct {
	*ledger.Ledger

	gate *breaker.Gate
	log  *zap.Logger
}

func newGatedLedger(options Options) *gatedLedger {
	return &gatedLedger{
		Ledger: ledger.New(options.Config.Kafka, options.Config.Ledger), log: cmp.Or(options.Log, zap.NewNop()),
		// Kafka needs no gentle probes, and nothing is posted until it answers.
		gate: breaker.New(breaker.Options{System: ledgerSystem, Retry: config.Retry{Max: time.Second}, Log: options.Log, Metrics: options.Metrics}),
	}
}

// allEnded returns a test of whether any of the jobs still wants the ledger.
func allEnded(jobs []*job) func() bool {
	return func() bool { return !slices.ContainsFunc(jobs, func(j *job) bool { return j.Context.Err() == nil }) }
}

// read brings the index up to date, and then runs search unless that is nil.
func (l *gatedLedger) read(ended func() bool, search func(context.Context) error) error {
	return l.persist(ended, "read", func(ctx context.Context) error {
		if err := l.Sync(ctx); err != nil || search == nil {
			return err
		}
		return search(ctx)
	})
}

// persist tries until it works or ended is true. Even then it makes one try,
// unless the ledger is known to be down: an answer is worth recording.
func (l *gatedLedger) persist(ended func() bool, operation string, try func(context.Context) error) error {
	call := breaker.Call{Operation: operation, NoWait: true, Run: func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		go func() {
			for kafka.Sleep(ctx, ledgerPatience) == nil {
				if ended() {
					cancel()
				}
			}
		}()
		if err := try(ctx); err != nil {
			return failure.Down(ledgerSystem, fmt.Errorf("nothing is sent without the ledger: %w", err))
		}
		return nil
	}}
	for !l.gate.State().Down || !ended() {
		if l.gate.Do(context.Background(), call) == nil {
			return nil
		}
		if ended() {
			break
		}
		time.Sleep(ledgerPoll)
	}
	return failure.New(failure.Interrupted, failure.Unclassified, context.Canceled)
}

// itemHistories is for the poster.
func (l *gatedLedger) itemHistories(ctx context.Context, items []ledger.ItemRef) (histories []ledger.ItemHistory, err error) {
	err = l.read(func() bool { return ctx.Err() != nil }, func(ctx context.Context) (err error) {
		histories, err = l.ItemHistories(ctx, items)
		return err
	})
	return histories, err
}

// maintain follows the ledger until ctx ends. Its first round loads the index while the group is joined.
func (l *gatedLedger) maintain(ctx context.Context) {
	ticks := time.NewTicker(time.Second)
	defer ticks.Stop()
	for failures := 0; ; {
		// A failure is for the next event to meet and report, but one that lasts may only be the checkpoints'.
		if err := l.Maintain(ctx); err == nil {
			failures = 0
		} else if failures++; failures%60 == 0 {
			l.log.Warn("the ledger's index is not kept up, so the next start will take longer", zap.Error(err))
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
	}
}

// slowReads is the ledger.ReadsPerThousand from which a billing run may no longer fill the gateway's calls.
const slowReads = 250

// archive moves the index's older part to Kafka until ctx ends.
func (l *gatedLedger) archive(ctx context.Context) {
	for round, failures := 0, 0; kafka.Sleep(ctx, time.Second) == nil; round++ {
		if err := l.Archive(ctx); err == nil {
			failures = 0
		} else if failures++; failures%60 == 0 {
			l.log.Warn("the older part of the ledger's index cannot be stored, and posting stops when ledger.index_mib is full", zap.Error(err))
		}
		if reads := l.ReadsPerThousand(); round%3600 == 60 && reads > slowReads {
			l.log.Warn("ledger.index_mib is too small for the ledger, which slows new events: raise it", zap.Int("reads_per_1000_events", reads))
		}
	}
}

func (l *gatedLedger) state() groupstate.System {
	state := l.gate.State()
	state.Reach = l.Reach().UTC()
	return state
}

// Observe is the stream.Observer that puts an event's other steps in the ledger. A posting is there already.
func (a *Adapter) Observe(outcome stream.Outcome) *wire.Record {
	step := ledger.Outcome(outcome.Result)
	if outcome.Result == stream.Posted {
		if !a.isReturn(outcome.ID.Topic) {
			return nil
		}
		step = ledger.Reported
	}
	if outcome.Result == stream.Discarded {
		a.discarded.Store(new(time.Now()))
	}
	entry := a.ledger.NewEntryWithoutRows(a.rules().describe(outcome.Event), step)
	entry.Reposted = outcome.Event.Recorded
	if outcome.Err != nil {
		cause := failure.Of(outcome.Err)
		entry.Reason, entry.Code = string(cause.Reason), cause.Code
	}
	return new(entry.Record(a.config.Kafka.Group))
}
