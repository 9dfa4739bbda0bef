// Package adapter is one event's way to FS-CD: read its details from a source,
// map them, record the rows in the ledger, and post them. It also reports failed payments back.
package adapter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/adapter/internal/poster"
	"github.com/fscd-adapter/fscd-adapter/adapter/wire"
	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/breaker"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/limits"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/serde"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
	"github.com/fscd-adapter/fscd-adapter/mapping"
)

// Options are an Adapter's parts. Log and Metrics may be nil.
type Options struct {
	Config *config.Config
	// Mapping returns the current mapping. An event is routed and mapped by one version.
	Mapping func() *mapping.Mapping
	// Client may be nil for an Adapter that only makes a dry run.
	Client fscd.Client
	// LookUpWorked, which may be nil, is true once the Client has made a look-up. From then on, none is an outage.
	LookUpWorked *atomic.Bool
	// System names the Client's SAP system. What another has confirmed does not count for it.
	System string
	// Snapshots serves the routes that take their details from a snapshot.
	Snapshots Source
	// Limits, which may be nil, must be open before the first event.
	Limits  *limits.Keeper
	Log     *zap.Logger
	Metrics prometheus.Registerer
}

// Adapter is the stream.Handler for the mapping's topics and for payment returns.
type Adapter struct {
	config    *config.Config
	mapping   func() *mapping.Mapping
	sources   map[string]*httpSource
	snapshots *gatedSource
	own       *gatedSource
	registry  *serde.Gated
	budget    *budget
	tracer    tracer
	decimals  fscd.Decimals
	current   atomic.Pointer[rules]

	// What follows is only for an Adapter with a Client.
	poster     *poster.Poster
	ledger     *gatedLedger
	ownerships ownerships
	toRecord   toRecord
	limiter    limiter
	withPoster withPoster
	stop       context.CancelFunc
	background sync.WaitGroup
	// keyless has, by digest, a channel for each event with no key that is under way. It is closed at its job's end.
	keyless sync.Map
	// discarded is when the engine last had a discard to write, or nil.
	discarded atomic.Pointer[time.Time]
	// tookOver is when the instance last got a partition. What a former owner left unanswered is held for unansweredFor from then.
	tookOver      atomic.Pointer[time.Time]
	unansweredFor time.Duration
}

// New returns an Adapter. With a Client it begins to load the ledger's index. The caller must Close it.
func New(options Options) (*Adapter, error) {
	cfg, m := options.Config, options.Mapping()
	if err := CheckSources(cfg, m); err != nil {
		return nil, err
	}
	a := &Adapter{config: cfg, mapping: options.Mapping, sources: map[string]*httpSource{}, own: newOwnSource(), tracer: newTracer()}
	a.budget = newBudget(cfg.Memory.WorkBytes(), options.Metrics)
	var err error
	if a.registry, err = serde.NewGated(cfg.Kafka.SchemaRegistry, breaker.Options{Retry: cfg.Retry, Log: options.Log, Metrics: options.Metrics}); err != nil {
		return nil, err
	}
	decimals, err := fscd.NewDecimals(cfg.FSCD.CurrencyDecimals)
	if err != nil {
		return nil, err
	}
	a.decimals = decimals
	// Each call to FS-CD makes room for many reads. All at once, they would keep every
	// core from FS-CD's next reply, and its work processes would idle.
	unhurried := func() bool { return a.poster != nil && a.poster.HasBacklog() }
	for name, source := range cfg.Sources {
		if a.sources[name], err = newHTTPSource(name, source, options, unhurried); err != nil {
			return nil, err
		}
	}
	if options.Snapshots != nil {
		a.snapshots = newSnapshotSource(options)
	} else if m.UsesSnapshots() {
		return nil, errNoSnapshots
	}
	if options.Client != nil {
		a.startPosting(options)
	}
	return a, nil
}

func (a *Adapter) startPosting(options Options) {
	a.ledger = newGatedLedger(options)
	a.ledger.System = options.System
	a.ownerships.contexts, a.toRecord.wake = map[topicPartition]context.Context{}, make(chan struct{}, 1)
	a.limiter = limiter{keeper: options.Limits, blockers: map[string]blocker{}, posting: map[*job]bool{}}
	a.withPoster.jobs = map[*poster.Job]struct{}{}
	a.poster = poster.New(poster.Options{
		Client: options.Client, Config: a.config.FSCD, Retry: a.config.Retry, Log: options.Log, Metrics: options.Metrics,
		Finished: a.posted, Histories: a.ledger.itemHistories, LookUpWorked: options.LookUpWorked,
	})
	a.unansweredFor = a.poster.Config.Timeout
	a.tookOver.Store(new(time.Now()))
	var ctx context.Context
	ctx, a.stop = context.WithCancel(context.Background())
	a.background.Go(func() { a.record(ctx) })
	a.background.Go(func() { a.ledger.maintain(ctx) })
	a.background.Go(func() { a.followHolds(ctx) })
	a.background.Go(func() { a.ledger.archive(ctx) })
	if a.config.FSCD.SkipUnchangedObjects {
		a.background.Go(func() { a.ledger.keepObjects(ctx) })
	}
}

var errNoSnapshots = errors.New("the mapping takes details from snapshots, and the configuration has no snapshots section")

// CheckSources reports all that a mapping needs and the configuration lacks.
func CheckSources(cfg *config.Config, m *mapping.Mapping) error {
	problems := []error{checkLimits(limits.FromConfig(cfg), m)}
	configured := slices.Sorted(maps.Keys(cfg.Sources))
	need := func(name, user string) {
		if !slices.Contains(configured, name) {
			problems = append(problems, fmt.Errorf("sources.%s.url is required: the mapping uses that source for %s%s",
				name, user, output.Hint(name, configured)))
		}
	}
	for _, topic := range m.Topics() {
		for _, name := range m.Sources(topic) {
			need(name, topic)
		}
	}
	for _, name := range []string{fscd.System, snapshotSystem, ledgerSystem, serde.System} {
		if slices.Contains(configured, name) {
			problems = append(problems, fmt.Errorf("sources.%s needs another name: logs and metrics use that one for another system", name))
		}
	}
	if cfg.Kafka.SchemaRegistry == nil && (m.NeedsRegistry() || cfg.PaymentReturns != nil && m.ReturnFormat() == wire.SchemaRegistry) {
		problems = append(problems, errors.New("kafka.schema_registry.url is required: the mapping has a topic with format: schema-registry"))
	}
	if returns := cfg.PaymentReturns; returns != nil {
		for _, name := range m.ReturnSources() {
			need(name, "payment returns")
		}
		if len(m.ReturnSources()) == 0 {
			problems = append(problems, errors.New("payment_returns.topic is set, and the mapping has no payment_returns section"))
		}
		if slices.Contains(m.Topics(), returns.Topic) {
			problems = append(problems, fmt.Errorf("payment_returns.topic is %s, which the mapping also reads postings from", returns.Topic))
		}
	}
	return errors.Join(problems...)
}

// Topics returns the topics that the Adapter handles.
func (a *Adapter) Topics() []string {
	topics := a.mapping().Topics()
	if a.config.PaymentReturns != nil {
		topics = append(topics, a.config.PaymentReturns.Topic)
	}
	return topics
}

// Systems returns the state of FS-CD, the ledger and every source.
func (a *Adapter) Systems() []groupstate.System {
	var systems []groupstate.System
	if a.poster != nil {
		systems = append(systems, a.fscdState(), a.ledger.state())
	}
	for _, name := range slices.Sorted(maps.Keys(a.sources)) {
		source := a.sources[name].gate.State()
		source.Topics = a.topicsOf(name)
		systems = append(systems, source)
	}
	if a.snapshots != nil {
		systems = append(systems, a.snapshots.gate.State())
	}
	return append(systems, a.registry.Systems()...)
}

// topicsOf returns the topics whose events may need a source.
func (a *Adapter) topicsOf(source string) []string {
	m := a.mapping()
	return slices.DeleteFunc(a.Topics(), func(topic string) bool {
		if a.isReturn(topic) {
			return !slices.Contains(m.ReturnSources(), source)
		}
		return !slices.Contains(m.Sources(topic), source)
	})
}

// Close ends the Adapter's goroutines and connections. No job may be open.
func (a *Adapter) Close() {
	if a.poster != nil {
		a.stop()
		a.background.Wait()
		a.poster.Close()
		a.ledger.Close()
	}
	for _, source := range a.sources {
		source.client.Close()
	}
	a.registry.Close()
}

func (a *Adapter) isReturn(topic string) bool {
	return a.config.PaymentReturns != nil && topic == a.config.PaymentReturns.Topic
}

// rules is one version of the mapping, with what the Adapter derives from it.
type rules struct {
	*mapping.Mapping
	// mixed has the topics that depend on several sources. Their events must not
	// sit out one source's outage, since they would fill the others' window.
	mixed map[string]bool
}

func (a *Adapter) rules() *rules {
	m := a.mapping()
	if known := a.current.Load(); known != nil && known.Mapping == m {
		return known
	}
	derived := &rules{Mapping: m, mixed: map[string]bool{}}
	for _, topic := range m.Topics() {
		derived.mixed[topic] = m.MixesOrigins(topic)
	}
	if returns := a.config.PaymentReturns; returns != nil {
		derived.mixed[returns.Topic] = len(m.ReturnSources()) > 1
	}
	a.current.Store(derived)
	return derived
}
