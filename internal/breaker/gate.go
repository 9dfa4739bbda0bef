// Package breaker is a circuit breaker: it pauses the calls to a system that is down, probes it gently, and tells
// an outage from a failure that is one event's fault.
//
// A Gate stands for one system, and has an Operation for each kind of call. A failure such as a time-out or a 500
// is ambiguous, so a harmless call, the control, follows it. An event is blamed once it has failed alone twice
// while the operation worked. During an outage only one call at a time goes out: the probe.
package breaker

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
)

// Options describe the system behind a Gate.
type Options struct {
	// System is the name in errors, logs and metrics. It is unique for a Registerer.
	System string
	// Retry.Max caps the wait between probes.
	Retry config.Retry
	// MaxCalls limits how many calls Submit and Do make at once. Zero is no limit.
	MaxCalls int
	// Unhurried, if not nil, is true while nobody waits for the results. A third of MaxCalls are then made at once.
	Unhurried func() bool
	// Health is optional. It can confirm an outage, and never rules one out.
	Health  func(context.Context) error
	Log     *zap.Logger
	Metrics prometheus.Registerer
}

// Gate is the circuit breaker of one system, with the queue of its calls. It is safe for concurrent use.
type Gate struct {
	system    string
	retry     config.Retry
	health    func(context.Context) error
	log       *zap.Logger
	outages   prometheus.Counter
	maxCalls  int
	unhurried func() bool
	// idle hands a request to a worker that has none.
	idle chan *request

	mu         sync.Mutex
	operations []*Operation
	clock      logicalTime
	// changed is closed when a waiting caller may get further. It is nil while nobody waits.
	changed chan struct{}
	// probing is true while the one probe is out.
	probing bool
	// Until the system has answered, calls go one by one: with a wrong password, many at once could lock the account.
	answered bool
	// loneUntil is how long the call that is out alone keeps the others back.
	loneUntil time.Time
	// quietUntil is the end of a Retry-After, which was received at quietAt.
	quietUntil time.Time
	quietAt    logicalTime
	state      groupstate.System
	activity   activity

	// running counts the requests that workers have, and noWait the queued ones with NoWait.
	running, noWait int
	// served is the operation whose request started last.
	served int
	// alarm dispatches again when requests have been kept back.
	alarm *time.Timer
}

// logicalTime is a time on the gate's logical clock, which orders the starts and ends of calls. Zero is before all of
// them.
type logicalTime uint64

// New returns a gate that lets calls through.
func New(options Options) *Gate {
	retry := options.Retry
	retry.Max = cmp.Or(retry.Max, 5*time.Minute)
	retry.Initial = min(cmp.Or(retry.Initial, time.Second), retry.Max)
	gate := &Gate{
		system:    options.System,
		retry:     retry,
		unhurried: options.Unhurried,
		health:    options.Health,
		maxCalls:  cmp.Or(options.MaxCalls, math.MaxInt),
		idle:      make(chan *request),
		log:       cmp.Or(options.Log, zap.NewNop()).With(zap.String("system", options.System)),
		state:     groupstate.System{Name: options.System},
	}
	registerMetrics(options.Metrics, gate)
	return gate
}

// State says whether the system is down, which it is when any of its operations is.
func (g *Gate) State() groupstate.System {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.review()
	state, now := g.state, time.Now()
	// In whole seconds, so that an instance's report does not change with every call.
	state.Answered, state.Hanging, state.Untried = g.activity.answered.Truncate(time.Second), g.activity.hanging(now), g.untried(now)
	return state
}

// Operation returns the system's operation of that name.
func (g *Gate) Operation(name string) *Operation {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, operation := range g.operations {
		if operation.name == name {
			return operation
		}
	}
	operation := newOperation(g, name)
	g.operations = append(g.operations, operation)
	return operation
}

// review derives the system's state from its operations', and logs a change.
func (g *Gate) review() {
	var cause error
	for _, operation := range g.operations {
		if operation.down && !operation.forgotten() {
			cause = operation.cause
		}
		cause = cmp.Or(cause, operation.alike.cause)
	}
	switch {
	case cause != nil && !g.state.Down:
		g.state = groupstate.System{Name: g.system, Down: true, Since: time.Now(), Cause: cause.Error(), Fault: faultOf(cause)}
		if g.state.Since.Sub(g.activity.asked) > leastHang && !g.activity.asked.IsZero() {
			g.state.Since = g.activity.asked // It began when the calls began to hang.
		}
		g.outages.Inc()
		g.log.Warn("system is down; its events wait and spend no attempts", zap.String("error", failure.Unquoted(cause)))
	case cause != nil:
		g.state.Cause, g.state.Fault = cause.Error(), faultOf(cause)
	case g.state.Down:
		g.log.Info("system is up again", zap.Duration("outage", time.Since(g.state.Since)))
		g.state = groupstate.System{Name: g.system, Since: time.Now()}
	}
}

func (g *Gate) tick() logicalTime {
	g.clock++
	return g.clock
}

// announce wakes the callers in await.
func (g *Gate) announce() {
	if g.changed != nil {
		close(g.changed)
		g.changed = nil
	}
}

// await gives up the lock until something changes, the time is up or ctx ends.
func (g *Gate) await(ctx context.Context, most time.Duration) {
	if g.changed == nil {
		g.changed = make(chan struct{})
	}
	changed := g.changed
	g.mu.Unlock()
	defer g.mu.Lock()
	timer := time.NewTimer(most)
	defer timer.Stop()
	select {
	case <-changed:
	case <-timer.C:
	case <-ctx.Done():
	}
}
