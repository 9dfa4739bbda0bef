package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

const (
	partitions = 6
	// maxReads is the adapter's default for a source, which the peers get too.
	maxReads     = 64
	maxRows      = 100
	trialTimeout = 5 * time.Minute
)

// delays are how long the simulated systems take.
type delays struct{ read, call, row time.Duration }

var slowSystems = delays{read: 5 * time.Millisecond, call: 20 * time.Millisecond, row: 200 * time.Microsecond}

// trial is one run of one workload by one contender, with its own seed, topics and simulators.
type trial struct {
	*rig

	contender, dir, group, topic string
	events, maxCalls             int
	seed                         uint64
	// deadAtOnce has the adapter make a dead letter of a rejected event without retries.
	deadAtOnce    bool
	skipUnchanged bool
	soapLookUp    bool
	// tokenHash is that of a viewer of the console, or empty.
	tokenHash string
	// maxObjects is how many a peer puts in a call, if not maxRows.
	maxObjects int
	// These three are settings of the adapter's, which zero leaves at their default.
	maxReads, callsPerMinute int
	timeout                  time.Duration
	// limits is that section of its configuration, or empty.
	limits string

	delays  delays
	source  *sourcetest.Source
	gateway *fscdtest.Gateway
	figures figures

	// instance is the adapter that was started last.
	instance *instance
	running  []*process
	// registry is the URL of a schema registry, if the events need one.
	registry string
	stops    []func() error
	abort    context.CancelCauseFunc
}

func (r *rig) try(ctx context.Context, w workload, contender string, events int) (figures, error) {
	if err := r.warmUp(ctx, contender); err != nil {
		return nil, err
	}
	r.trials++
	name := fmt.Sprintf("trial-%d.", r.trials)
	t := &trial{rig: r, contender: contender, group: name + "group", topic: name + "ipm", events: events, maxCalls: 4, seed: rand.Uint64()}
	ctx, cancel := context.WithTimeout(ctx, w.timeout())
	defer cancel()
	ctx, t.abort = context.WithCancelCause(ctx)
	err := t.prepare(ctx)
	if err == nil {
		err = w.run(ctx, t)
	}
	if err := errors.Join(err, t.stop(), t.clear(name)); err != nil {
		return nil, fmt.Errorf("seed %d: %w", t.seed, err)
	}
	return t.figures, nil
}

func (t *trial) prepare(ctx context.Context) (err error) {
	if t.dir, err = os.MkdirTemp(t.rig.dir, "trial-"); err != nil {
		return err
	}
	for _, topic := range []string{t.topic, t.claimsTopic(), t.deadLetterTopic()} {
		if err := t.feed.CreateTopic(ctx, topic, partitions, nil); err != nil {
			return err
		}
	}
	// The broker learns of topics in order, so by then it has also removed the last trial's.
	for {
		if known, _ := t.feed.Partitions(ctx, t.deadLetterTopic()); known == partitions {
			break
		}
		if err := kafka.Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
	_, err = t.writeMapping("mapping")
	return err
}

// claimsTopic is the claims system's, which the default mapping reads too.
func (t *trial) claimsTopic() string { return strings.TrimSuffix(t.topic, "ipm") + "ics" }

func (t *trial) topicOf(event *sourcetest.Event) string {
	if event.Source == "ics" {
		return t.claimsTopic()
	}
	return t.topic
}

// deadLetterTopic is the peers', named as Spring Kafka does.
func (t *trial) deadLetterTopic() string { return t.topic + "-dlt" }

// serve starts an empty source and an empty FS-CD, in place of any earlier ones.
func (t *trial) serve(d delays, workProcesses int) (err error) {
	t.closeSystems()
	t.delays = d
	if t.source, err = sourcetest.Start(sourcetest.Options{Latency: d.read}); err != nil {
		return err
	}
	t.gateway, err = fscdtest.Start(fscdtest.Options{CallLatency: d.call, RowLatency: d.row, MaxCalls: workProcesses, MaxRows: maxRows})
	return err
}

func (t *trial) closeSystems() {
	if t.source != nil {
		t.source.Close()
	}
	if t.gateway != nil {
		t.gateway.Close()
	}
}

// publish makes the source serve the events' details, and stores the events.
func (t *trial) publish(ctx context.Context, events []sourcetest.Event) ([]kafka.Record, error) {
	t.source.AddEvents(events)
	return t.feed.Publish(ctx, t.records(events)...)
}

func (t *trial) records(events []sourcetest.Event) []kafka.Record {
	records := make([]kafka.Record, len(events))
	for i := range events {
		records[i] = kafka.Record{Topic: t.topicOf(&events[i]), Key: []byte(events[i].Key), Value: events[i].Value}
	}
	return records
}

// start starts the contender.
func (t *trial) start(ctx context.Context) error {
	runtime.GC() // The set-up's garbage is not collected in the contender's time.
	if p := t.peers[t.contender]; p != nil {
		return t.startPeer(p)
	}
	_, err := t.startAdapter(ctx)
	return err
}

// startCold is start with a process that serves only this trial, and so may crash.
func (t *trial) startCold(ctx context.Context) (*process, error) {
	if !isPeer(t.contender) {
		err := t.start(ctx)
		if err != nil {
			return nil, err
		}
		return t.instance.process, nil
	}
	p, err := t.spawnPeer(t.contender)
	if err != nil {
		return nil, err
	}
	err = t.startPeer(p)
	t.stops = append(t.stops, func() error {
		p.kill()
		return nil
	})
	return p.process, err
}

// enlist counts a process as the contender's until stop. The trial fails if it ends before, unless by crash.
func (t *trial) enlist(p *process, stop func() error) {
	var stopping atomic.Bool
	t.running = append(t.running, p)
	t.stops = append(t.stops, func() error {
		if stopping.Store(true); p.crashed.Load() {
			return nil
		}
		return stop()
	})
	abort := t.abort // A peer's process outlasts the trial, whose ledger must not be kept.
	go func() {
		if <-p.ended; !stopping.Load() && !p.crashed.Load() {
			abort(p.failure())
		}
	}()
}

func (t *trial) stop() (err error) {
	for _, stop := range t.stops {
		err = errors.Join(err, stop())
	}
	t.running, t.stops = nil, nil
	return err
}

// awaitMembers waits until the group has settled with so many members.
func (t *trial) awaitMembers(ctx context.Context, members int) error {
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups = []string{t.group}
	for kafka.Sleep(ctx, 50*time.Millisecond) == nil {
		response, err := request.RequestWith(ctx, t.feed.Client)
		if err == nil && response.Groups[0].State == "Stable" && len(response.Groups[0].Members) == members {
			// A member still has to find its offsets and start to fetch.
			return kafka.Sleep(ctx, time.Second)
		}
	}
	return context.Cause(ctx)
}

// clear deletes the trial's topics and files, so that the broker does no work for them later.
func (t *trial) clear(prefix string) error {
	t.closeSystems()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	all, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, t.feed.Client)
	if err != nil {
		return err
	}
	request := kmsg.NewPtrDeleteTopicsRequest()
	for _, topic := range all.Topics {
		if strings.HasPrefix(*topic.Topic, prefix) {
			request.Topics = append(request.Topics, kmsg.DeleteTopicsRequestTopic{Topic: topic.Topic})
			t.feed.Client.PurgeTopicsFromClient(*topic.Topic)
		}
	}
	_, err = request.RequestWith(ctx, t.feed.Client)
	return errors.Join(err, os.RemoveAll(t.dir))
}
