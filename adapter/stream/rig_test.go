package stream

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

var (
	errLocked = errors.New("locked")
	errBroken = failure.New(failure.Permanent, failure.Unreadable, errors.New("broken"))
)

// rig is a topic, a group, and a handler that delivers values to a list.
type rig struct {
	*kafkatest.Broker

	t        *testing.T
	topic    string
	options  Options
	consumer journal.Consumer
	client   sarama.Client

	mutex     sync.Mutex
	delivered []string
	tries     map[string]int
	faults    map[string]func(context.Context) error
}

func newRig(t *testing.T, broker *kafkatest.Broker, partitions int32) *rig {
	r := &rig{Broker: broker, t: t, topic: broker.Topic(partitions), tries: map[string]int{}, faults: map[string]func(context.Context) error{}}
	r.options = Options{
		Kafka: broker.Config(), Retry: config.Retry{Attempts: 3, Initial: 10 * time.Millisecond, Max: 50 * time.Millisecond},
		Topics: []string{r.topic}, Handler: HandlerFunc(r.Handle), Log: zaptest.NewLogger(t, zaptest.Level(zap.WarnLevel)),
	}
	r.consumer = journal.Consumer{Base: r.options.Kafka.Group}
	var err error
	r.client, err = kafka.Connect(r.options.Kafka, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.client.Close() })
	return r
}

// both runs a story on the embedded broker and on real Kafka.
func both(t *testing.T, partitions int32, story func(t *testing.T, r *rig)) {
	t.Parallel()
	kafkatest.Both(t, func(t *testing.T, broker *kafkatest.Broker) { story(t, newRig(t, broker, partitions)) })
}

func embedded(t *testing.T, partitions int32) *rig {
	t.Parallel()
	return newRig(t, kafkatest.Embedded(t), partitions)
}

func (r *rig) Handle(ctx context.Context, events []*Event) (int, error) {
	for i, event := range events {
		if err := ctx.Err(); err != nil {
			return i, err
		}
		value := string(event.Value[:min(len(event.Value), 20)])
		r.mutex.Lock()
		r.tries[value]++
		fault := r.faults[value]
		r.mutex.Unlock()
		if fault != nil {
			if err := fault(ctx); err != nil {
				return i, err
			}
		}
		r.mutex.Lock()
		r.delivered = append(r.delivered, value)
		r.mutex.Unlock()
	}
	return len(events), nil
}

// on says what happens when a value is handled. Nil mends it.
func (r *rig) on(value string, fault func(context.Context) error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.faults[value] = fault
}

func (r *rig) fail(value string, err error) { r.on(value, func(context.Context) error { return err }) }

// block makes a value wait, as in an outage, until it is released or the handler must stop.
func (r *rig) block(value string) (release func()) {
	released := make(chan struct{})
	r.on(value, func(ctx context.Context) error {
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return sync.OnceFunc(func() { close(released) })
}

// publish sends each value under its first letter as the key.
func (r *rig) publish(values ...string) []kafka.Record {
	records := make([]kafka.Record, len(values))
	for i, value := range values {
		records[i] = kafkatest.Record(r.topic, value[:1], value)
	}
	return r.Publish(records...)
}

// of returns what was delivered of the values that begin with a letter.
func (r *rig) of(letter string) []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(r.delivered), func(value string) bool { return value[:1] != letter })
}

func (r *rig) tried(value string) int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.tries[value]
}

func (r *rig) await(what string, condition func() bool) {
	r.t.Helper()
	kafkatest.Eventually(r.t, what, condition)
}

func (r *rig) awaitDelivered(value string) {
	r.t.Helper()
	r.await("the delivery of "+value, func() bool { return slices.Contains(r.of(value[:1]), value) })
}

func (r *rig) awaitTried(value string, times int) {
	r.t.Helper()
	r.await("attempts at "+value, func() bool { return r.tried(value) >= times })
}

func (r *rig) awaitCommitted() {
	r.t.Helper()
	r.AwaitCommitted(r.consumer.Group(), r.topic)
}

// member is one running engine.
type member struct {
	*Engine

	// stop ends it as SIGTERM does.
	stop func()
}

func (r *rig) start(adjust ...func(*Engine)) member {
	engine := New(r.options)
	for _, change := range adjust {
		change(engine)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- engine.Run(ctx) }()
	stop := sync.OnceFunc(func() {
		cancel()
		require.NoError(r.t, <-ended)
	})
	r.t.Cleanup(stop)
	return member{Engine: engine, stop: stop}
}

// refusal runs an engine that must stop by itself, and returns why.
func (r *rig) refusal() string {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), kafkatest.Patience)
	defer cancel()
	err := New(r.options).Run(ctx)
	require.Error(r.t, err)
	return err.Error()
}

func (r *rig) awaitOwning(m member, partitions int) {
	r.t.Helper()
	r.await("the assignment", func() bool { return len(m.Report().Partitions) == partitions })
}

// entries returns the journal's live entries by id.
func (r *rig) entries() map[journal.ID]journal.Entry {
	entries := map[journal.ID]journal.Entry{}
	for _, record := range r.ReadAll(r.consumer.RetryTopic(r.topic)) {
		item, err := journal.Decode(&record)
		require.NoError(r.t, err)
		id := journal.ID{Topic: r.topic, Partition: record.Partition, Position: item.Entry.Position}
		if item.Kind == journal.KindEntry && item.Deleted {
			delete(entries, id)
		} else if item.Kind == journal.KindEntry {
			entries[id] = item.Entry
		}
	}
	return entries
}

func idOf(record kafka.Record) journal.ID {
	return journal.ID{Topic: record.Topic, Partition: record.Partition, Position: journal.Position(record.Offset)}
}

func (r *rig) awaitState(record kafka.Record, state journal.State) (entry journal.Entry) {
	r.t.Helper()
	r.await("an entry that is "+string(state), func() bool {
		entry = r.entries()[idOf(record)]
		return entry.Status.State == state
	})
	return entry
}

// ask appends a request about a record, as the CLI does, and returns its ticket.
func (r *rig) ask(record kafka.Record, request journal.Request) string {
	request.Order = journal.Order{Ticket: rand.Text(), Who: "operator", At: time.Now()}
	request.Position, request.Event.Key = journal.Position(record.Offset), record.Key
	stored := request.Record()
	stored.Topic, stored.Partition = r.consumer.RetryTopic(r.topic), record.Partition
	require.NoError(r.t, kafka.Append(r.t.Context(), r.client, stored))
	return request.Ticket
}

func (r *rig) awaitAction(ticket string) (action journal.Action) {
	r.t.Helper()
	r.await("the outcome of a request", func() bool {
		return slices.ContainsFunc(r.ReadAll(r.consumer.HistoryTopic()), func(record kafka.Record) bool {
			var err error
			action, err = journal.DecodeAction(&record)
			require.NoError(r.t, err)
			return action.Ticket == ticket
		})
	})
	return action
}

// act waits for a record to be a dead letter, asks for something and waits for the outcome.
func (r *rig) act(verb journal.Verb, record kafka.Record) journal.Action {
	r.t.Helper()
	version := r.awaitState(record, journal.Dead).Status.Version
	return r.awaitAction(r.ask(record, journal.Request{Verb: verb, Version: version}))
}

func (r *rig) admin() sarama.ClusterAdmin {
	admin, err := sarama.NewClusterAdminFromClient(r.client)
	require.NoError(r.t, err)
	return admin
}

func (r *rig) groupState() *groupstate.State { return groupstate.New(r.client, r.consumer.Base) }

// begin writes records in a transaction, and leaves it open.
func (r *rig) begin(records ...kafka.Record) sarama.SyncProducer {
	client, err := kafka.Connect(r.options.Kafka, func(c *sarama.Config) { c.Producer.Transaction.ID = kafkatest.Unique("source") })
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = client.Close() })
	producer, err := sarama.NewSyncProducerFromClient(client)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = producer.Close() })
	require.NoError(r.t, producer.BeginTxn())
	for _, record := range records {
		_, _, err := producer.SendMessage(kafka.ToMessage(&record))
		require.NoError(r.t, err)
	}
	return producer
}

// transact publishes values in one transaction on partition 0, and commits or aborts it.
func (r *rig) transact(commit bool, values ...string) {
	var records []kafka.Record
	for _, value := range values {
		records = append(records, kafkatest.Record(r.topic, value[:1], value))
	}
	if producer := r.begin(records...); commit {
		require.NoError(r.t, producer.CommitTxn())
	} else {
		require.NoError(r.t, producer.AbortTxn())
	}
}

// setCommitted moves a stopped group's offset on partition 0, as Kafka's own tool does.
func (r *rig) setCommitted(offset int64) {
	r.await("the group to be empty", func() bool {
		coordinator, err := r.client.Coordinator(r.consumer.Group())
		require.NoError(r.t, err)
		request := &sarama.OffsetCommitRequest{Version: 6, ConsumerGroup: r.consumer.Group(), ConsumerGroupGeneration: -1}
		request.AddBlockWithLeaderEpoch(r.topic, 0, offset, -1, 0, "")
		response, err := coordinator.CommitOffset(request)
		return err == nil && errors.Is(response.Errors[r.topic][0], sarama.ErrNoError)
	})
}
