package outbox

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/watchdog"
)

const (
	standbyPoll  = 250 * time.Millisecond
	firstBackoff = 100 * time.Millisecond
	lastBackoff  = 2 * time.Second
	relayStep    = "the outbox relay"
)

// Options configure a Relay.
type Options struct {
	Outbox config.Outbox
	Kafka  config.Kafka
	Log    *zap.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

// Relay publishes an outbox. Any number may run: one has the turn and the others stand by.
type Relay struct {
	options Options
	metrics *metrics
	ready   atomic.Bool
	steps   watchdog.Watchdog
	// hangLimit is well beyond the time-outs of the few calls between two signs of life.
	hangLimit time.Duration
	// started says that the table was once found as configured.
	started bool
}

// NewRelay returns a relay. It connects to nothing yet.
func NewRelay(options Options) *Relay {
	return &Relay{options: options, metrics: newMetrics(options.Metrics), hangLimit: 10*time.Minute + options.Outbox.Poll}
}

// Ready reports whether the relay publishes or stands by.
func (r *Relay) Ready() bool { return r.ready.Load() }

// Health returns an error if the relay hangs, which only a restart mends: its session
// lives on meanwhile, so no other relay gets the turn. An outage is no hang.
func (r *Relay) Health() error { return r.steps.Health() }

func (r *Relay) alive() { r.steps.Renew(relayStep) }

// Run publishes until ctx ends. It sits out outages of the database and of
// Kafka, and returns an error only if it cannot start as configured.
func (r *Relay) Run(ctx context.Context) error {
	waits := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(firstBackoff), backoff.WithMultiplier(2), backoff.WithMaxInterval(lastBackoff), backoff.WithMaxElapsedTime(0))
	for {
		err := r.serve(ctx)
		if r.ready.Swap(false) {
			waits.Reset()
		}
		if ctx.Err() != nil {
			return nil
		}
		if _, setup := errors.AsType[*SetupError](err); setup && !r.started {
			return err
		}
		r.options.Log.Warn("outbox relay lost its turn or cannot connect, and tries again", zap.Error(err))
		if kafka.Sleep(ctx, waits.NextBackOff()) != nil {
			return nil
		}
	}
}

// serve waits for the turn and publishes until anything fails. Giving up the
// turn then lets a relay with better connections take it.
func (r *Relay) serve(ctx context.Context) error {
	defer r.steps.Expect(relayStep, r.hangLimit)()
	session, err := Connect(ctx, r.options.Outbox)
	if err != nil {
		return err
	}
	defer session.Close()
	r.started = true
	if err := r.awaitTurn(ctx, session); err != nil {
		return err
	}

	// The order fences a stale relay: rows are read on the lock's own session, after the
	// producer has its epoch. Whoever takes the lock later has a later epoch before it reads.
	lingering, disconnect := kafka.Linger(ctx)
	defer disconnect()
	publisher, err := openPublisher(lingering, r.options.Kafka, r.options.Kafka.Group+".outbox."+session.Table.String(), session)
	if err != nil {
		r.ready.Store(false)
		return err
	}
	defer publisher.close()
	publisher.alive = r.alive
	r.ready.Store(true)
	r.options.Log.Info("outbox relay is publishing", zap.String("table", session.Table.Name))
	r.metrics.active.Set(1)
	defer r.metrics.standBy()
	return newTurn(r.options, r.metrics, session, publisher).run(ctx)
}

func (r *Relay) awaitTurn(ctx context.Context, session *Session) error {
	for {
		r.alive()
		if taken, err := session.takeTurn(ctx); taken || err != nil {
			return err
		}
		if !r.ready.Swap(true) {
			r.options.Log.Info("outbox relay stands by while another publishes")
		}
		if err := kafka.Sleep(ctx, standbyPoll); err != nil {
			return err
		}
	}
}
