package journal

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// Mark is a place in a source partition that can be found again in a copy of
// it, where the offsets differ. The zero Mark is the partition's very beginning.
type Mark struct {
	// Offset is that of the last record before the place, if the Print has a Digest.
	Offset int64 `json:"offset"`
	Print
}

// Print is what a mirror keeps of a record.
type Print struct {
	Millis int64 `json:"millis"`
	// Digest is of key and value. A Mark has none if no record was left before its place.
	Digest string `json:"digest,omitempty"`
}

// PrintOf returns a record's print.
func PrintOf(record *kafka.Record) Print {
	hash := sha256.New()
	hash.Write(appendBytes(nil, record.Key))
	hash.Write(record.Value)
	return Print{Millis: record.Time.UnixMilli(), Digest: hex.EncodeToString(hash.Sum(nil)[:12])}
}

// MarkAt returns the mark of an offset that lies within a partition or before its oldest record.
func MarkAt(ctx context.Context, client sarama.Client, topic string, partition int32, offset int64) (Mark, error) {
	oldest, err := kafka.Offset(ctx, client, topic, partition, sarama.OffsetOldest)
	if err != nil {
		return Mark{}, err
	}
	// Transaction markers and aborted records may lie between.
	for to, step := offset, int64(2); to > oldest; to, step = to-step, 8*step {
		var last *kafka.Record
		_, err := kafka.Few.Scan(ctx, client, topic, partition, max(to-step, oldest), to, func(record *kafka.Record) error {
			last = record
			return nil
		})
		if err != nil {
			return Mark{}, err
		}
		if last != nil {
			return Mark{Offset: last.Offset, Print: PrintOf(last)}, nil
		}
	}
	next := time.Now()
	first, err := RecordFrom(ctx, client, topic, partition, oldest)
	if first != nil {
		next = first.Time
	}
	return Mark{Print: Print{Millis: next.UnixMilli() - 1}}, err
}

// Holds reports whether a partition still has the marked record at its offset,
// or has dropped it only through retention. If not, it has lost records or is another log.
func (m Mark) Holds(ctx context.Context, client sarama.Client, topic string, partition int32) (bool, error) {
	if m.Digest == "" {
		return true, nil
	}
	record, err := RecordFrom(ctx, client, topic, partition, m.Offset)
	if errors.Is(err, sarama.ErrOffsetOutOfRange) {
		oldest, err := kafka.Offset(ctx, client, topic, partition, sarama.OffsetOldest)
		return m.Offset < oldest, err
	}
	if record == nil && err == nil {
		// A new leader may not have learnt yet that the record is committed.
		end, err := kafka.Offset(ctx, client, topic, partition, sarama.OffsetNewest)
		return m.Offset < end, err
	}
	return err == nil && record.Offset == m.Offset && PrintOf(record) == m.Print, err
}

var errFound = errors.New("found")

// RecordFrom returns the first committed record at or after offset, or nil.
func RecordFrom(ctx context.Context, client sarama.Client, topic string, partition int32, offset int64) (*kafka.Record, error) {
	var first *kafka.Record
	_, err := kafka.Few.Scan(ctx, client, topic, partition, offset, kafka.ToStable, func(record *kafka.Record) error {
		first = record
		return errFound
	})
	if first != nil {
		return first, nil
	}
	return nil, err
}
