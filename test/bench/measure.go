package main

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
)

// Every event of the benchmark is one insurance object and two items.
const itemsPerEvent = 2

// measure calls begin, waits until FS-CD has taken so many more events, and notes the figures.
// Time runs from the first call to FS-CD, and CPU from the first read, which leaves out the contender's start.
func (t *trial) measure(ctx context.Context, events int, begin func() error) error {
	before, held, firstCall := t.gateway.Stats(), t.gateway.ItemCount(), sync.OnceValue(time.Now)
	// The first read may come before begin has enlisted the contender.
	enlisted, cpuBefore := make(chan struct{}), make(chan time.Duration, 1)
	release := sync.OnceFunc(func() { close(enlisted) })
	if len(t.running) > 0 {
		release()
	}
	noteCPU := sync.OnceFunc(func() {
		go func() {
			<-enlisted
			cpuBefore <- t.cpu()
		}()
	})
	t.gateway.OnCall(func(fscdtest.Call) (none fscdtest.Fault) {
		firstCall()
		return none
	})
	t.source.OnCall(func(*http.Request) (none fscdtest.Fault) {
		noteCPU()
		return none
	})
	err := begin()
	release()
	if err != nil {
		return err
	}
	if err := t.awaitItems(ctx, held+events*itemsPerEvent); err != nil {
		return err
	}
	after, cpu := t.gateway.Stats(), t.cpu()-<-cpuBefore
	perSecond, calls := float64(events)/t.gateway.LastCommit().Sub(firstCall()).Seconds(), after.Calls-before.Calls

	t.figures.note(rate, perSecond)
	if t.delays.call > 0 {
		overhead := (after.Busy - after.Ordered - before.Busy + before.Ordered) / time.Duration(calls)
		t.figures.note(share, 100*perSecond/limit(t.delays, overhead, t.maxCalls*len(t.running)))
	}
	t.figures.note(callsToFSCD, float64(calls))
	t.figures.note(cpuPerEvent, float64(cpu.Microseconds())/float64(events))
	t.figures.note(peakMemory, t.peakMiB())
	return nil
}

// limit returns the events a second that full calls allow, when the simulator takes overhead longer than it should for each.
func limit(d delays, overhead time.Duration, callsAtOnce int) float64 {
	fullCall := d.call + overhead + maxRows*d.row
	return float64(callsAtOnce) * maxRows / (1 + itemsPerEvent) / fullCall.Seconds()
}

func (t *trial) awaitItems(ctx context.Context, items int) error {
	if err := t.gateway.AwaitItems(ctx, items); err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	return nil
}

func (t *trial) cpu() (total time.Duration) {
	for _, p := range t.running {
		total += p.cpu()
	}
	return total
}

// peakMiB is that of the largest instance.
func (t *trial) peakMiB() (peak float64) {
	for _, p := range t.running {
		peak = max(peak, p.peakMiB())
	}
	return peak
}
