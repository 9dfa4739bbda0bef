package kafka_test

import (
	"bytes"
	"strconv"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

func TestAPageIsBoundedWhateverItsCompressionAndSkipsNothing(t *testing.T) {
	t.Parallel()
	const recordBytes, pageBytes = 300_000, 1 << 20
	broker := kafkatest.Real(t)
	for _, codec := range codecs[1:] {
		t.Run(codec, func(t *testing.T) {
			cfg, topic := broker.Config(), broker.Topic(1)
			cfg.Compression = codec
			client := connect(t, cfg, nil)
			records := make([]kafka.Record, 70)
			for i := range records {
				records[i] = kafka.Record{Topic: topic, Key: []byte(strconv.Itoa(i)), Value: bytes.Repeat([]byte{byte(i)}, recordBytes)}
			}
			// One batch that is larger than a page, and then many that are so together.
			require.NoError(t, kafka.Append(t.Context(), client, records[:40]...))
			for _, record := range records[40:] {
				require.NoError(t, kafka.Append(t.Context(), client, record))
			}

			for next := int64(0); next < int64(len(records)); {
				page, err := kafka.Fetch(t.Context(), client, topic, 0, next)
				require.NoError(t, err)
				require.NotEmpty(t, page.Records)
				require.LessOrEqual(t, len(page.Records)*recordBytes, pageBytes+recordBytes)
				for _, record := range page.Records {
					require.Equal(t, next, record.Offset)
					require.Equal(t, records[next].Key, record.Key)
					require.True(t, bytes.Equal(records[next].Value, record.Value))
					next++
				}
				require.Equal(t, next, page.Next)
			}
		})
	}
}

func TestSaramasConsumerGetsEveryCommittedRecordOfBatchesThatAreCut(t *testing.T) {
	t.Parallel()
	// The embedded broker forgets the aborted transactions in a response that reaches MaxBytes.
	broker := kafkatest.Real(t)
	const partitions, each = 2, 30
	topic := broker.Topic(partitions)
	producer, err := kafka.OpenProducer(t.Context(), broker.Config(), topic, nil)
	require.NoError(t, err)
	defer producer.Close()
	for _, end := range []string{"abort", "commit"} {
		var messages []*sarama.ProducerMessage
		for i := range partitions * each {
			messages = append(messages, kafka.ToMessage(&kafka.Record{
				Topic: topic, Partition: int32(i % partitions), Key: []byte(end + strconv.Itoa(i/partitions)), Value: make([]byte, 1000),
			}))
		}
		require.NoError(t, producer.Begin())
		require.NoError(t, producer.Send(messages))
		require.NoError(t, map[string]func() error{"abort": producer.Abort, "commit": producer.Commit}[end]())
	}
	consumer, err := sarama.NewConsumerFromClient(connect(t, broker.Config(), func(settings *sarama.Config) {
		settings.Consumer.Fetch.MaxBytes = 3500
	}))
	require.NoError(t, err)
	var readers [partitions]sarama.PartitionConsumer
	for partition := range readers {
		readers[partition], err = consumer.ConsumePartition(topic, int32(partition), 0)
		require.NoError(t, err)
		defer readers[partition].Close()
	}

	for _, reader := range readers {
		for i := range each {
			require.Equal(t, "commit"+strconv.Itoa(i), string((<-reader.Messages()).Key))
		}
	}
}
