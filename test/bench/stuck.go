package main

import (
	"context"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
)

const (
	followers = 1_000_000
	// readAhead is more of the followers than the adapter can have read before their head failed.
	readAhead = 5000
)

// stuckKey parks a million events behind one dead letter, measures a billing run beside them, and then a restart.
func stuckKey(ctx context.Context, t *trial) error {
	t.deadAtOnce = true
	if err := t.serve(slowSystems, t.maxCalls); err != nil {
		return err
	}
	lane := sourcetest.FleetPolicy(t.seed, 1+t.shrunk(followers))
	stuck, waiting := lane[0].Key, len(lane)
	if _, err := t.feed.Publish(ctx, t.records(lane)...); err != nil {
		return err
	}
	lane = slices.Clone(lane[:min(len(lane), readAhead)])
	t.source.AddEvents(lane)
	t.gateway.Reject(fscdtest.Rejection{Match: fscdtest.Where("VTREF", stuck)})
	// The generator's first policy is the stuck one.
	others := sourcetest.BillingRun(t.seed, 1+t.events+probes)[1:]

	if err := t.park(ctx, waiting); err != nil {
		return err
	}
	if err := t.measureArrival(ctx, others[:t.events]); err != nil {
		return err
	}
	if err := t.stop(); err != nil {
		return err
	}
	if _, err := t.restart(ctx, others[t.events:]); err != nil {
		return err
	}
	return t.finish(slices.Concat(lane, others), func(e sourcetest.Event) bool { return e.Key != stuck })
}

// park starts the adapter on a backlog of which it can post nothing.
func (t *trial) park(ctx context.Context, events int) error {
	began := time.Now()
	running, err := t.startAdapter(ctx)
	if err != nil {
		return err
	}
	t.figures.note("`run`, start to listening, ms", milliseconds(time.Since(began)))
	joined, err := running.joinedAt(ctx)
	if err != nil {
		return err
	}
	t.figures.note("`run`, first start to assignment, ms", milliseconds(joined.Sub(began)))
	if err := running.awaitParked(ctx, events); err != nil {
		return err
	}
	t.figures.note("Assignment to all parked, ms", milliseconds(time.Since(joined)))
	return nil
}
