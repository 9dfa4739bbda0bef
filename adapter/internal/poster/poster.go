// Package poster posts the rows of many events in shared calls to FS-CD: each item once, and each key's in order.
// It finds the event that a refusal is about, and judges duplicates.
//
// A job goes round until it ends: enqueue (job.go) queues it for its next call, dispatch (schedule.go) picks a
// queue, pack (pack.go) fills the call, send (call.go) makes it, settle (settle.go) reads the reply, and release
// (release.go) queues the job again.
package poster

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/breaker"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// Options configure a Poster. Log and Metrics may be nil.
type Options struct {
	Client fscd.Client
	Config config.FSCD
	Retry  config.Retry
	// Finished gets the jobs that have ended together. It must not block.
	Finished func(jobs []*Job)
	// Histories asks the ledger about items that FS-CD has already. It sits out an outage until ctx ends.
	Histories func(ctx context.Context, items []ledger.ItemRef) ([]ledger.ItemHistory, error)
	// LookUpWorked is true once a look-up has worked. The Poster sets it, and others may.
	LookUpWorked *atomic.Bool
	Log          *zap.Logger
	Metrics      prometheus.Registerer
}

// Poster is safe for concurrent use. One goroutine, the packer, owns all its
// queues and jobs; each call has a goroutine that only waits for FS-CD.
type Poster struct {
	Options

	// wholeCalls says that the gateway stores all rows of a call or none, so events of one key may share a call.
	wholeCalls bool
	gate       *breaker.Gate
	metrics    *callMetrics
	// tasks are functions for the packer to run, in order.
	tasks      chan func()
	closed     chan struct{}
	hasBacklog atomic.Bool
	holds      holds

	// What follows belongs to the packer.

	// queues has one queue for each of operationNames, then the same again for retried events, then those of a mapping's steps.
	queues   []*queue
	searches []search
	repeats  repeats
	finished []*Job
	// calls counts those in flight.
	calls int
	// nextCall is when the rate limit allows the next call.
	nextCall time.Time
	// alarm dispatches again when work has been kept back.
	alarm *time.Timer
	// noLookUpUntil is how long the gateway is believed when it said that it offers none.
	noLookUpUntil time.Time
	// postponedUntil is when a held job is next worth a line in the log.
	postponedUntil time.Time
	// inCall is scratch space for the identities of the call being packed.
	inCall map[fscd.Identity]struct{}
}

// New returns a running Poster. The caller must Close it.
func New(options Options) *Poster {
	cfg := &options.Config
	cfg.Endpoint = cfg.WithDefaults()
	cfg.MaxCalls, cfg.MaxItemsPerCall = cmp.Or(cfg.MaxCalls, 4), cmp.Or(cfg.MaxItemsPerCall, 100)
	options.Log, options.LookUpWorked = cmp.Or(options.Log, zap.NewNop()), cmp.Or(options.LookUpWorked, new(atomic.Bool))
	whole, known := options.Client.(fscd.WholeCaller)
	p := &Poster{
		Options:    options,
		wholeCalls: known && whole.RollsBackWholeCalls(),
		gate:       breaker.New(breaker.Options{System: fscd.System, Retry: options.Retry, Log: options.Log, Metrics: options.Metrics}),
		metrics:    newCallMetrics(options.Metrics),
		tasks:      make(chan func(), 256),
		closed:     make(chan struct{}),
		repeats:    newRepeats(),
		alarm:      time.NewTimer(0),
		inCall:     map[fscd.Identity]struct{}{},
	}
	for _, retried := range []bool{false, true} {
		for op, name := range operationNames {
			p.addQueue(operation(op), name, retried, cfg.MaxItemsPerCall)
		}
	}
	go p.runPacker()
	return p
}

func (p *Poster) addQueue(op operation, name string, retried bool, rows int) *queue {
	q := &queue{op: op, name: name, breaker: p.gate.Operation(name), retried: retried, size: newCallSize(rows, p.Config.Timeout)}
	p.queues = append(p.queues, q)
	return q
}

// Close ends the packer. No job may be open.
func (p *Poster) Close() { close(p.closed) }

// State says whether FS-CD is down.
func (p *Poster) State() groupstate.System { return p.gate.State() }

// Post takes jobs, and gives each to Finished once it has ended. That may take
// as long as an outage lasts. Topics take turns for the room in a call.
func (p *Poster) Post(jobs []*Job) {
	p.onPacker(func() {
		for _, j := range jobs {
			p.begin(j)
		}
	})
}

func (p *Poster) onPacker(task func()) {
	select {
	case p.tasks <- task:
	case <-p.closed:
	}
}

// askPacker is onPacker for a caller that needs the answer.
func (p *Poster) askPacker(task func() time.Duration) time.Duration {
	answer := make(chan time.Duration, 1)
	p.onPacker(func() { answer <- task() })
	select {
	case wait := <-answer:
		return wait
	case <-p.closed:
		return 0
	}
}

func (p *Poster) runPacker() {
	defer p.alarm.Stop()
	for {
		select {
		case <-p.closed:
			return
		case <-p.alarm.C:
		case task := <-p.tasks:
			task()
		}
		// What has come meanwhile makes the next call fuller.
		for range len(p.tasks) {
			(<-p.tasks)()
		}
		// Go runs first the goroutine that was woken last, and that must be the next call's.
		p.handBack()
		p.dispatch()
		p.handBack()
		rows := 0
		for _, q := range p.queues {
			rows += q.rows
		}
		p.hasBacklog.Store(rows >= 2*p.Config.MaxCalls*p.Config.MaxItemsPerCall)
	}
}

func (p *Poster) handBack() {
	if len(p.finished) > 0 {
		p.Finished(p.finished)
		p.finished = nil
	}
}

// HasBacklog reports whether enough rows wait to fill every call twice.
func (p *Poster) HasBacklog() bool { return p.hasBacklog.Load() }
