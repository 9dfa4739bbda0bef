package kafka_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

// described returns a visit that notes all of each record, in a form that shares no memory with it.
func described(into *[]string) func(*kafka.Record) error {
	return func(r *kafka.Record) error {
		*into = append(*into, fmt.Sprint(r.Topic, r.Partition, r.Offset, r.Time.UnixMilli(), r.Key == nil, string(r.Key), r.Value == nil, crc32.ChecksumIEEE(r.Value), r.Headers))
		return nil
	}
}

func TestASweepShowsWhatAScanDoes(t *testing.T) {
	t.Parallel()
	kafkatest.Both(t, func(t *testing.T, broker *kafkatest.Broker) {
		for i, codec := range codecs {
			cfg, topic := broker.Config(), kafkatest.Unique("sweep")
			broker.CreateTopic(topic, 1, map[string]string{"message.timestamp.type": []string{"CreateTime", "LogAppendTime"}[i%2]})
			cfg.Compression = codec
			client := connect(t, cfg, nil)
			// Values that do not shrink fill several pages, of which the broker cuts the last batch short.
			random := rand.NewChaCha8([32]byte{})
			for range 8 {
				records := []kafka.Record{{Topic: topic, Key: []byte("tombstone")}, {Topic: topic, Value: []byte{}}}
				for n := range 4 {
					value := make([]byte, 100_000)
					_, _ = random.Read(value)
					records = append(records, kafka.Record{
						Topic: topic, Value: value, Time: time.Now().Add(-time.Duration(n) * time.Minute), Headers: []kafka.Header{{Name: fmt.Sprint("h", n), Value: value[:n]}},
					})
				}
				require.NoError(t, kafka.Append(t.Context(), client, records...))
			}
			producer, err := kafka.OpenProducer(t.Context(), cfg, topic, nil)
			require.NoError(t, err)
			require.NoError(t, producer.Begin())
			require.NoError(t, producer.Send([]*sarama.ProducerMessage{kafka.ToMessage(&kafka.Record{Topic: topic, Key: []byte("aborted")})}))
			require.NoError(t, producer.Abort())
			producer.Close()

			for _, stretch := range []struct{ from, to, records int64 }{{0, 50, 49}, {3, 45, 42}, {7, 7, 0}} {
				var scanned, swept []string
				_, err := kafka.Reader{Uncommitted: true}.Scan(t.Context(), client, topic, 0, stretch.from, stretch.to, described(&scanned))
				require.NoError(t, err)
				places := map[*kafka.Record]bool{}
				require.NoError(t, kafka.Sweep(t.Context(), client, topic, 0, stretch.from, stretch.to, func(record *kafka.Record) error {
					places[record] = true
					return described(&swept)(record)
				}))
				require.Len(t, swept, int(stretch.records), codec)
				require.Equal(t, scanned, swept, codec)
				require.LessOrEqual(t, len(places), 1, "no record of %s was left to sarama", codec)
			}
		}
	})
}

func TestASweepLeavesADamagedBatchToSaramaAndSkipsNothing(t *testing.T) {
	t.Parallel()
	batchAt := func(offset int64) []byte {
		record := kmsg.Record{Value: []byte("sound")}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch := kmsg.RecordBatch{FirstOffset: offset, Magic: 2, NumRecords: 1, Records: record.AppendTo(nil)}
		batch.Length = int32(len(batch.AppendTo(nil)) - 12)
		encoded := batch.AppendTo(nil)
		binary.BigEndian.PutUint32(encoded[17:], crc32.Checksum(encoded[21:], crc32.MakeTable(crc32.Castagnoli)))
		return encoded
	}
	broker := kafkatest.Embedded(t)
	topic := broker.Topic(1)
	client := connect(t, broker.Config(), nil)
	require.NoError(t, client.RefreshMetadata(topic))
	// The sweep gets the damage twice, and sarama a sound batch.
	damaged := bytes.Replace(batchAt(1), []byte("sound"), []byte("wound"), 1)
	for _, page := range [][]byte{slices.Concat(batchAt(0), damaged, batchAt(2)), slices.Concat(damaged, batchAt(2)), slices.Concat(batchAt(1), batchAt(2))} {
		broker.Fake.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
			partitions := []kmsg.FetchResponseTopicPartition{{HighWatermark: 3, RecordBatches: page}}
			return &kmsg.FetchResponse{Version: request.GetVersion(), Topics: []kmsg.FetchResponseTopic{{Topic: topic, Partitions: partitions}}}, nil, true
		})
	}
	var values []string
	var places []*kafka.Record

	require.NoError(t, kafka.Sweep(t.Context(), client, topic, 0, 0, 3, func(record *kafka.Record) error {
		values, places = append(values, fmt.Sprint(record.Offset, " ", string(record.Value))), append(places, record)
		return nil
	}))

	require.Equal(t, []string{"0 sound", "1 sound", "2 sound"}, values)
	require.NotSame(t, places[0], places[1])
}
