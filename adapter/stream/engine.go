package stream

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/cenkalti/backoff/v4"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/approval"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/watchdog"
)

// Options configure an Engine. Kafka and Retry must have passed the config package's checks.
type Options struct {
	Kafka config.Kafka
	Retry config.Retry
	// Name is empty for the adapter. Any other consumer has the group <group>.<Name>.
	Name      string
	Topics    []string
	Handler   Handler
	Observers []Observer
	// ObserverTopics are those that the observers write to. They are prepared with the engine's own.
	ObserverTopics []kafka.Topic
	// Recorded, if not nil, serves a repost from what the handler has stored, such as the ledger. It parks the scope's
	// events, and returns the spans of offsets that it has covered. The others are read from the source topic.
	Recorded func(ctx context.Context, client sarama.Client, scope journal.Scope, park func(*journal.Entry) error) ([]journal.Span, error)
	// Approvals verifies requests under four eyes. Nil follows the policy that the group's instances have published.
	Approvals *approval.Gate
	// CallTimeout is the longest that one call of the handler to another system takes.
	// The group waits long enough for such calls before it moves a partition.
	CallTimeout time.Duration
	// RecordBytes bounds the fetched records in memory, over all topics. Zero means 64 MiB.
	RecordBytes int
	// Log and Metrics may be nil.
	Log     *zap.Logger
	Metrics prometheus.Registerer
	// Systems, if not nil, tells the group's operators which of the handler's systems are down.
	Systems func() []groupstate.System
}

// Engine is one member of a consumer group.
type Engine struct {
	options  Options
	consumer journal.Consumer
	log      *zap.Logger
	topics   map[string]*topic
	reporter *reporter
	// session is nil while the engine is not a member of its group.
	session atomic.Pointer[session]
	// joined stays true through a rebalance, and is false after a failure until all partitions are owned again.
	joined atomic.Bool
	// working counts the partitions that run or are being handed over.
	working atomic.Int32
	// committing keeps commits in order, also one that has outlived its session.
	committing sync.Mutex
	steps      watchdog.Watchdog
	estimating estimating
	// handoverTimeout is how long the group waits for this member in a rebalance.
	handoverTimeout time.Duration
	// lockTimeout is far more than anyone holds a partition's lock.
	lockTimeout time.Duration
	// growthGrace is how long producers may go on using a former partition count.
	growthGrace time.Duration
}

// New returns an engine that has not connected yet.
func New(options Options) *Engine {
	if options.Log == nil {
		options.Log = zap.NewNop()
	}
	if options.Approvals == nil {
		options.Approvals = new(approval.Gate)
	}
	if options.RecordBytes == 0 {
		options.RecordBytes = defaultRecordBytes
	}
	e := &Engine{
		options:  options,
		consumer: journal.Consumer{Base: options.Kafka.Group, Name: options.Name},
		log:      options.Log,
		topics:   map[string]*topic{},
		// A call may wait for the one before it, and one without an answer is given as long again to take effect.
		handoverTimeout: max(5*time.Minute, 3*options.CallTimeout+time.Minute),
		lockTimeout:     time.Minute,
		// Kafka's producers refresh their metadata every five minutes.
		growthGrace: 6 * time.Minute,
	}
	if options.Name != "" {
		e.log = e.log.With(zap.String("consumer", options.Name))
	}
	for _, name := range options.Topics {
		e.topics[name] = newTopic(name, options.RecordBytes/2/len(options.Topics))
	}
	e.reporter, e.estimating = newReporter(e), newEstimating()
	if options.Metrics != nil {
		options.Metrics.MustRegister(newCollector(e))
	}
	return e
}

// Prepare creates and checks the engine's topics, and settles where a new group begins.
func (e *Engine) Prepare(ctx context.Context) error {
	client, err := kafka.ConnectUntil(ctx, e.options.Kafka, nil)
	if err != nil {
		return err
	}
	defer client.Close()
	return e.prepare(ctx, client, groupstate.New(client, e.consumer.Base))
}

// Run delivers events until ctx ends, and then lets calls in flight end,
// commits and leaves the group. Once it has reached the brokers it outlasts any
// fault of theirs, and returns an error only for what an operator must mend.
func (e *Engine) Run(ctx context.Context) error {
	m, err := newMembership(ctx, e)
	if err != nil {
		return err
	}
	defer m.depart()

	reporting, stopReporting := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	background.Go(func() { e.reporter.run(reporting, m.groupState) })
	defer background.Wait()
	defer stopReporting()
	defer e.joined.Store(false)
	defer m.leave()

	// The waits are short, since they add to the time that Kafka needs to replace a broker.
	waits := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(100*time.Millisecond), backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(0))
	for ctx.Err() == nil {
		began := time.Now()
		err := e.prepare(ctx, m.client, m.groupState)
		if err == nil {
			err = m.consume()
		}
		e.joined.Store(false)
		if kafka.NeedsOperator(err) {
			return err
		}
		if ctx.Err() != nil {
			break
		}
		if time.Since(began) > time.Minute {
			waits.Reset()
		}
		e.log.Warn("Kafka failed; joining the group again", zap.Error(err))
		_ = kafka.Sleep(ctx, waits.NextBackOff())
	}
	return nil
}
