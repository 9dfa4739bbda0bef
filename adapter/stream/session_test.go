package stream

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

// Of two partitions, Java's partitioner gives these keys one each.
var twoKeys = []string{"A", "D"}

func TestShutdownAndRebalanceDuringBackoffLoseNothing(t *testing.T) {
	both(t, 2, func(t *testing.T, r *rig) {
		r.options.Retry.Initial, r.options.Retry.Max = time.Hour, time.Hour
		var records []kafka.Record
		for _, key := range twoKeys {
			r.fail(key+"1", errLocked)
			records = append(records, r.publish(key + "1")[0])
		}
		require.NotEqual(t, records[0].Partition, records[1].Partition)
		first := r.start()
		r.awaitCommitted()

		// An hour's backoff would outlast the test if it held up the rebalance or the shutdown.
		second := r.start()
		r.awaitOwning(second, 1)
		first.stop()
		r.awaitOwning(second, 2)

		for _, record := range records {
			require.Equal(t, 1, r.awaitState(record, journal.Retrying).Status.Attempts)
			require.Equal(t, 1, r.tried(string(record.Value)), "the new owner keeps the backoff")
		}
	})
}

func TestAWaitingPartitionThatMovesAwayAndBackResumes(t *testing.T) {
	both(t, 2, func(t *testing.T, r *rig) {
		r.options.Kafka.Window = 16
		var releases []func()
		for _, key := range twoKeys {
			releases = append(releases, r.block(key+"0"))
			for i := range 50 {
				r.publish(fmt.Sprint(key, i))
			}
		}
		first := r.start()
		r.awaitTried(twoKeys[0]+"0", 1)
		second := r.start()
		r.awaitOwning(second, 1)
		second.stop()
		r.awaitOwning(first, 2)

		for _, release := range releases {
			release()
		}
		r.awaitCommitted()
		for _, key := range twoKeys {
			require.Len(t, r.of(key), 50)
		}
		require.Empty(t, r.entries(), "a rebalance is no failure")
	})
}

func TestAPartitionMovesOnlyAfterItsCallInFlightHasEnded(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		revoked, answered := make(chan struct{}), make(chan struct{})
		r.on("A1", func(ctx context.Context) error {
			<-ctx.Done()
			close(revoked) // a second delivery would panic here
			<-answered
			return nil
		})
		r.publish("A1", "A2")
		first := r.start()
		r.awaitTried("A1", 1)
		r.start()
		go first.stop()

		<-revoked
		require.Zero(t, r.tried("A2"))
		close(answered)
		r.awaitCommitted()
		require.Equal(t, []string{"A1", "A2"}, r.of("A"))
		require.Equal(t, 1, r.tried("A1"))
	})
}

func TestNoOffsetIsCommittedPastAnEventInFlightAndItIsNamed(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		release := r.block("B1")
		r.publish("A1", "B1", "C1")
		m := r.start()
		r.awaitDelivered("C1")
		r.await("the first commit", func() bool { return m.Report().Partitions[0].Committed > 0 })

		require.Equal(t, []int64{1}, r.Committed(r.consumer.Group(), r.topic))
		p := m.session.Load().owned()[0]
		p.change(func(machine *machine, now time.Time) {
			blocker := p.report(machine, now.Add(time.Minute)).Blocker
			require.Equal(t, "B", blocker.Key)
			require.EqualValues(t, 1, blocker.Offset)
		})
		release()
		r.awaitCommitted()
	})
}

func TestNoOffsetIsCommittedWhileTheRetryTopicRefusesWrites(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		m := r.start()
		r.awaitOwning(m, 1)
		limit := func(bytes string) {
			require.NoError(t, r.admin().IncrementalAlterConfig(sarama.TopicResource, r.consumer.RetryTopic(r.topic),
				map[string]sarama.IncrementalAlterConfigsEntry{"max.message.bytes": {Value: &bytes}}, false))
			r.await("the new limit", func() bool {
				settings, err := kafka.TopicSettings(r.client, r.consumer.RetryTopic(r.topic))
				return err == nil && settings["max.message.bytes"] == bytes
			})
		}
		m.stop()
		ended := make(chan string)
		engine := New(r.options)
		go func() { ended <- fmt.Sprint(engine.Run(t.Context())) }()
		r.awaitOwning(member{Engine: engine}, 1)
		limit("100")
		r.await("writes to be refused", func() bool {
			record := journal.Position(1 << 40).Tombstone()
			record.Topic, record.Headers = r.consumer.RetryTopic(r.topic), []kafka.Header{{Name: "padding", Value: []byte(kafkatest.Unique("") + kafkatest.Unique("") + kafkatest.Unique("") + kafkatest.Unique(""))}}
			return kafka.Append(t.Context(), r.client, record) != nil
		})
		r.fail("A1", errBroken)
		record := r.publish("A1", "B1")[0]

		require.Contains(t, <-ended, "--add-config max.message.bytes=")
		require.LessOrEqual(t, r.Committed(r.consumer.Group(), r.topic)[0], int64(0))
		limit("8388608")
		r.start()
		r.awaitState(record, journal.Dead)
	})
}

func TestTransactionsOnTheSourceNeitherLeakNorStall(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		r.transact(true, "A1")
		r.transact(false, "A2")
		r.transact(true, "A3")
		r.transact(false, "A4")
		r.start()

		r.awaitCommitted()
		require.Equal(t, []string{"A1", "A3"}, r.of("A"))
	})
}

func TestAFormerOwnerCannotWriteToTheJournal(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		engine := New(r.options)
		require.NoError(t, engine.Prepare(t.Context()))
		frozen, err := newWriter(newPartition(t.Context(), &session{membership: &membership{engine: engine, connected: t.Context()}}, r.topic, 0))
		require.NoError(t, err)
		defer frozen.close()
		r.fail("A1", errBroken)
		record := r.publish("A1")[0]
		r.start()
		r.awaitState(record, journal.Dead)

		tombstone := journal.Position(0).Tombstone()
		tombstone.Topic = r.consumer.RetryTopic(r.topic)
		require.Error(t, frozen.commit([]kafka.Record{tombstone}))
		require.Len(t, r.entries(), 1)
	})
}

func TestNoCallStartsWhileMembershipIsUnconfirmed(t *testing.T) {
	r := embedded(t, 1)
	r.options.Kafka.SessionTimeout = time.Second
	var cut atomic.Bool
	r.Fake.ControlKey(int16(kmsg.Heartbeat), func(kmsg.Request) (kmsg.Response, error, bool) {
		r.Fake.KeepControl()
		for cut.Load() {
			r.Fake.SleepControl(func() { time.Sleep(10 * time.Millisecond) })
		}
		return nil, nil, false
	})
	withdrawn := make(chan struct{}, 10)
	r.on("A1", func(ctx context.Context) error {
		cut.Store(true)
		for ctx.Err() == nil { // no timer: a process that wakes up asks just like this
			time.Sleep(time.Millisecond)
		}
		r.on("A1", nil)
		withdrawn <- struct{}{}
		return ctx.Err()
	})
	r.publish("A1")
	r.start()

	<-withdrawn
	require.Empty(t, r.of("A"))
	cut.Store(false)
	r.awaitDelivered("A1")
}

func TestProducerRetriesKeepTheJournalsOrder(t *testing.T) {
	r := embedded(t, 1)
	values := make([]string, 1000)
	for i := range values {
		values[i] = fmt.Sprint("A", i)
	}
	r.fail("A0", errBroken)
	head := r.publish(values...)[0]
	r.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: r.consumer.RetryTopic(r.topic), Err: kerr.NotEnoughReplicas, Count: 3})
	r.start()
	r.awaitCommitted()

	var positions []journal.Position
	for _, record := range r.ReadAll(r.consumer.RetryTopic(r.topic)) {
		if item, _ := journal.Decode(&record); item.Kind == journal.KindEntry {
			positions = append(positions, item.Entry.Position)
		}
	}
	require.Len(t, positions, len(values))
	require.IsIncreasing(t, positions)
	r.act(journal.Discard, head)
	r.awaitDelivered("A999")
	require.Equal(t, values[1:], r.of("A"))
}

func TestParkedEventsSurviveCompaction(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		retry := r.consumer.RetryTopic(r.topic)
		r.CreateTopic(retry, 1, map[string]string{
			"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0.01", "delete.retention.ms": "100", "max.message.bytes": "8388608",
		})
		r.fail("A1", errLocked)
		r.fail("B1", errBroken)
		records := r.publish("A1", "A2", "B1", "B2")
		first := r.start()
		r.awaitState(records[0], journal.Dead)
		r.act(journal.Discard, records[2])
		r.await("B's tombstones", func() bool { return len(r.entries()) == 2 })
		first.stop()

		r.await("compaction", func() bool {
			filler := journal.Position(1 << 40).Tombstone() // rolls the segment
			filler.Topic = retry
			require.NoError(t, kafka.Append(t.Context(), r.client, filler))
			if r.Fake != nil {
				r.Fake.Compact()
			}
			versions := 0
			_, err := kafka.Scan(t.Context(), r.client, retry, 0, sarama.OffsetOldest, kafka.ToStable, func(record *kafka.Record) error {
				if key := string(record.Key); key == "event/0" || key == "event/2" {
					versions++
				}
				return nil
			})
			require.NoError(t, err)
			return versions == 1
		})
		r.on("A1", nil)
		r.on("B1", nil)
		r.start()
		r.act(journal.Replay, records[0])

		r.awaitDelivered("A2")
		require.Equal(t, []string{"A1", "A2"}, r.of("A"))
		require.Equal(t, []string{"B2"}, r.of("B"))
	})
}

func TestAKeyThatMovesToANewPartitionDoesNotOvertakeItself(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		r.fail("A1", errBroken)
		old := r.publish("A1", "A2")
		m := r.start(func(e *Engine) { e.growthGrace = time.Second })
		r.awaitState(old[0], journal.Dead)

		require.NoError(t, r.admin().CreatePartitions(r.topic, 2, nil, false))
		r.await("the new partition", func() bool { return r.client.RefreshMetadata(r.topic) == nil && len(m.Report().Partitions) == 2 })
		r.fail("C1", errBroken)
		for _, value := range []string{"A3", "B1", "C1"} {
			record := kafkatest.Record(r.topic, value[:1], value)
			record.Partition = 1
			require.NoError(t, kafka.Append(t.Context(), r.client, record))
		}
		r.awaitDelivered("B1")
		require.EqualValues(t, 1, r.Await(r.consumer.DeadLetterTopic(r.topic), 2)[1].Partition)
		require.Empty(t, r.of("A"))

		r.on("A1", nil)
		r.act(journal.Replay, old[0])
		r.act(journal.Discard, kafka.Record{Topic: r.topic, Partition: 1, Offset: 2, Key: []byte("C")})
		r.awaitDelivered("A3")
		require.Equal(t, []string{"A1", "A2", "A3"}, r.of("A"))
		shared := r.groupState()
		r.await("the new count to be taken up", func() bool {
			require.NoError(t, shared.Refresh(t.Context()))
			subscription, _, err := shared.Subscription("", r.topic)
			require.NoError(t, err)
			return subscription.Partitions == 2 && subscription.Grown.IsZero()
		})
	})
}

type releasing struct {
	HandlerFunc

	released atomic.Bool
}

func (r *releasing) Release() { r.released.Store(true) }

func TestAHandlerLearnsThatItsSessionHasEnded(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		handler := &releasing{HandlerFunc: r.Handle}
		r.options.Handler = handler
		r.publish("A1")
		engine := r.start()
		r.awaitDelivered("A1")
		handler.released.Store(false)

		engine.stop()

		require.True(t, handler.released.Load())
	})
}
