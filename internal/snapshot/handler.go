package snapshot

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/adapter/wire"
	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/serde"
	"github.com/fscd-adapter/fscd-adapter/internal/snapshot/fold"
	"github.com/fscd-adapter/fscd-adapter/internal/snapshot/store"
)

// outlet is what the handler asks of Kafka.
type outlet interface {
	// wants reports whether the change comes after the point where events begin.
	wants(change *kafka.Record) bool
	// recorded returns the counts of writes that all instances have published.
	recorded(ctx context.Context) (store.Writes, error)
	// begin records a root's first change.
	begin(ctx context.Context, root string, first *kafka.Record) error
	// publish records the store's count of writes, and then sends one root's events.
	publish(ctx context.Context, reached mark, events []kafka.Record) error
}

// handler folds the changes topic.
type handler struct {
	registry *serde.Gated
	format   wire.Format
	store    *store.Store
	outlet   outlet
	settings config.Snapshots
	log      *zap.Logger
	metrics  *metrics
	// updateBytes is how much one root adds to a commit before the next begins.
	updateBytes int
	// oldest is each partition's first offset at the start. A parked change from before it may have a gap after it.
	oldest map[int32]int64
	// verified says that the store had all recorded writes after the partitions were last assigned.
	verified atomic.Bool
}

func newHandler(snapshots *store.Store, outlet outlet, settings config.Snapshots, log *zap.Logger, metrics *metrics) *handler {
	return &handler{store: snapshots, outlet: outlet, settings: settings, log: log, metrics: metrics, updateBytes: 4 << 20, oldest: map[int32]int64{}}
}

// Start implements stream.Handler.
func (h *handler) Start(jobs []*stream.Job) { decoding(h.registry, h.format, h.Handle).Start(jobs) }

// Handle stores a root's closed transactions, and only then publishes their events.
func (h *handler) Handle(ctx context.Context, events []*stream.Event) (int, error) {
	if err := fold.CheckRoot(events[0].Key); err != nil {
		return 0, failure.New(failure.Permanent, failure.Unreadable, err)
	}
	if !h.verified.Load() {
		if err := h.verify(ctx); err != nil {
			return 0, err
		}
		h.verified.Store(true)
	}
	p, err := h.fold(ctx, events, true)
	if err == nil {
		err = h.outlet.publish(ctx, mark{partition: events[0].Partition, writes: p.writes}, h.conclude(p))
	}
	if err != nil {
		return 0, err
	}
	return p.done, p.obstacle
}

// Release implements stream.Releaser. The next partitions may come from an instance whose writes the database has lost.
func (h *handler) Release() { h.verified.Store(false) }

// verify waits for as long as the store lacks a write that any instance has recorded.
func (h *handler) verify(ctx context.Context) error {
	writes, err := h.outlet.recorded(ctx)
	if err != nil {
		return err
	}
	h.store.Expect(writes)
	return h.store.Verify(ctx)
}

// fold stores as much of a root's changes as it can, and returns the last pass.
// Only a partition's owner has its writes counted.
func (h *handler) fold(ctx context.Context, events []*stream.Event, owner bool) (*pass, error) {
	root, changes := string(events[0].Key), readChanges(events)
	for {
		p, err := h.advance(ctx, root, changes, owner)
		if !errors.Is(err, store.ErrConflict) && (err != nil || !p.full) {
			return p, err
		}
	}
}

// advance commits as much as one pass over the changes gets done.
func (h *handler) advance(ctx context.Context, root string, changes []change, owner bool) (*pass, error) {
	head, err := h.store.Head(ctx, root)
	if err != nil {
		return nil, err
	}
	if owner && head.Newest == store.None {
		// The store may have no snapshot of the root only because it has lost an import or an erasure.
		err = h.verify(ctx)
	}
	if err == nil && !head.Known() {
		err = h.outlet.begin(ctx, root, &changes[0].event.Record)
	}
	if err != nil {
		return nil, err
	}
	history := store.History{Forgotten: store.None}
	if from, to := span(changes); from <= max(head.Newest, head.Refused) {
		if history, err = h.store.History(ctx, root, from, to); err != nil {
			return nil, err
		}
	}
	p := newPass(h, head, history, changes)
	defer p.update.Close()
	if err := p.run(ctx); err != nil {
		return nil, err
	}
	// A change that needs no write is counted too, since it was judged by what the database held.
	last := changes[len(changes)-1].event
	p.update.Source = store.Source{Counted: owner && (p.done > 0 || p.update.Trail != head.Trail), Partition: last.Partition, Offset: last.Offset}
	if p.writes, err = p.update.Commit(ctx); err != nil {
		return nil, err
	}
	h.metrics.stored(p.sizes)
	return p, nil
}

// conclude reports on the changes that are done, and returns the events to publish.
func (h *handler) conclude(p *pass) []kafka.Record {
	root, reached := p.head.Root, store.None
	var due []*change
	for i := range p.changes {
		c := &p.changes[i]
		wanted := c.announced() && h.outlet.wants(&c.event.Record)
		if i >= p.done {
			// A replace or a closing change that came late lies behind changes of later
			// transactions. Its event goes before theirs, and again when its own turn comes.
			if wanted && c.Transaction <= reached {
				due = append(due, c)
			}
			continue
		}
		if c.event.Report.Ignored = !wanted; wanted {
			due, reached = append(due, c), max(reached, c.Transaction)
		} else if c.fate == dropped {
			h.metrics.dropped.Inc()
			h.log.Warn("change dropped with its discarded or unreadable transaction",
				zap.String("root", root), zap.Int64("transaction", c.Transaction), zap.Int64("offset", c.event.Offset))
		}
	}
	slices.SortStableFunc(due, func(a, b *change) int { return cmp.Compare(a.Transaction, b.Transaction) })
	return announcements(root, due)
}
