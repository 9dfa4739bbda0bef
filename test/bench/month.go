package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// changedObjects is the percentage of the policies whose insurance object differs from last month's.
const changedObjects = 2

// stockSAP has no look-up, and reports only a call's first error, with no row.
func stockSAP(o *fscdtest.Options) {
	o.NoLookUp, o.Naming, o.FirstErrorOnly = true, fscdtest.NameNothing, true
}

// lastMonth has the adapter post a billing run and stop. It returns those events, and the next month's.
// A peer remembers nothing, so it starts with the next month.
func (t *trial) lastMonth(ctx context.Context) (last, next []sourcetest.Event, err error) {
	last, next = sourcetest.TwoBillingRuns(t.seed, t.events, changedObjects)
	t.skipUnchanged = true
	if err := t.serve(slowSystems, t.maxCalls); err != nil || isPeer(t.contender) {
		return nil, next, err
	}
	t.gateway.Configure(func(o *fscdtest.Options) { o.CallLatency, o.RowLatency = 0, 0 })
	if _, err := t.publish(ctx, last); err != nil {
		return nil, nil, err
	}
	if err := t.start(ctx); err != nil {
		return nil, nil, err
	}
	if err := t.awaitCommitted(ctx); err != nil {
		return nil, nil, err
	}
	t.gateway.Configure(func(o *fscdtest.Options) { o.CallLatency, o.RowLatency = slowSystems.call, slowSystems.row })
	return last, next, t.stop()
}

// nextMonth is a billing run for policies that have had one. The adapter has been restarted in between, and is running when it begins.
func nextMonth(ctx context.Context, t *trial) error {
	last, next, err := t.lastMonth(ctx)
	if err != nil {
		return err
	}
	if isPeer(t.contender) {
		err = t.drain(ctx, next, len(next))
	} else if err = t.startAndSettle(ctx); err == nil {
		err = t.measureArrival(ctx, next)
	}
	if err != nil {
		return err
	}
	return t.finish(slices.Concat(last, next), nil)
}

func (t *trial) startAndSettle(ctx context.Context) error {
	if err := t.start(ctx); err != nil {
		return err
	}
	return t.awaitMembers(ctx, 1)
}

// objectsOneByOne is nextMonth with a call for each object: by SAP's two BAPIs for the adapter, and by one call for a peer.
func objectsOneByOne(ctx context.Context, t *trial) error {
	t.maxObjects = 1
	if err := t.useBAPIs(); err != nil {
		return err
	}
	return nextMonth(ctx, t)
}

// badMonth is nextMonth on a stock SAP, with 10% of the events twice, 0.2% rejected, and a kill -9 halfway.
func badMonth(ctx context.Context, t *trial) error {
	t.deadAtOnce = true // as the peers do
	last, next, err := t.lastMonth(ctx)
	if err != nil {
		return err
	}
	random, rejected := rand.New(rand.NewPCG(t.seed, 2)), map[fscd.Identity]bool{}
	for _, i := range random.Perm(len(next))[:len(next)/500] {
		rejected[next[i].Items()[0].Identity()] = true
	}
	t.gateway.Configure(stockSAP)
	t.gateway.Reject(fscdtest.Rejection{Match: func(item fscd.Row) bool { return rejected[item.Identity()] }})
	if _, err := t.publish(ctx, withCopies(random, next, len(next)/10)); err != nil {
		return err
	}
	err = t.measureSAP(ctx, len(next), func() error {
		halfway := t.gateway.ItemCount() + len(next)*itemsPerEvent/2
		victim, err := t.startCold(ctx)
		if err != nil {
			return err
		}
		if err := t.awaitItems(ctx, halfway); err != nil {
			return err
		}
		victim.crash()
		_, err = t.startCold(ctx)
		return err
	})
	if err != nil {
		return err
	}
	return t.finish(slices.Concat(last, next), func(e sourcetest.Event) bool { return !rejected[e.Items()[0].Identity()] })
}

// withCopies puts a copy of so many events at a random place after each.
func withCopies(random *rand.Rand, events []sourcetest.Event, copies int) (all []sourcetest.Event) {
	after := map[int][]sourcetest.Event{}
	for _, i := range random.Perm(len(events))[:copies] {
		at := i + random.IntN(len(events)-i)
		after[at] = append(after[at], events[i])
	}
	for i := range events {
		all = append(append(all, events[i]), after[i]...)
	}
	return all
}

// repeatedRun posts a billing run on a stock SAP, and then has the source publish it again.
func repeatedRun(ctx context.Context, t *trial) error {
	if err := t.serve(slowSystems, t.maxCalls); err != nil {
		return err
	}
	t.gateway.Configure(stockSAP)
	events := sourcetest.BillingRun(t.seed, t.events)
	if err := t.drain(ctx, events, len(events)); err != nil {
		return err
	}
	if err := t.awaitCommitted(ctx); err != nil {
		return err
	}
	var lastCall atomic.Pointer[time.Time]
	t.gateway.OnCall(func(fscdtest.Call) (none fscdtest.Fault) {
		lastCall.Store(new(time.Now()))
		return none
	})
	before, began := t.gateway.Stats().Calls, time.Now()
	if _, err := t.publish(ctx, events); err != nil {
		return err
	}
	if err := t.awaitCommitted(ctx); err != nil {
		return err
	}
	t.figures.note(repeatRate, float64(len(events))/(lastCall.Load().Sub(began)+slowSystems.call).Seconds())
	t.figures.note(repeatCalls, float64(t.gateway.Stats().Calls-before))
	return t.finish(events, nil)
}

// measureSAP notes what FS-CD spends from begin until all is committed. Unlike a rate, that leaves out how long a restart takes.
func (t *trial) measureSAP(ctx context.Context, events int, begin func() error) error {
	before := t.gateway.Stats()
	if err := begin(); err != nil {
		return err
	}
	if err := t.awaitCommitted(ctx); err != nil {
		return err
	}
	after := t.gateway.Stats()
	t.figures.note(sapTime, milliseconds(after.Ordered-before.Ordered)/float64(events))
	t.figures.note(callsInAll, float64(after.Calls-before.Calls))
	return nil
}

// awaitCommitted waits for the group's offsets, since a repeat or a rejection leaves nothing in FS-CD.
func (t *trial) awaitCommitted(ctx context.Context) error {
	client, err := kafka.Connect(config.Kafka{Brokers: []string{t.broker}}, nil)
	if err != nil {
		return err
	}
	defer client.Close()
	for partition := range int32(partitions) {
		end, err := kafka.Offset(ctx, client, t.topic, partition, sarama.OffsetNewest)
		if err != nil {
			return err
		}
		for end > 0 {
			// An error is that of a group that is still being set up.
			if committed, err := kafka.Committed(client, t.group, t.topic, partitions); err == nil && committed[partition] >= end {
				break
			}
			if kafka.Sleep(ctx, 200*time.Millisecond) != nil {
				return fmt.Errorf("partition %d is not committed: %w", partition, context.Cause(ctx))
			}
		}
	}
	return nil
}

// useBAPIs has the policies' route write its insurance object by SAP's own functions.
func (t *trial) useBAPIs() error {
	const object = `    object:
      fields:
        INSOBJECT: ${policy-number}
        INSOBJECTTYP: "01"
        ALT_PARTNER: ${payer}
        PYMET: ${payment-methods(details.paymentMethod).PYMET}
`
	const steps = `    steps:
      create:
        function: BAPI_INSOBJECT_CREATE
        with: &header {HEADER: {INSOBJECT: "${policy-number}", INSOBJECTTYP: "01"}}
        tables: &partners
          PARTNERS: {fields: {PARTNER: "${policyholder}", ALT_PARTNER: "${payer}", PYMET: "${payment-methods(details.paymentMethod).PYMET}"}}
        commit: true
        subject: object ${policy-number}
        repeat: {done: ZFSCD/013}
        amount: none
      change: {function: BAPI_INSOBJECT_CHANGE, with: *header, tables: *partners, commit: true, subject: "object ${policy-number}", repeat: harmless}
`
	return t.editMapping(object, steps)
}
