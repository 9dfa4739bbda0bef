package disaster

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

// failOverWithLedgerUpTo mirrors everything, but each partition of the ledger only up to its end.
func (s *site) failOverWithLedgerUpTo(ends []int64) {
	s.failOverUpTo(map[string][]int64{s.Consumer.LedgerTopic(): ends})
}

func (s *site) failOverUpTo(ends map[string][]int64) {
	standby := kafkatest.Embedded(s.t, kfake.ClusterID("standby"))
	s.copyTo(standby, s.topics(), func(record kafka.Record) bool {
		if ends, lags := ends[record.Topic]; lags {
			return record.Offset < ends[record.Partition]
		}
		return record.Topic != ledger.CheckpointTopic(s.Consumer.Base)
	})
	s.FailOver(standby)
}

func TestEventsThatTheLedgersMirrorLacksAreReadAgain(t *testing.T) {
	t.Parallel()
	for _, behind := range [][]int{{0, 1, 2}, {1}} {
		t.Run(fmt.Sprint("partitions ", behind), func(t *testing.T) {
			s := embedded(t)
			s.Broker.Publish(s.events("OTHER1", "OTHER2", "OTHER3", "OTHER4")...)
			s.Set("kafka.start", "latest")
			adapter := s.Run()
			s.publish(policies(40)...)
			s.AwaitIdle()
			early := s.Broker.EndOffsets(s.Consumer.LedgerTopic())
			// An event's time says nothing of when it was posted.
			s.publishAt(time.Now().Add(-time.Hour), append(policies(40), "NEW1", "NEW2", "NEW3")...)
			s.awaitMarks()
			adapter.Stop()
			ends := s.Broker.EndOffsets(s.Consumer.LedgerTopic())
			for _, partition := range behind {
				ends[partition] = early[partition]
			}
			s.failOverWithLedgerUpTo(ends)

			assert.Contains(t, s.recoverGroup(), "the ledger's mirror is behind")
			s.Run()
			s.requirePosted()

			s.FSCD.Restore(fscdtest.Mark{})
			// It exits with 1 for the events from before the takeover.
			assert.Contains(t, s.Call("repost", "--from", "2h", "--yes").Stdout, "83 posted, 0 failed again")
			s.requirePosted()
		})
	}
}

func TestAKeyWhoseUnrecordedEventsCannotBeReadAgainIsListed(t *testing.T) {
	s := embedded(t)
	adapter := s.Run()
	s.publish(policies(20)...)
	s.AwaitIdle()
	ends := s.Broker.EndOffsets(s.Consumer.LedgerTopic())
	s.stick()
	s.awaitMarks()
	adapter.Stop()
	s.failOverWithLedgerUpTo(ends)

	printed := s.recoverGroup()
	s.Run()

	assert.Regexp(t, `(?s)CANNOT BE RECOVERED.*lacks events of key "STUCK"`, printed)
	assert.Equal(t, 1, strings.Count(printed, "lacks events of key"))
	s.unstick()
}

func TestAWholeMirrorOfALedgerWithQuietPartitionsHasNothingReadAgain(t *testing.T) {
	s := embedded(t)
	adapter := s.Run()
	s.publish(policies(20)...)
	s.AwaitIdle()
	s.FSCD.Reject(fscdtest.Rejection{Match: fscdtest.Where("VTREF", "P2")})
	s.publish("P1", "P1", "P1", "P2")
	s.awaitMarks()
	adapter.Stop()
	s.failOverWithLedgerUpTo(s.Broker.EndOffsets(s.Consumer.LedgerTopic()))

	printed := s.recoverGroup()

	assert.Contains(t, printed, "up to 0 events")
	assert.NotContains(t, printed, "ledger's mirror")
}

func TestWhatWasPassedWithoutTheLedgerIsNotReadAgain(t *testing.T) {
	s := embedded(t)
	adapter := s.Run()
	s.publish(policies(20)...)
	s.AwaitIdle()
	adapter.Stop()
	s.Broker.Publish(s.events("SKIPPED1", "SKIPPED2", "SKIPPED3")...)
	moved := map[int32]sarama.OffsetAndMetadata{}
	for partition, end := range s.Broker.EndOffsets(s.source) {
		moved[int32(partition)] = sarama.OffsetAndMetadata{Offset: end, LeaderEpoch: -1}
	}
	_, err := s.admin(s.Broker).AlterConsumerGroupOffsets(s.Consumer.Group(), map[string]map[int32]sarama.OffsetAndMetadata{s.source: moved}, nil)
	require.NoError(t, err)
	adapter = s.Run()
	ends := s.Broker.EndOffsets(s.Consumer.LedgerTopic())
	s.publishAt(time.Now().Add(-time.Hour), policies(20)...)
	s.awaitMarks()
	adapter.Stop()
	s.failOverWithLedgerUpTo(ends)

	assert.Contains(t, s.recoverGroup(), "up to 20 events")
	s.Run()

	s.requirePosted()
}

func TestADiscardThatOnlyTheRetryTopicsMirrorKnowsStaysOut(t *testing.T) {
	s := embedded(t)
	adapter := s.Run()
	s.publish(policies(20)...)
	s.AwaitIdle()
	ends := map[string][]int64{}
	for _, topic := range []string{s.Consumer.LedgerTopic(), s.Consumer.HistoryTopic()} {
		ends[topic] = s.Broker.EndOffsets(topic)
	}
	lift := s.FSCD.Reject(fscdtest.Rejection{Match: fscdtest.Where("VTREF", "DROPPED")})
	s.publish(policies(20)...)
	s.Broker.Publish(s.events("DROPPED")...)
	s.publish(policies(20)...)
	s.AwaitIdle()
	lift()
	s.MustCall("dlq", "discard", "--key", "DROPPED", "--yes", "--reason", "booked by hand")
	s.awaitMarks()
	adapter.Stop()
	s.failOverUpTo(ends)

	assert.Regexp(t, `(?s)CANNOT BE RECOVERED.*key "DROPPED".*replayed or discarded`, s.recoverGroup())
	s.Run()

	s.requirePosted()
}
