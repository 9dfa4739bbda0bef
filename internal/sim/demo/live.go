package demo

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/approval"
	"github.com/fscd-adapter/fscd-adapter/internal/sim"
	"github.com/fscd-adapter/fscd-adapter/mapping"
	"github.com/fscd-adapter/fscd-adapter/mapping/input"
)

const (
	// trafficEvents last for half an hour. Then they come again, as duplicates, so FS-CD's memory stays bounded.
	trafficEvents = 36_000
	usualRate     = 20

	firstOutage  = 30 * time.Second
	outageLength = 15 * time.Second
	outageEvery  = 3 * time.Minute
)

// Live is a day at an insurer that does not end: steady traffic, a few dead letters, and now and then an outage.
type Live struct {
	demo *Demo
	// mends has, by key, what ends a rejection.
	mends sync.Map
}

// Live returns the day, and adds the integrity service to Config. The adapter must have its Observe among its observers.
func (d *Demo) Live() *Live {
	settings := config.Defaults[config.Integrity]()
	settings.Grace, settings.Interval = 2*outageLength, 5*time.Second
	d.Config.Integrity = &settings
	d.addLimits()
	return &Live{demo: d}
}

// Observe mends the cause in SAP as soon as it has made a dead letter, so that the visitor's replay goes through.
func (l *Live) Observe(outcome stream.Outcome) *kafka.Record {
	if outcome.Result == stream.Dead {
		if mend, found := l.mends.LoadAndDelete(string(outcome.Event.Key)); found {
			mend.(func())()
		}
	}
	return nil
}

// Run plays until ctx ends, and tells what happens.
func (l *Live) Run(ctx context.Context, story io.Writer) error {
	parts, running := errgroup.WithContext(ctx)
	parts.Go(func() error { return l.traffic(running) })
	parts.Go(func() error { return l.outages(running, story) })
	parts.Go(func() error { return l.flood(running, story) })
	parts.Go(func() error { return l.witness(running, story) })
	if err := parts.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (l *Live) traffic(ctx context.Context) error {
	if _, err := l.demo.Publish(ctx, l.troubles()...); err != nil {
		return err
	}
	events := sourcetest.Mixed(1, trafficEvents)
	for second, next := 0, 0; ; second++ {
		swell := 1 + 0.3*math.Sin(float64(second)/7) + 0.15*math.Sin(float64(second)/2.3) //nolint:forbidigo // A rate, and no amount.
		rate := int(usualRate * swell)
		if next+rate > len(events) {
			next = 0
		}
		if err := l.demo.Trickle(ctx, sim.Lines(events[next:next+rate]), rate); err != nil {
			return err
		}
		next += rate
	}
}

// troubles are events that end as dead letters, some with others behind them.
func (l *Live) troubles() []input.Line {
	noPartner := fscd.Message{Type: "E", ID: fscdtest.MessageClass, Number: "017", Text: "Business partner does not exist"}
	closed := fscd.Message{Type: "E", ID: fscdtest.MessageClass, Number: "031", Text: "Posting period 12/2026 is not open"}
	rejected := func(key string, editings int, message fscd.Message) []input.Line {
		l.mends.Store(key, l.demo.FSCD.Reject(fscdtest.Rejection{Match: fscdtest.Where("VTREF", key), Message: message}))
		return policy(key, editings)
	}
	cutOff := policy("P7204466", 1)
	cutOff[0].Event = cutOff[0].Event[:len(cutOff[0].Event)/2]
	pet := policy("P7730915", 2)
	insurePet(&pet[0])
	return slices.Concat(
		rejected("P7418203", 4, noPartner), rejected("P7550127", 1, noPartner), rejected("P7093348", 2, noPartner),
		rejected("P7861590", 1, closed), rejected("P7312774", 3, closed), pet, cutOff)
}

// policy returns the editings of a policy that the steady traffic does not touch.
func policy(key string, editings int) []input.Line {
	var seed uint64
	for _, character := range key {
		seed = seed*31 + uint64(character)
	}
	lines := sim.Lines(sourcetest.FleetPolicy(seed, editings))
	for i := range lines {
		line := &lines[i]
		line.Event, line.Details = bytes.ReplaceAll(line.Event, line.Key, []byte(key)), bytes.ReplaceAll(line.Details, line.Key, []byte(key))
		line.Key = []byte(key)
	}
	return lines
}

func (l *Live) outages(ctx context.Context, story io.Writer) error {
	for wait := firstOutage; ; wait = outageEvery {
		if err := kafka.Sleep(ctx, wait); err != nil {
			return err
		}
		l.demo.FSCD.Fail(fscdtest.Status(http.StatusServiceUnavailable))
		fmt.Fprintf(story, "FS-CD is down for %s. Events wait, and none becomes a dead letter.\n", outageLength)
		if err := kafka.Sleep(ctx, outageLength); err != nil {
			return err
		}
		l.demo.FSCD.Recover()
		fmt.Fprintln(story, "FS-CD is back, and the backlog drains.")
	}
}

// witness runs the integrity service until ctx ends, with its lake in a folder that it then removes.
func (l *Live) witness(ctx context.Context, story io.Writer) error {
	folder, err := os.MkdirTemp("", "fscd-adapter-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	cfg, settings := l.demo.Config, *l.demo.Config.Integrity
	settings.Lake = filepath.Join(folder, "lake")
	file := filepath.Join(folder, "config.yaml")
	if err := os.WriteFile(file, []byte("integrity: {lake: lake}\n"), 0o600); err != nil {
		return err
	}
	fmt.Fprintf(story, "While the demo runs, this brings its Iceberg tables in %s up to date:\n  fscd-lake --once --config %s\n",
		filepath.Join(settings.Lake, "tables"), file)
	opened, err := lake.Open(settings, cfg.S3)
	if err != nil {
		return err
	}
	gate, err := approval.NewGate(cfg)
	if err != nil {
		return err
	}
	return integrity.New(integrity.Options{
		Lake: opened, Approvals: gate, Kafka: cfg.Kafka, Ledger: cfg.Ledger, PaymentReturns: cfg.PaymentReturns, Log: zap.NewNop(),
		Mapping: func() *mapping.Mapping { return l.demo.Mapping },
	}).Run(ctx)
}
