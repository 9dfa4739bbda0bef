package integrity

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/check"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/receipt"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/recovery"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/summary"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/witness"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
)

const (
	maintainEvery = time.Hour
	// sweepAfter is how long a merged file's parts stay.
	sweepAfter = time.Minute
	// maxReceiptsLag lets the events that the other witnesses have just seen finish, so that steady traffic is not always under way.
	maxReceiptsLag = 5 * time.Second
)

// term is one instance's time as the leader.
type term struct {
	*Service

	rounds     map[lake.Witness]func(context.Context) (int, error)
	recoverer  *recovery.Recoverer
	groupState *groupstate.State
	// ended gets a witness's name after each of its rounds.
	ended chan lake.Witness

	mu sync.Mutex
	// needed is the time from which checks still read.
	needed lake.Micros
	worked map[lake.Witness]bool

	reported map[summary.Stage]int
	// stored has the approvals whose decisions are in the lake.
	stored map[string]bool
}

func newTerm(s *Service, client sarama.Client, acknowledge func(map[string][]int64) error) *term {
	o := s.options
	identifier := receipt.ByMapping(o.Mapping)
	witnesses := &witness.Witnesses{
		Lake: o.Lake, Client: client, Kafka: o.Kafka, Topics: o.topics, Identifier: identifier, Log: o.Log,
		Acknowledge: acknowledge, Retained: s.metrics.setRetained, Alive: func(name lake.Witness) { s.tasks.Renew(witnessTask(name)) },
	}
	t := &term{
		Service: s, groupState: groupstate.New(client, o.Kafka.Group), ended: make(chan lake.Witness, 64), worked: map[lake.Witness]bool{},
		stored: map[string]bool{},
		rounds: map[lake.Witness]func(context.Context) (int, error){lake.Kafka: witnesses.Records, lake.Receipts: witnesses.Receipts},
		recoverer: &recovery.Recoverer{
			Lake: o.Lake, Client: client, Kafka: o.Kafka, Outbox: o.Outbox, Identifier: identifier, Log: o.Log, Sent: s.metrics.countRecovery,
			Approvals: o.Approvals,
		},
	}
	if o.Outbox != nil {
		t.rounds[lake.Outbox] = func(ctx context.Context) (int, error) { return witnesses.Commits(ctx, *o.Outbox) }
	}
	return t
}

// run leads until ctx ends, or returns a fault that an operator must mend.
func (t *term) run(ctx context.Context) error {
	t.options.Log.Info("integrity service leads")
	defer t.metrics.standBy()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var work sync.WaitGroup
	for name := range t.rounds {
		work.Go(func() { stop(t.witness(ctx, name)) })
	}
	work.Go(func() { t.maintain(ctx) })
	for t.awaitRounds(ctx) {
		if err := t.check(ctx); err != nil && ctx.Err() == nil {
			t.options.Log.Error("integrity check did not finish", zap.Error(err))
		}
	}
	work.Wait()
	if err := context.Cause(ctx); t.fatal(err) {
		return err
	}
	return nil
}

// witness starts a round at once and then at each multiple of the interval, so that all witnesses keep step.
func (t *term) witness(ctx context.Context, name lake.Witness) error {
	interval := t.options.Lake.Config.Interval
	for {
		next := time.Now().Truncate(interval).Add(interval)
		if name == lake.Receipts {
			next = next.Add(min(interval/4, maxReceiptsLag))
		}
		done := t.tasks.Expect(witnessTask(name), t.hangLimit)
		rows, err := t.rounds[name](ctx)
		done()
		t.metrics.countWitnessed(name, rows)
		switch {
		case ctx.Err() != nil:
			return nil
		case t.fatal(err):
			return err
		case err != nil:
			t.options.Log.Warn("witness is behind", zap.String("witness", string(name)), zap.Error(err))
		default:
			t.noteWorking(name)
		}
		select {
		case t.ended <- name:
		default: // a long check must not hold up a witness
		}
		if kafka.Sleep(ctx, time.Until(next)) != nil {
			return nil
		}
	}
}

func witnessTask(name lake.Witness) string { return "the " + string(name) + " witness" }

func (t *term) noteWorking(name lake.Witness) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.worked[name] = true; len(t.worked) == len(t.rounds) {
		t.proven.Store(true)
		t.ready.Store(true)
	}
}

// awaitRounds waits until each witness has ended a round. One that is slow or hangs delays the check by little.
func (t *term) awaitRounds(ctx context.Context) bool {
	interval := t.options.Lake.Config.Interval
	patience := time.NewTimer(2 * interval)
	defer patience.Stop()
	for ended := map[lake.Witness]bool{}; len(ended) < len(t.rounds) || len(t.ended) > 0; {
		select {
		case name := <-t.ended:
			if len(ended) == 0 {
				patience.Reset(interval / 2)
			}
			ended[name] = true
		case <-patience.C:
			return true
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (t *term) check(ctx context.Context) error {
	defer t.tasks.Expect("the check", t.hangLimit)()
	// The check needs only the lake, so it goes on while Kafka is away.
	approved := t.storeApproved(ctx)
	result, err := check.Run(ctx, t.options.Lake, t.options.Outbox != nil, t.options.Ledger.Zone())
	if err != nil {
		return err
	}
	recovered := errors.Join(approved, t.recoverer.Recover(ctx, result))
	if err := result.Save(ctx); err != nil {
		return errors.Join(recovered, err)
	}
	t.mu.Lock()
	t.needed = result.Needed()
	t.mu.Unlock()

	report := result.Summary(time.Now(), check.Period{})
	t.metrics.setSummary(report)
	for stage, count := range report.Open {
		if fields := []zap.Field{zap.String("stage", string(stage)), zap.Int("open", count)}; count > t.reported[stage] {
			t.options.Log.Error("found gaps; `fscd-adapter integrity check` lists them", fields...)
		} else if count < t.reported[stage] {
			t.options.Log.Info("gaps have closed", fields...)
		}
	}
	t.reported = report.Open
	published := summary.Publish(ctx, t.groupState, report)
	t.recoverer.Keep(ctx, result.Gaps())
	return errors.Join(recovered, published)
}

func (t *term) maintain(ctx context.Context) {
	for wait := sweepAfter; kafka.Sleep(ctx, wait) == nil; {
		t.mu.Lock()
		expired := min(lake.Now().Add(-t.options.Lake.Config.Retention), t.needed)
		t.mu.Unlock()
		merged, err := t.options.Lake.Maintain(ctx, expired)
		if err != nil && ctx.Err() == nil {
			t.options.Log.Warn("maintenance of the lake did not finish", zap.Error(err))
		}
		// If this fails, so has Maintain.
		if tables, err := t.options.Lake.TablesProgress(ctx); err == nil {
			t.metrics.setTables(tables)
		}
		if wait = maintainEvery; merged {
			wait = sweepAfter
		}
	}
}
