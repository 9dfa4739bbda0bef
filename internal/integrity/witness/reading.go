package witness

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

const transactionPoll = 20 * time.Millisecond

// reading is a witness's way through its topics in one round.
type reading struct {
	client sarama.Client
	// next moves towards ends.
	next, ends map[string][]int64
	record     func(*kafka.Record) error
	// vanished is told of offsets that the log no longer has.
	vanished func(topic string, partition int32, from, to int64) error
	// paused is called between pages, when next is exact.
	paused func() error
}

// run takes a page from each partition in turn, so that a backlog or an open transaction on one holds no other.
func (r *reading) run(ctx context.Context) error {
	for topic, ends := range r.ends {
		// A new partition is read from its start.
		next := make([]int64, len(ends))
		copy(next, r.next[topic])
		r.next[topic] = next
	}
	for {
		moved, left := false, false
		for topic, ends := range r.ends {
			for partition, end := range ends {
				next := &r.next[topic][partition]
				if before := *next; before != end {
					if err := r.page(ctx, topic, int32(partition), next, end); err != nil {
						return err
					}
					moved, left = moved || *next != before, left || *next != end
				}
			}
		}
		if !left {
			return nil
		}
		err := r.paused()
		if err == nil && !moved {
			err = kafka.Sleep(ctx, transactionPoll)
		}
		if err != nil {
			return err
		}
	}
}

func (r *reading) page(ctx context.Context, topic string, partition int32, next *int64, end int64) error {
	page, err := kafka.Fetch(ctx, r.client, topic, partition, *next)
	if errors.Is(err, sarama.ErrOffsetOutOfRange) {
		return r.resume(ctx, topic, partition, next, end)
	} else if err != nil {
		return err
	}
	if *next > end {
		// A new leader's end lags for a moment. The offset is valid, so nothing was cut.
		return errors.New("the end of " + topic + " went back; its leader is moving")
	}
	beyond := slices.IndexFunc(page.Records, func(record kafka.Record) bool { return record.Offset >= end })
	if beyond >= 0 {
		page.Records = page.Records[:beyond]
	}
	for i := range page.Records {
		if err := r.record(&page.Records[i]); err != nil {
			return err
		}
	}
	*next = min(page.Next, end)
	return nil
}

// resume goes on at the oldest record, after retention overtook the witness or the log was cut or made anew.
func (r *reading) resume(ctx context.Context, topic string, partition int32, next *int64, end int64) error {
	oldest, err := kafka.Offset(ctx, r.client, topic, partition, sarama.OffsetOldest)
	if err != nil {
		return err
	}
	from := *next
	*next = min(oldest, end)
	if from < *next {
		return r.vanished(topic, partition, from, *next)
	}
	return nil
}
