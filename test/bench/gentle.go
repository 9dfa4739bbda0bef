package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

const (
	gentleReads          = 8
	gentleCallsPerMinute = 1200

	// besideClaims take three seconds, a third of the billing run.
	besideClaims = 60
	// quietTime is well beyond the brake's two seconds.
	quietTime = 4 * time.Second
)

// claimsBesideBacklog times claims that trickle in on their own topic during a billing run.
func claimsBesideBacklog(ctx context.Context, t *trial) error {
	backlog := sourcetest.BillingRun(t.seed, t.events)
	claims := slices.DeleteFunc(sourcetest.Mixed(t.seed, 20*besideClaims), func(e sourcetest.Event) bool { return e.Source != "ics" })[:besideClaims]
	if err := t.beginBacklog(ctx, backlog); err != nil {
		return err
	}
	published, err := t.publishSlowly(ctx, claims)
	if err != nil {
		return err
	}
	if err := t.awaitItems(ctx, len(backlog)*itemsPerEvent+len(claims)); err != nil {
		return err
	}
	t.noteLatency(published)
	return t.finish(slices.Concat(backlog, claims), nil)
}

// beginBacklog returns once FS-CD has the first items.
func (t *trial) beginBacklog(ctx context.Context, events []sourcetest.Event) error {
	if err := t.serve(slowSystems, t.maxCalls); err != nil {
		return err
	}
	if _, err := t.publish(ctx, events); err != nil {
		return err
	}
	if err := t.start(ctx); err != nil {
		return err
	}
	return t.awaitItems(ctx, 1)
}

// withinLimits is a billing run with few reads at once and a rate limit for FS-CD.
func withinLimits(ctx context.Context, t *trial) error {
	t.maxReads, t.callsPerMinute = gentleReads, gentleCallsPerMinute
	if err := billingRun(ctx, t); err != nil {
		return err
	}
	calls := t.gateway.Stats()
	t.figures.note(readsAtOnce, float64(t.source.Stats().Peak))
	t.figures.note(callsPerMinute, float64(calls.Calls-1)/calls.Last.Sub(calls.First).Minutes())
	return nil
}

// timingOut is a billing run against an FS-CD that needs 1,020 ms for a full call, with a time-out of 800.
func timingOut(ctx context.Context, t *trial) error {
	t.timeout = 800 * time.Millisecond
	return t.drainAll(ctx, delays{read: slowSystems.read, call: slowSystems.call, row: 10 * time.Millisecond}, sourcetest.BillingRun(t.seed, t.events))
}

// braking pauses a billing run and resumes it. Both times count from the command's start.
func braking(ctx context.Context, t *trial) error {
	events := sourcetest.BillingRun(t.seed, t.events)
	if err := t.beginBacklog(ctx, events); err != nil {
		return err
	}
	var mu sync.Mutex
	var calls []time.Time
	t.gateway.OnCall(func(fscdtest.Call) (none fscdtest.Fault) {
		mu.Lock()
		defer mu.Unlock()
		calls = append(calls, time.Now())
		return none
	})
	paused := time.Now()
	if err := t.call(ctx, "pause", "--reason", "benchmark"); err != nil {
		return err
	}
	if err := kafka.Sleep(ctx, quietTime); err != nil {
		return err
	}
	resumed := time.Now()
	if err := t.call(ctx, "resume"); err != nil {
		return err
	}
	if err := t.awaitItems(ctx, len(events)*itemsPerEvent); err != nil {
		return err
	}
	if err := t.finish(events, nil); err != nil {
		return err
	}
	mu.Lock()
	defer mu.Unlock()
	// A backlog that was over before the pause shows nothing.
	if first := slices.IndexFunc(calls, resumed.Before); first > 0 {
		t.figures.note(pauseTime, milliseconds(calls[first-1].Sub(paused)))
		t.figures.note(resumeTime, milliseconds(calls[first].Sub(resumed)))
	}
	return nil
}
