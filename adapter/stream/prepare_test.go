package stream

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

func TestOwnTopicsAreMadeToFitTheSource(t *testing.T) {
	both(t, 3, func(t *testing.T, r *rig) {
		r.CreateTopic(r.consumer.DeadLetterTopic(r.topic), 1, map[string]string{"max.message.bytes": "8388608"})
		require.NotEmpty(t, Inspect(r.options.Kafka, "", r.options.Topics))

		require.NoError(t, New(r.options).Prepare(t.Context()))

		require.Empty(t, Inspect(r.options.Kafka, "", r.options.Topics))
		require.Len(t, r.EndOffsets(r.consumer.RetryTopic(r.topic)), 3)
		require.Len(t, r.EndOffsets(r.consumer.DeadLetterTopic(r.topic)), 3)
		for topic, expected := range map[string][2]string{
			r.consumer.RetryTopic(r.topic): {"cleanup.policy", "compact"}, r.consumer.HistoryTopic(): {"retention.ms", "-1"},
		} {
			settings, err := kafka.TopicSettings(r.client, topic)
			require.NoError(t, err)
			require.Equal(t, expected[1], settings[expected[0]])
		}
	})
}

func TestSettingsThatLoseEventsStopTheEngineWithTheCommandsThatMendThem(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		retry := r.consumer.RetryTopic(r.topic)
		r.CreateTopic(retry, 1, map[string]string{"cleanup.policy": "compact,delete", "max.message.bytes": "8388608"})
		r.CreateTopic(r.consumer.HistoryTopic(), 1, nil)

		refusal := r.refusal()
		require.Contains(t, refusal, "kafka-configs.sh --bootstrap-server "+r.Address+" --alter --entity-type topics --entity-name "+retry+" --add-config cleanup.policy=compact")
		require.Contains(t, refusal, r.consumer.HistoryTopic()+" --add-config retention.ms=-1")

		compacted := kafkatest.Unique("compacted")
		r.CreateTopic(compacted, 1, map[string]string{"cleanup.policy": "compact"})
		r.options.Topics = []string{compacted, "mistyped"}
		refusal = r.refusal()
		require.Contains(t, refusal, compacted+" --add-config cleanup.policy=delete")
		require.Contains(t, refusal, "source topic mistyped does not exist")
	})
}

func TestATooShortRetentionIsAWarningAtTheStart(t *testing.T) {
	r := embedded(t, 1)
	core, logged := observer.New(zap.WarnLevel)
	topic := kafka.Topic{Name: kafkatest.Unique("ledger"), Partitions: 1, Retention: 24 * time.Hour}
	r.CreateTopic(topic.Name, 1, map[string]string{"retention.ms": "3600000"})
	r.options.ObserverTopics, r.options.Log = []kafka.Topic{topic}, zap.New(core)

	require.NoError(t, New(r.options).Prepare(t.Context()))

	require.Equal(t, 1, logged.Len())
	require.Contains(t, logged.All()[0].ContextMap()["error"], topic.Name+" --add-config retention.ms=86400000")
}

func TestTopicsThatMayNotBeCreatedAreAllListed(t *testing.T) {
	r := embedded(t, 3)
	r.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Err: kerr.TopicAuthorizationFailed, Count: 100})

	refusal := r.refusal()

	require.Contains(t, refusal, "--create --topic "+r.consumer.RetryTopic(r.topic)+" --partitions 3 --replication-factor 1 --config cleanup.policy=compact")
	require.Contains(t, refusal, "--config retention.ms=7776000000")
	require.Contains(t, refusal, "--create --topic "+r.consumer.HistoryTopic())
}

func TestANewGroupAsksBeforeItTakesAnOldBacklog(t *testing.T) {
	for start, expected := range map[string][]string{
		"earliest": {"A1", "A2", "A3"}, "latest": {"A3"}, time.Now().Add(-time.Hour).Format(time.RFC3339): {"A2", "A3"},
	} {
		t.Run(start[:4], func(t *testing.T) {
			both(t, 1, func(t *testing.T, r *rig) {
				old := kafkatest.Record(r.topic, "A", "A1")
				old.Time = time.Now().Add(-48 * time.Hour)
				r.Publish(old)
				r.publish("A2")
				require.Contains(t, r.refusal(), "Set kafka.start")

				r.options.Kafka.Start = start
				require.NoError(t, New(r.options).Prepare(t.Context()))
				r.publish("A3")
				r.start()
				r.awaitCommitted()
				require.Equal(t, expected, r.of("A"))
			})
		})
	}
}

func TestRecordsThatRetentionTookStopTheEngine(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		r.publish("A1")
		first := r.start()
		r.awaitCommitted()
		first.stop()
		r.publish("A2", "A3", "A4")
		require.NoError(t, r.admin().DeleteRecords(r.topic, map[int32]int64{0: 3}))

		refusal := r.refusal()
		require.Contains(t, refusal, "removed offsets 1 to 2")
		require.Contains(t, refusal, "--reset-offsets --to-earliest")
		require.Equal(t, []string{"A1"}, r.of("A"))

		r.setCommitted(3)
		r.start()
		r.awaitDelivered("A4")
	})
}

func TestExpiredOffsetsNeitherSkipNorBringBackEvents(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		r.options.Kafka.Start = "latest"
		first := r.start()
		r.awaitOwning(first, 1)
		r.fail("A1", errBroken)
		r.act(journal.Discard, r.publish("A1", "A2")[0])
		r.await("an empty journal", func() bool { return len(r.entries()) == 0 })
		first.stop()
		r.await("the group's removal", func() bool { return r.admin().DeleteConsumerGroup(r.consumer.Group()) == nil })
		r.on("A1", nil)
		r.publish("A3")

		r.start()
		r.awaitCommitted()
		require.Equal(t, []string{"A2", "A3"}, r.of("A"))
	})
}

func TestARewindParksNothingTwice(t *testing.T) {
	r := embedded(t, 1)
	r.fail("A2", errBroken)
	r.publish("A1", "A2", "A3", "B1")
	first := r.start()
	r.awaitCommitted()
	first.stop()

	r.setCommitted(0)
	r.start()
	r.awaitCommitted()

	require.Equal(t, []string{"B1", "B1"}, r.of("B"))
	require.Equal(t, 1, r.tried("A2"))
	require.Len(t, r.ReadAll(r.consumer.DeadLetterTopic(r.topic)), 1)
}

func TestEntriesOfAnEarlierTopicDoNotHideNewEvents(t *testing.T) {
	r := embedded(t, 1)
	r.fail("A2", errBroken)
	r.publish("A1", "A2")
	first := r.start()
	r.awaitCommitted()
	first.stop()
	require.NoError(t, r.Fake.DeleteTopic(r.topic))
	require.NoError(t, r.Fake.CreateTopic(r.topic, 1, nil))
	for _, value := range []string{"A3", "B1"} {
		require.NoError(t, kafka.Append(t.Context(), r.client, kafkatest.Record(r.topic, value[:1], value)))
	}
	r.setCommitted(0)

	require.Contains(t, r.refusal(), "was deleted and made anew")
}

func TestAHandlerLearnsOfARewindAndTellsItFromARestart(t *testing.T) {
	r := embedded(t, 1)
	seen := make(chan time.Time, 1)
	r.options.Handler = HandlerFunc(func(_ context.Context, events []*Event) (int, error) {
		seen <- events[0].Rewound
		return len(events), nil
	})
	rewoundAtNextStart := func() time.Time {
		engine := r.start()
		defer engine.stop()
		defer r.awaitCommitted()
		return <-seen
	}
	r.publish("A1")
	began := rewoundAtNextStart()
	require.NotZero(t, began)

	r.publish("A2")
	require.Equal(t, began, rewoundAtNextStart())

	r.setCommitted(1)
	reset := rewoundAtNextStart()
	require.True(t, reset.After(began))

	r.ask(kafka.Record{}, journal.Request{Verb: journal.Repost, Plan: &journal.Plan{From: 1}})
	require.True(t, rewoundAtNextStart().After(reset))
}
