package app

import (
	"context"
	"hash/maphash"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
)

// A batch is searched for in the ledger at once.
const (
	heldBatchEvents = 256
	heldBatchBytes  = 8 << 20
)

// HeldEvent is an event that is dead, retrying or waiting.
type HeldEvent struct {
	ID   journal.ID
	Key  string
	Time time.Time
	// Posting is what it has yet to post. A copy of another event has nothing.
	Posting fscd.Posting
	// Stored is its money as the adapter last found it, or nil if some of that is unknown.
	Stored *fscd.Totals
	// Err says why the posting is not known.
	Err error
}

// HeldRows visits every such event, one call at a time. Its posting is that of adapter.Adapter.Estimate.
func HeldRows(ctx context.Context, options Options, group *ops.Group, visit func(HeldEvent) error) error {
	a, err := newReader(ctx, options)
	if err != nil {
		return err
	}
	defer a.Close()
	batch := heldBatch{
		handler: a.handler, ledger: ledger.New(options.Config.Kafka, options.Config.Ledger), visit: visit,
		seed: maphash.MakeSeed(), counted: map[uint64]struct{}{},
	}
	defer batch.ledger.Close()
	err = group.Open(ctx, func(id journal.ID, entry *journal.Entry) error {
		batch.ids, batch.events = append(batch.ids, id), append(batch.events, stream.ParkedEvent(entry))
		batch.stored = append(batch.stored, entry.Status.Held)
		if batch.bytes += entry.Event.Size(); len(batch.events) < heldBatchEvents && batch.bytes < heldBatchBytes {
			return nil
		}
		return batch.flush(ctx)
	})
	if err != nil || len(batch.events) == 0 {
		return err
	}
	return batch.flush(ctx)
}

type heldBatch struct {
	handler *adapter.Adapter
	ledger  *ledger.Ledger
	visit   func(HeldEvent) error
	// counted has a hash of each digest whose items were given.
	counted map[uint64]struct{}
	seed    maphash.Seed

	ids    []journal.ID
	events []*stream.Event
	stored []*fscd.Totals
	bytes  int
}

func (b *heldBatch) flush(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	err := b.handler.Estimate(ctx, b.ledger, b.events, func(i int, unposted fscd.Posting, err error) {
		event, stored := b.events[i], b.stored[i]
		if stored != nil && stored.Unknown() > 0 {
			stored = nil
		}
		if len(unposted.Items)+len(unposted.Steps) > 0 {
			digest := maphash.String(b.seed, event.Report.Digest)
			if _, isCopy := b.counted[digest]; isCopy {
				unposted = fscd.Posting{}
			}
			b.counted[digest] = struct{}{}
		}
		if ctx.Err() == nil {
			if err := b.visit(HeldEvent{ID: b.ids[i], Key: string(event.KeyText()), Time: event.Time, Posting: unposted, Stored: stored, Err: err}); err != nil {
				stop(err)
			}
		}
	})
	b.ids, b.events, b.stored, b.bytes = nil, nil, nil, 0
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
