package main

import (
	"context"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/internal/simhttp"
)

const (
	trickleInterval = 50 * time.Millisecond
	// openers go before the measured events, and open the connections.
	openers = 10
)

// bareCalls is the time that the slow systems take for one event.
var bareCalls = slowSystems.read + 2*slowSystems.call + (1+itemsPerEvent)*slowSystems.row

// trickle publishes 20 events a second. Latency runs from the producer's timestamp, which is rounded down, to FS-CD's commit.
func trickle(ctx context.Context, t *trial) error {
	if err := t.serve(slowSystems, t.maxCalls); err != nil {
		return err
	}
	if err := t.start(ctx); err != nil {
		return err
	}
	members := 1
	if t.contender == springRecord || t.contender == springBatch {
		members = partitions
	}
	if err := t.awaitMembers(ctx, members); err != nil {
		return err
	}
	events, published := sourcetest.BillingRun(t.seed, openers+t.events), map[string]time.Time{}
	for i, began := 0, time.Now(); i < len(events); i++ {
		simhttp.SleepUntil(began.Add(time.Duration(i) * trickleInterval))
		stored, err := t.publish(ctx, events[i:i+1])
		if err != nil {
			return err
		}
		if i >= openers {
			published[events[i].Key] = stored[0].Time
		}
	}
	if err := t.awaitItems(ctx, len(events)*itemsPerEvent); err != nil {
		return err
	}
	var latencies []float64
	for _, item := range t.gateway.ItemLog() {
		if at, measured := published[item.Row.Get("VTREF")]; measured {
			latencies = append(latencies, milliseconds(item.At.Sub(at)))
		}
	}
	slices.Sort(latencies)
	t.figures.note(peakMemory, t.peakMiB())
	t.figures.note(medianLatency, percentile(latencies, 50))
	t.figures.note(tailLatency, percentile(latencies, 99))
	return t.finish(events, nil)
}

// percentile returns the smallest of the sorted values that so many per cent of them do not exceed.
func percentile(sorted []float64, percent int) float64 { return sorted[(len(sorted)*percent+99)/100-1] }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
