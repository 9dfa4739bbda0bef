package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"
)

// Append writes records to the first one's partition, all or none, and waits
// for all in-sync replicas. It is for records that may be written twice, and
// needs no producer: an idempotent one would take a producer id from the
// brokers for every call.
func Append(ctx context.Context, client sarama.Client, records ...Record) error {
	const produceVersion = 7
	now := time.Now().Truncate(time.Millisecond)
	batch := &sarama.RecordBatch{
		Version: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, FirstTimestamp: now, MaxTimestamp: now,
		LastOffsetDelta: int32(len(records) - 1), Records: make([]*sarama.Record, len(records)),
	}
	for i, record := range records {
		batch.Records[i] = &sarama.Record{OffsetDelta: int64(i), Key: record.Key, Value: record.Value}
		for _, header := range record.Headers {
			batch.Records[i].Headers = append(batch.Records[i].Headers, &sarama.RecordHeader{Key: []byte(header.Name), Value: header.Value})
		}
	}
	record := records[0]
	err := withLeader(ctx, client, record.Topic, func() error {
		leader, err := client.Leader(record.Topic, record.Partition)
		if err != nil {
			return err
		}
		request := &sarama.ProduceRequest{Version: produceVersion, RequiredAcks: sarama.WaitForAll, Timeout: int32(leaderPatience.Milliseconds())}
		request.AddBatch(record.Topic, record.Partition, batch)
		response, err := leader.Produce(request)
		if err != nil {
			_ = leader.Close() // sarama reconnects only a closed broker
			return err
		}
		switch block := response.GetBlock(record.Topic, record.Partition); {
		case block == nil:
			return sarama.ErrIncompleteResponse
		case !errors.Is(block.Err, sarama.ErrNoError):
			return block.Err
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("write to %s: %w", record.Topic, err)
	}
	return nil
}
