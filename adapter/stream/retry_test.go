package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

func TestFollowersWaitBehindADeadLetterAcrossARestart(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		r.fail("A2", errLocked)
		records := r.publish("A1", "A2", "A3", "B1")
		first := r.start()
		dead := r.awaitState(records[1], journal.Dead)
		r.awaitCommitted()
		first.stop()

		r.start()
		r.publish("A4", "B2")
		r.awaitCommitted()
		require.Equal(t, 3, dead.Status.Attempts)
		require.Equal(t, []string{"A1"}, r.of("A"))
		require.Equal(t, []string{"B1", "B2"}, r.of("B"))

		r.on("A2", nil)
		require.Equal(t, journal.Posted, r.act(journal.Replay, records[1]).Outcome)
		r.await("an empty journal", func() bool { return len(r.entries()) == 0 })
		require.Equal(t, []string{"A1", "A2", "A3", "A4"}, r.of("A"))
	})
}

func TestASecondFailureOfAKeyIsADeadLetterOfItsOwn(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		r.fail("A1", errBroken)
		r.fail("A2", errBroken)
		records := r.publish("A1", "A2", "A3")
		r.start()

		require.Equal(t, journal.Applied, r.act(journal.Discard, records[0]).Outcome)
		require.Equal(t, "A2", string(r.awaitState(records[1], journal.Dead).Event.Value))

		copies := r.Await(r.consumer.DeadLetterTopic(r.topic), 2)
		require.Equal(t, []string{"A1", "A2"}, []string{string(copies[0].Value), string(copies[1].Value)})
		require.Equal(t, "unreadable", string(copies[1].Header("fscd-adapter-reason")))
		require.Empty(t, r.of("A"))
	})
}

func TestAReplayThatFailsEndsAndLeavesTheSourceAlone(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		r.fail("A1", errLocked)
		record := r.publish("A1")[0]
		r.start()

		action := r.act(journal.Replay, record)

		require.Equal(t, journal.FailedAgain, action.Outcome)
		require.Equal(t, "locked", action.Detail)
		require.Equal(t, 4, r.tried("A1"))
		require.Equal(t, 2, r.awaitState(record, journal.Dead).Status.Version)
		require.Equal(t, journal.Superseded, r.awaitAction(r.ask(record, journal.Request{Verb: journal.Discard, Version: 1})).Outcome)
		require.Len(t, r.ReadAll(r.topic), 1)
	})
}

func TestTheFirstRequestWinsWhileNoEngineRuns(t *testing.T) {
	r := embedded(t, 1)
	r.fail("A1", errBroken)
	record := r.publish("A1", "A2")[0]
	first := r.start()
	r.awaitState(record, journal.Dead)
	first.stop()

	replay := r.ask(record, journal.Request{Verb: journal.Replay, Version: 1, Event: kafka.Record{Value: []byte("A1 corrected")}})
	discard := r.ask(record, journal.Request{Verb: journal.Discard, Version: 1})
	r.start()

	require.Equal(t, "A1 corrected", string(r.awaitAction(replay).Corrected))
	require.Equal(t, journal.Superseded, r.awaitAction(discard).Outcome)
	r.awaitDelivered("A2")
	require.Equal(t, []string{"A1 corrected", "A2"}, r.of("A"))
}

func TestAnOutageSpendsNoAttempts(t *testing.T) {
	r := embedded(t, 1)
	r.fail("A1", failure.Down("sap", errors.New("maintenance")))
	record := r.publish("A1", "A2")[0]
	r.start()
	r.awaitTried("A1", 4*r.options.Retry.Attempts)

	require.Zero(t, r.awaitState(record, journal.Retrying).Status.Attempts)
	r.on("A1", nil)
	r.awaitDelivered("A2")
	require.Empty(t, r.ReadAll(r.consumer.DeadLetterTopic(r.topic)))
}

func TestNullsAndPanicsDoNotLoop(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		r.fail("keyless", errBroken)
		r.on("P2", func(context.Context) error { panic("bug") })
		records := r.Publish(
			kafka.Record{Topic: r.topic, Key: []byte("A")}, kafkatest.Record(r.topic, "", "keyless"), kafkatest.Record(r.topic, "", "known"),
			kafkatest.Record(r.topic, "P", "P1"), kafkatest.Record(r.topic, "P", "P2"))
		m := r.start()

		require.Contains(t, r.awaitState(records[4], journal.Dead).Status.Failures[0].Error, "internal error: bug")
		r.awaitCommitted()
		require.Equal(t, []string{"known"}, r.of("k"), "a record with no key waits for no other")
		require.EqualValues(t, 1, m.Report().Outcomes["skipped"])
		require.Nil(t, r.Await(r.consumer.DeadLetterTopic(r.topic), 2)[0].Key)
		r.on("keyless", nil)
		require.Equal(t, journal.Posted, r.act(journal.Replay, records[1]).Outcome)
	})
}

func TestARecordAtTheSizeLimitIsDeadLetteredByteForByte(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		value := make([]byte, 1<<20-200)
		_, _ = rand.NewChaCha8([32]byte{}).Read(value) // so that compression does not help
		r.fail(string(value[:20]), failure.New(failure.Retry, "test", errors.New(strings.Repeat("long ", 100_000))))
		uncompressed, err := kafka.Connect(r.options.Kafka, func(settings *sarama.Config) { settings.Producer.Compression = sarama.CompressionNone })
		require.NoError(t, err)
		defer uncompressed.Close()
		require.NoError(t, kafka.Append(t.Context(), uncompressed, kafka.Record{Topic: r.topic, Key: []byte("A"), Value: value}))
		r.start()

		require.True(t, bytes.Equal(value, r.Await(r.consumer.DeadLetterTopic(r.topic), 1)[0].Value))
	})
}

func TestARecordThatFitsOnlyCompressedIsReplayedFromTheSource(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		value := strings.Repeat("A", 9<<20)
		var seen atomic.Int64
		r.options.Handler = HandlerFunc(func(_ context.Context, events []*Event) (int, error) {
			if seen.Swap(int64(len(events[0].Value))) == 0 {
				return 0, errBroken
			}
			return 1, nil
		})
		producer, err := sarama.NewSyncProducerFromClient(r.client)
		require.NoError(t, err)
		defer producer.Close()
		record := kafkatest.Record(r.topic, "A", value)
		_, _, err = producer.SendMessage(kafka.ToMessage(&record))
		require.NoError(t, err)
		r.start()

		require.True(t, r.awaitState(record, journal.Dead).Status.Omitted)
		require.Equal(t, journal.Posted, r.act(journal.Replay, record).Outcome)
		require.EqualValues(t, len(value), seen.Load())
	})
}

func TestAStuckKeyLeavesTheWindowToOthers(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		r.options.Kafka.Window = 200
		values := make([]string, 3000)
		for i := range values {
			values[i] = fmt.Sprint("A", i)
		}
		r.fail("A0", errBroken)
		head := r.publish(append(values, "B1")...)[0]
		m := r.start()

		r.awaitDelivered("B1")
		r.awaitCommitted()
		for _, p := range m.session.Load().owned() {
			p.change(func(m *machine, _ time.Time) {
				for _, s := range m.lanes[laneKey{key: "A"}].slots {
					require.Nil(t, s.live, "a parked event's payload is not in memory")
				}
			})
		}
		require.Equal(t, 2999, m.Report().Partitions[0].Waiting)

		r.act(journal.Discard, head)
		r.awaitDelivered("A2999")
		require.Equal(t, values[1:], r.of("A"))
	})
}

func TestIncompleteEventsWaitForTheRestOfTheirGroup(t *testing.T) {
	r := embedded(t, 1)
	r.options.Handler = HandlerFunc(func(ctx context.Context, events []*Event) (int, error) {
		if !bytes.HasSuffix(events[len(events)-1].Value, []byte("!")) {
			return 0, &failure.Error{Kind: failure.Incomplete, Reason: "open", RetryAfter: time.Hour, Err: errors.New("not closed")}
		}
		return r.Handle(ctx, events)
	})
	values := make([]string, 2*batchEvents+100)
	for i := range values {
		values[i] = fmt.Sprint("A", i)
	}
	head := r.publish(values...)[0]
	first := r.start()
	r.awaitState(head, journal.Retrying)
	r.awaitCommitted()
	first.stop()

	r.start()
	r.publish("A!")
	r.awaitDelivered("A!")
	require.Equal(t, append(values, "A!"), r.of("A"))
}

func TestMemoIsKeptWithTheEventThatFailed(t *testing.T) {
	r := embedded(t, 1)
	r.options.Handler = HandlerFunc(func(_ context.Context, events []*Event) (int, error) {
		if len(events) < 2 {
			return 0, &failure.Error{Kind: failure.Incomplete, RetryAfter: time.Hour, Err: errLocked}
		}
		for _, event := range events {
			event.Memo = "sent " + string(event.Value)
		}
		return 0, errBroken
	})
	records := r.publish("A1", "A2")
	r.start()

	require.Equal(t, "sent A1", r.awaitState(records[0], journal.Dead).Status.Memo)
}

func TestTheBrakeStopsWorkInHandAndOutlivesARestart(t *testing.T) {
	r := embedded(t, 1)
	stopped := make(chan struct{})
	r.on("A1", func(ctx context.Context) error {
		<-ctx.Done()
		close(stopped)
		return errLocked
	})
	r.publish("A1")
	first := r.start()
	r.awaitTried("A1", 1)

	require.NoError(t, groupstate.Put(t.Context(), r.groupState(), groupstate.PausePrefix+r.topic, journal.Order{Who: "operator"}))
	<-stopped
	r.on("A1", nil)
	first.stop()
	second := r.start()
	r.await("the event to be fetched", func() bool {
		partitions := second.Report().Partitions
		return len(partitions) == 1 && !partitions[0].Oldest.IsZero()
	})
	require.Equal(t, 1, r.tried("A1"))

	require.NoError(t, r.groupState().Delete(t.Context(), groupstate.PausePrefix+r.topic))
	r.awaitDelivered("A1")
	require.Empty(t, r.entries(), "an interruption is no failure")
}

func TestRepostSendsAgainInOrderWithoutWhatWasDiscarded(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		r.fail("A3", errBroken)
		r.fail("A5", errBroken)
		records := r.publish("B1", "A1", "A2", "A3", "A4", "A5", "A6")
		r.start()
		r.act(journal.Discard, records[3])
		r.awaitState(records[5], journal.Dead)
		r.on("A3", nil)
		r.on("A5", nil)
		r.awaitCommitted()

		plan := &journal.Plan{From: 2, Discarded: []int64{3}, Corrected: map[int64][]byte{4: []byte("A4 corrected")}}
		require.Equal(t, 2, r.awaitAction(r.ask(kafka.Record{}, journal.Request{Verb: journal.Repost, Plan: plan})).Count)
		r.act(journal.Replay, records[5])

		r.awaitDelivered("A6")
		require.Equal(t, []string{"A1", "A2", "A4", "A2", "A4 corrected", "A5", "A6"}, r.of("A"))
		require.Equal(t, []string{"B1"}, r.of("B"))
	})
}

func TestAResumeDoesNotOvertakeTheRepostBeforeIt(t *testing.T) {
	both(t, 2, func(t *testing.T, r *rig) {
		first := r.publish("A1")[0]
		owner := r.start()
		r.awaitCommitted()
		pause := groupstate.Pause{Order: journal.Order{Ticket: "restore"}}
		require.NoError(t, r.groupState().Pause(t.Context(), pause))
		r.await("the pause", func() bool {
			return !slices.ContainsFunc(owner.session.Load().owned(), (*partition).permitted)
		})
		require.NotEqual(t, first.Partition, r.publish("A2", "D1")[1].Partition)

		// An open transaction, such as the owner's own, hides the request from its reader.
		open := r.begin(kafka.Record{Topic: r.consumer.RetryTopic(r.topic), Partition: first.Partition, Key: []byte("A")})
		r.ask(first, journal.Request{Verb: journal.Repost, Plan: &journal.Plan{}})
		require.NoError(t, r.groupState().Lift(t.Context(), pause))
		r.awaitDelivered("D1")
		require.NoError(t, open.AbortTxn())

		r.await("the repost", func() bool { return len(r.of("A")) >= 3 })
		require.Equal(t, []string{"A1", "A1", "A2"}, r.of("A"))
	})
}

func (p *partition) permitted() (permitted bool) {
	p.change(func(*machine, time.Time) { permitted = p.permission != nil })
	return permitted
}
