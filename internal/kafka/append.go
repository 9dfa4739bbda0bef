package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"
)

// Append writes records to the first one's partition, all or none, and waits
// for all in-sync replicas. A record without a Time gets the present one.
// After a lost reply the records may be written twice.
//
// Sarama's producer cannot serve here: it divides records among batches as it
// likes, so a failure could leave some of them written.
func Append(ctx context.Context, client sarama.Client, records ...Record) error {
	_, err := AppendAt(ctx, client, records...)
	return err
}

// AppendAt is Append, and returns the first record's offset.
func AppendAt(ctx context.Context, client sarama.Client, records ...Record) (int64, error) {
	const produceVersion = 7
	batch := newBatch(client.Config(), records)
	record := records[0]
	written, err := withLeader(ctx, client, record.Topic, func() (*sarama.ProduceResponseBlock, error) {
		leader, err := client.Leader(record.Topic, record.Partition)
		if err != nil {
			return nil, err
		}
		request := &sarama.ProduceRequest{
			Version: produceVersion, RequiredAcks: sarama.WaitForAll, Timeout: int32(client.Config().Producer.Timeout.Milliseconds()),
		}
		request.AddBatch(record.Topic, record.Partition, batch)
		response, err := leader.Produce(request)
		if err != nil {
			_ = leader.Close() // sarama reconnects only a closed broker
			return nil, err
		}
		switch block := response.GetBlock(record.Topic, record.Partition); {
		case block == nil:
			return nil, sarama.ErrIncompleteResponse
		case errors.Is(block.Err, sarama.ErrUnsupportedCompressionType), errors.Is(block.Err, sarama.ErrUnsupportedForMessageFormat):
			return nil, &FixError{Problem: fmt.Sprintf("the brokers refuse records compressed with %s: set kafka.compression to a codec that they take (%v)", batch.Codec, block.Err)}
		case !errors.Is(block.Err, sarama.ErrNoError):
			return nil, block.Err
		default:
			return block, nil
		}
	})
	if err != nil {
		return 0, fmt.Errorf("write to %s: %w", record.Topic, err)
	}
	return written.Offset, nil
}

func newBatch(settings *sarama.Config, records []Record) *sarama.RecordBatch {
	batch := &sarama.RecordBatch{
		Version: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		Codec: settings.Producer.Compression, CompressionLevel: settings.Producer.CompressionLevel,
		LastOffsetDelta: int32(len(records) - 1), Records: make([]*sarama.Record, len(records)),
	}
	now := time.Now()
	for i, record := range records {
		at := record.Time
		if at.IsZero() {
			at = now
		}
		at = at.Truncate(time.Millisecond)
		if i == 0 {
			batch.FirstTimestamp = at
		}
		if at.After(batch.MaxTimestamp) {
			batch.MaxTimestamp = at
		}
		batch.Records[i] = &sarama.Record{OffsetDelta: int64(i), TimestampDelta: at.Sub(batch.FirstTimestamp), Key: record.Key, Value: record.Value}
		for _, header := range record.Headers {
			batch.Records[i].Headers = append(batch.Records[i].Headers, &sarama.RecordHeader{Key: []byte(header.Name), Value: header.Value})
		}
	}
	return batch
}
