package stream

import (
	"crypto/rand"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

// withReceipts has every outcome stored as a record of that size, on a topic with that limit.
func (r *rig) withReceipts(size, limit int) (topic string) {
	topic = kafkatest.Unique("receipts")
	r.options.ObserverTopics = []kafka.Topic{{Name: topic, Partitions: 1, MessageBytes: limit}}
	r.options.Observers = []Observer{func(Outcome) *kafka.Record {
		value := make([]byte, size)
		_, _ = rand.Read(value) // so that compression does not help
		return &kafka.Record{Topic: topic, Value: value}
	}}
	return topic
}

func TestAnObserversRecordMayBeLargerThanTheRetryTopicTakes(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		receipts := r.withReceipts(9<<20, 32<<20)
		r.publish("A1")
		r.start()
		r.awaitCommitted()
		require.Len(t, r.ReadAll(receipts), 1)
		require.Equal(t, 1, r.tried("A1"))
	})
}

func TestRecordsThatFitTheirTopicAreNotBatchedBeyondItsLimit(t *testing.T) {
	both(t, 1, func(t *testing.T, r *rig) {
		receipts := r.withReceipts(100<<10, 1<<20)
		release := r.block("A0")
		for i := range 40 {
			r.publish(fmt.Sprint("A", i))
		}
		r.publish("B1")
		r.start()
		r.awaitDelivered("B1")
		release()
		r.awaitCommitted()
		require.Len(t, r.ReadAll(receipts), 41)
		require.Len(t, r.of("A"), 40)
	})
}

func TestRequestsWaitWhileTheWriterIsBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &partition{
			owned: t.Context(), machine: newMachine(modelOptions, newContents(), resumption{}, time.Now()),
			writesTaken: make(chan struct{}, 1), reading: share{users: new(atomic.Int32)}, reloading: share{users: new(atomic.Int32)},
		}
		p.take()
		require.NoError(t, p.awaitWriter(), "nothing is pending")
		p.take()
		p.machine.request(&journal.Request{Verb: journal.Discard}, time.Now())
		ended := make(chan error, 1)
		go func() { ended <- p.awaitWriter() }()
		synctest.Wait()
		require.Empty(t, ended)

		p.take()

		require.NoError(t, <-ended)
	})
}

func TestAnEntryIsNeverWrittenToAnotherPartitionOfTheJournal(t *testing.T) {
	r := embedded(t, 1)
	engine := New(r.options)
	require.NoError(t, engine.Prepare(t.Context()))
	// As when a broker has not heard yet that the journal has gained partitions.
	p := newPartition(t.Context(), &session{membership: &membership{engine: engine, connected: t.Context()}}, r.topic, 1)
	w, err := newWriter(p)
	require.NoError(t, err)
	defer w.close()

	require.Error(t, w.commit([]kafka.Record{{Topic: p.journalTopic, Partition: 1, Key: []byte("event/1")}}))
}
