package main

import (
	"context"
	"math/rand/v2"

	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
)

func billingRun(ctx context.Context, t *trial) error {
	if err := t.drainAll(ctx, slowSystems, sourcetest.BillingRun(t.seed, t.events)); err != nil || isPeer(t.contender) {
		return err
	}
	return t.noteLedgerSize()
}

func withSOAPLookUp(ctx context.Context, t *trial) error {
	t.soapLookUp = true
	return billingRun(ctx, t)
}

func fleetPolicy(ctx context.Context, t *trial) error {
	return t.drainAll(ctx, slowSystems, sourcetest.FleetPolicy(t.seed, t.events))
}

func noDelays(ctx context.Context, t *trial) error {
	return t.drainAll(ctx, delays{}, sourcetest.BillingRun(t.seed, t.events))
}

// rejecting is a billing run in which FS-CD refuses a random 1% of the events for good. The rate is that of the others.
func rejecting(naming fscdtest.Naming) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		events, rejected := sourcetest.BillingRun(t.seed, t.events), map[string]bool{}
		for _, i := range rand.New(rand.NewPCG(t.seed, 1)).Perm(len(events))[:len(events)/100] {
			rejected[events[i].Key] = true
		}
		if err := t.serve(slowSystems, t.maxCalls); err != nil {
			return err
		}
		t.gateway.Configure(func(o *fscdtest.Options) { o.Naming = naming })
		t.gateway.Reject(fscdtest.Rejection{Match: func(item fscd.Row) bool { return rejected[item.Get("VTREF")] }})
		if err := t.drain(ctx, events, len(events)-len(rejected)); err != nil {
			return err
		}
		return t.finish(events, func(e sourcetest.Event) bool { return !rejected[e.Key] })
	}
}

// scaleOut gives each instance two calls, so that the gateway and not a small machine's CPU is the limit of three.
func scaleOut(instances int) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		t.maxCalls = 2
		if err := t.serve(slowSystems, instances*t.maxCalls); err != nil {
			return err
		}
		events := sourcetest.BillingRun(t.seed, t.events)
		for range instances {
			if err := t.start(ctx); err != nil {
				return err
			}
		}
		if err := t.awaitMembers(ctx, instances); err != nil {
			return err
		}
		if err := t.measureArrival(ctx, events); err != nil {
			return err
		}
		return t.finish(events, nil)
	}
}

func (t *trial) drainAll(ctx context.Context, d delays, events []sourcetest.Event) error {
	if err := t.serve(d, t.maxCalls); err != nil {
		return err
	}
	if err := t.drain(ctx, events, len(events)); err != nil {
		return err
	}
	return t.finish(events, nil)
}

// drain publishes a backlog, and then measures a contender that starts on it.
func (t *trial) drain(ctx context.Context, events []sourcetest.Event, expected int) error {
	if _, err := t.publish(ctx, events); err != nil {
		return err
	}
	return t.measure(ctx, expected, func() error { return t.start(ctx) })
}

// measureArrival publishes events to a contender that is running.
func (t *trial) measureArrival(ctx context.Context, events []sourcetest.Event) error {
	return t.measure(ctx, len(events), func() error {
		_, err := t.publish(ctx, events)
		return err
	})
}

// finish stops the contender first, so that whatever it posts late is in the ledger too.
func (t *trial) finish(events []sourcetest.Event, expected func(sourcetest.Event) bool) error {
	if err := t.stop(); err != nil {
		return err
	}
	return sourcetest.CheckFSCD(t.gateway, events, expected)
}
