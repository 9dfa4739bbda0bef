package adapter_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter"
	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/fscd/rest"
	"github.com/fscd-adapter/fscd-adapter/fscd/soap"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/mapping"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
	"github.com/fscd-adapter/fscd-adapter/test/ledgertest"
)

const returnsTopic = "payment-returned"

// rig is an Adapter between simulators, with the test in the engine's place.
type rig struct {
	t        testing.TB
	sap      *fscdtest.Gateway
	ipm, ics *sourcetest.Source
	options  adapter.Options
	broker   *kafkatest.Broker
	*adapter.Adapter
}

func start(t testing.TB, gateway fscdtest.Options, adjust ...func(*adapter.Options)) *rig {
	t.Helper()
	l := &rig{t: t}
	var err error
	l.sap, err = fscdtest.Start(gateway)
	require.NoError(t, err)
	t.Cleanup(l.sap.Close)
	cfg := &config.Config{
		FSCD: l.sap.Config(), Sources: map[string]config.Source{}, PaymentReturns: &config.PaymentReturns{Topic: returnsTopic},
		Retry: config.Retry{Initial: 10 * time.Millisecond, Max: 50 * time.Millisecond},
	}
	for name, source := range map[string]**sourcetest.Source{"ipm": &l.ipm, "ics": &l.ics} {
		*source, err = sourcetest.Start(sourcetest.Options{})
		require.NoError(t, err)
		t.Cleanup((*source).Close)
		cfg.Sources[name] = config.Source{Endpoint: config.Endpoint{URL: (*source).URL()}, MaxCalls: 8, HealthPath: "/health"}
	}
	cfg.Kafka = l.newLedger()
	options := adapter.Options{Config: cfg, Mapping: mapping.Default}
	for _, change := range adjust {
		change(&options)
	}
	if cfg.FSCD.Protocol == "soap" {
		options.Client, err = soap.New(cfg.FSCD, fscd.ItemFields(), fscd.ObjectFields())
	} else {
		options.Client, err = rest.New(cfg.FSCD)
	}
	require.NoError(t, err)
	l.options = options
	l.restart()
	t.Cleanup(func() { l.Close() })
	return l
}

// newLedger returns a group that has an empty ledger on an embedded broker.
func (l *rig) newLedger() config.Kafka {
	l.t.Helper()
	l.broker = kafkatest.Embedded(l.t)
	cfg := l.broker.Config()
	for _, topic := range ledger.Specs(cfg.Group, config.Ledger{}) {
		l.broker.CreateTopic(topic.Name, topic.Partitions, topic.Preferred)
	}
	return cfg
}

func (l *rig) entries() []*ledger.Entry {
	return ledgertest.Entries(l.t, l.broker, l.options.Config.Kafka.Group)
}

func (l *rig) addToLedger(record kafka.Record) {
	l.t.Helper()
	client, err := kafka.Connect(l.options.Config.Kafka, nil)
	require.NoError(l.t, err)
	defer client.Close()
	require.NoError(l.t, kafka.Append(l.t.Context(), client, record))
}

// restart replaces the Adapter by one that knows only what Kafka holds.
func (l *rig) restart(adjust ...func(*adapter.Options)) {
	l.t.Helper()
	if l.Adapter != nil {
		l.Close()
	}
	for _, change := range adjust {
		change(&l.options)
	}
	var err error
	l.Adapter, err = adapter.New(l.options)
	require.NoError(l.t, err)
	if l.options.Client != nil {
		l.HoldUnansweredFor(20 * time.Millisecond) // the call that crash cuts off has ended
	}
}

// withMapping replaces the default mapping, and turns payment returns off.
func withMapping(t testing.TB, text string) func(*adapter.Options) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mapping.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	loaded, err := mapping.Load(path)
	require.NoError(t, err)
	return func(options *adapter.Options) {
		options.Mapping, options.Config.PaymentReturns = func() *mapping.Mapping { return loaded }, nil
	}
}

func event(topic, value string) *stream.Event {
	return &stream.Event{Record: kafka.Record{Topic: topic, Value: []byte(value)}}
}

// serve has the sources serve the events' details, and returns them as the engine would hand them over.
func (l *rig) serve(generated ...sourcetest.Event) []*stream.Event {
	l.ipm.AddEvents(generated)
	l.ics.AddEvents(generated)
	events := make([]*stream.Event, len(generated))
	for i, e := range generated {
		events[i] = event(e.Topic, string(e.Value))
		events[i].Key, events[i].Published = []byte(e.Key), time.Now()
	}
	return events
}

func (l *rig) handle(events ...*stream.Event) (int, error) {
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Minute)
	defer cancel()
	return stream.Deliver(ctx, l, events)
}

// postAll handles each key's events in a lane of its own. The function returned waits for them.
func (l *rig) postAll(events []*stream.Event) (wait func()) {
	byKey := map[string][]*stream.Event{}
	for _, e := range events {
		byKey[string(e.Key)] = append(byKey[string(e.Key)], e)
	}
	var lanes sync.WaitGroup
	for _, lane := range byKey {
		lanes.Go(func() {
			done, err := l.handle(lane...)
			assert.NoError(l.t, err)
			assert.Len(l.t, lane, done)
		})
	}
	return lanes.Wait
}

func (l *rig) awaitDown(name string) {
	require.Eventually(l.t, func() bool {
		for _, system := range l.Systems() {
			if system.Name == name {
				return system.Down
			}
		}
		return false
	}, time.Minute, 5*time.Millisecond)
}

func TestEveryMissingSourceIsReported(t *testing.T) {
	t.Parallel()
	_, err := adapter.New(adapter.Options{Mapping: mapping.Default, Config: &config.Config{
		Sources: map[string]config.Source{"ipmm": {}, "fscd": {}}, PaymentReturns: &config.PaymentReturns{Topic: "ics.events"},
	}})
	for _, problem := range []string{
		`sources.ipm.url is required: the mapping uses that source for ipm.events; did you mean "ipmm"?`,
		"sources.ics.url is required", "sources.fscd needs another name", "which the mapping also reads postings from",
	} {
		require.ErrorContains(t, err, problem)
	}
}
