package ledger

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A partition's reader is at most aheadBatches ahead of the others, each of about batchRows rows.
const batchRows, aheadBatches = 512, 8

// inOrder reads the partitions at once, and always shows visit the earliest of their next attempts.
func inOrder(ctx context.Context, partitions []int32, visit func(Attempt) error, read func(context.Context, int32, func(Attempt) error) error) error {
	workers, ctx := errgroup.WithContext(ctx)
	var queues []*queue
	for _, partition := range partitions {
		q := &queue{batches: make(chan []Attempt, aheadBatches)}
		queues = append(queues, q)
		workers.Go(func() error {
			return q.fill(ctx, func(add func(Attempt) error) error { return read(ctx, partition, add) })
		})
	}
	workers.Go(func() error {
		for {
			queues = slices.DeleteFunc(queues, func(q *queue) bool { return !q.await(ctx) })
			if len(queues) == 0 || ctx.Err() != nil {
				return ctx.Err()
			}
			earliest := slices.MinFunc(queues, func(a, b *queue) int { return a.turn().Compare(b.turn()) })
			if err := visit(earliest.next[0]); err != nil {
				return err
			}
			earliest.next = earliest.next[1:]
		}
	})
	return workers.Wait()
}

// queue hands one partition's attempts over in batches.
type queue struct {
	// batches is closed only after the last, so that a failure cannot pass for the end.
	batches chan []Attempt
	next    []Attempt
}

func (q *queue) fill(ctx context.Context, read func(add func(Attempt) error) error) error {
	var batch []Attempt
	rows := 0
	flush := func() error {
		select {
		case q.batches <- batch:
			batch, rows = nil, 0
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	err := read(func(attempt Attempt) error {
		if batch, rows = append(batch, attempt), rows+len(attempt.Items)+len(attempt.Steps); rows < batchRows {
			return nil
		}
		return flush()
	})
	if err == nil && len(batch) > 0 {
		err = flush()
	}
	if err == nil {
		close(q.batches)
	}
	return err
}

// await reports whether there is a next attempt.
func (q *queue) await(ctx context.Context) bool {
	if len(q.next) == 0 {
		select {
		case q.next = <-q.batches:
		case <-ctx.Done():
		}
	}
	return len(q.next) > 0
}

// turn is the time of the next attempt, or zero for an erased one: those come in no order.
func (q *queue) turn() time.Time {
	if q.next[0].IsErased() {
		return time.Time{}
	}
	return q.next[0].Time()
}
