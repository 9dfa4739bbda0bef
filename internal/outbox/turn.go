package outbox

import (
	"context"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

const (
	maxBatchRows = 5000
	tidyEvery    = time.Second
)

// turn is one relay's time as the publisher.
type turn struct {
	cfg       config.Outbox
	metrics   *metrics
	session   *Session
	publisher *publisher
	holds     holds
	// batchRows follows what fits batchBytes, because the server sends every row that is asked for.
	batchRows int
	nextTidy  time.Time
}

func newTurn(options Options, metrics *metrics, session *Session, publisher *publisher) *turn {
	return &turn{
		cfg: options.Outbox, metrics: metrics, session: session, publisher: publisher,
		holds: holds{log: options.Log, rows: map[string]*hold{}, topics: map[string]bool{}}, batchRows: 64,
	}
}

func (t *turn) run(ctx context.Context) error {
	// A shutdown between Kafka's commit and the mark would publish the batch twice.
	lasting := context.WithoutCancel(ctx)
	for ctx.Err() == nil {
		t.publisher.alive()
		var rest time.Duration
		// Rows are read under the lock too. A recovery could otherwise publish one with
		// its successors meanwhile, and the key would end on the relay's copy of the old row.
		err := t.session.publishing(lasting, func() (err error) {
			if rest, err = t.publishPending(lasting); err != nil {
				return err
			}
			return t.retryHeld(lasting)
		})
		if err != nil {
			return err
		}
		if err := t.tidy(ctx); err != nil {
			return err
		}
		if rest > 0 {
			_ = kafka.Sleep(ctx, rest)
		}
	}
	return ctx.Err()
}

// publishPending publishes the next batch, or returns how long to rest if there is none.
func (t *turn) publishPending(ctx context.Context) (rest time.Duration, err error) {
	began := time.Now()
	rows, err := t.session.pending(ctx, t.batchRows, t.holds.list())
	if err != nil {
		return 0, err
	}
	if len(rows) == 0 {
		// Searching past many held rows is slow, and must not keep the database busy.
		return max(t.cfg.Poll, time.Since(began)), nil
	}
	t.fitBatch(rows)
	_, err = t.publish(ctx, rows)
	return 0, err
}

func (t *turn) fitBatch(rows []Row) {
	size := 0
	for _, row := range rows {
		size += row.size()
	}
	if size >= batchBytes {
		t.batchRows = len(rows)
	} else if len(rows) == t.batchRows {
		t.batchRows = min(4*t.batchRows, maxBatchRows)
	}
}

// publish returns the ids of the rows that are held now.
func (t *turn) publish(ctx context.Context, rows []Row) (held []string, err error) {
	if len(rows) == 0 {
		return nil, nil
	}
	sent, refused, err := t.publisher.publish(ctx, rows)
	if err != nil {
		return nil, err
	}
	t.metrics.published.Add(float64(len(sent)))
	for _, row := range refused {
		t.holds.add(row, time.Now())
		held = append(held, row.ID)
	}
	t.metrics.heldKeys.Set(float64(len(t.holds.rows)))
	return held, t.session.markPublished(ctx, sent)
}

// retryHeld releases the keys whose first row is now published, or gone.
func (t *turn) retryHeld(ctx context.Context) error {
	due := t.holds.due(time.Now())
	if len(due) == 0 {
		return nil
	}
	var held []string
	err := t.session.inBatches(ctx, due, `{published_at} IS NULL`, func(rows []Row) error {
		// A row that was given another key or topic may not be the first there, so it queues again.
		rows = slices.DeleteFunc(rows, func(row Row) bool {
			was := t.holds.rows[row.ID]
			return string(row.Key) != string(was.key) || row.Topic != was.topic
		})
		again, err := t.publish(ctx, rows)
		held = append(held, again...)
		return err
	})
	if err != nil {
		return err
	}
	for _, id := range due {
		if !slices.Contains(held, id) {
			t.holds.release(id)
		}
	}
	t.metrics.heldKeys.Set(float64(len(t.holds.rows)))
	return nil
}

// tidy deletes one batch of expired rows, so that publishing never waits long for it.
func (t *turn) tidy(ctx context.Context) error {
	if time.Now().Before(t.nextTidy) {
		return nil
	}
	// An idle relay would not notice otherwise that Kafka has gone.
	if err := t.publisher.producer.Ping(); err != nil {
		return err
	}
	deleted, err := t.session.expire(ctx, t.cfg.Retention, maxBatchRows)
	if err != nil {
		return err
	}
	if deleted < maxBatchRows {
		t.nextTidy = time.Now().Add(tidyEvery)
	}
	age, err := t.session.oldestAge(ctx)
	t.metrics.oldestAge.Set(age.Seconds())
	return err
}
