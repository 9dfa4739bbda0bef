package recovery

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/check"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/witness"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// topicLog is the offsets that a source topic has now, by partition.
type topicLog struct{ starts, ends []int64 }

func (l *topicLog) refresh(ctx context.Context, client sarama.Client, topic string) (err error) {
	if l.ends, err = witness.Offsets(ctx, client, topic, sarama.OffsetNewest); err != nil {
		return err
	}
	if l.starts, err = witness.Offsets(ctx, client, topic, sarama.OffsetOldest); err == nil && len(l.starts) < len(l.ends) {
		err = errors.New("topic " + topic + " was deleted")
	}
	return err
}

func (l *topicLog) has(at lake.Position) bool {
	return int(at.Partition) < len(l.ends) && at.Offset >= l.starts[at.Partition] && at.Offset < l.ends[at.Partition]
}

// ahead reports whether the adapter has yet to come to a record.
func (r *round) ahead(topic string, at lake.Position) bool {
	return r.logs[topic].has(at) && !r.result.Passed(topic, at)
}

// fetch reads the gaps' records from the source topics. One that is missing is gone from Kafka.
func (r *round) fetch(ctx context.Context, gaps []*check.Open) (map[*check.Open]kafka.Record, error) {
	gaps = slices.DeleteFunc(slices.Clone(gaps), func(gap *check.Open) bool { return !gap.InKafka || !r.logs[gap.Topic].has(gap.Position) })
	slices.SortFunc(gaps, byRecord)
	records := make(map[*check.Open]kafka.Record, len(gaps))
	var page kafka.Page
	for i, gap := range gaps {
		if i == 0 || gap.Topic != gaps[i-1].Topic || gap.Partition != gaps[i-1].Partition || gap.Offset >= page.Next {
			var err error
			if page, err = kafka.Fetch(ctx, r.Client, gap.Topic, gap.Partition, gap.Offset); err != nil {
				return nil, err
			}
		}
		at, found := slices.BinarySearchFunc(page.Records, gap.Offset, func(record kafka.Record, offset int64) int {
			return cmp.Compare(record.Offset, offset)
		})
		if !found {
			continue
		}
		// After a log was cut, another record may have the offset. A gap of the first release has no digest.
		if seen := r.Identifier.Sight(&page.Records[at]).Event; gap.Event == seen || gap.Event == seen.Name() {
			records[gap] = detach(page.Records[at])
		}
	}
	return records, nil
}

// detach copies a record, so that it does not keep its whole page in memory.
func detach(record kafka.Record) kafka.Record {
	record.Key, record.Value, record.Headers = slices.Clone(record.Key), slices.Clone(record.Value), slices.Clone(record.Headers)
	for i := range record.Headers {
		record.Headers[i].Value = slices.Clone(record.Headers[i].Value)
	}
	return record
}

func byRecord(a, b *check.Open) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
}
