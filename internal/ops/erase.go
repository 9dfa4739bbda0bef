package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/approval"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/postings"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

// Reading is one consumer's reading of one source topic, which has a retry and a dead-letter topic.
type Reading struct {
	journal.Consumer

	Topic string
	// Parked counts the open events of the key that was asked for.
	Parked int
}

// Readings returns all that the group has.
func (g *Group) Readings(ctx context.Context, key string) (readings []Reading, err error) {
	err = g.with(ctx, needJournals|needAll, func() error {
		for _, of := range slices.SortedFunc(maps.Keys(g.views), route.compare) {
			reading := Reading{Consumer: g.consumer(of.Consumer), Topic: of.Topic}
			for range g.matching(Filter{State: AnyState, Consumer: consumerName(of.Consumer), Topic: of.Topic, Key: key}) {
				reading.Parked++
			}
			readings = append(readings, reading)
		}
		return nil
	})
	return readings, err
}

// CheckSettled returns a Refusal while the adapter may still send an event of a key. Ended
// tells of a source record that is not yet committed whether it has ended all the same.
func (g *Group) CheckSettled(ctx context.Context, key string, ended func(*kafka.Record) bool) error {
	// The source comes first: an event is parked before its offset is committed.
	var unread []journal.ID
	err := g.with(ctx, needJournals, func() error {
		broken, err := g.broken()
		if err != nil {
			return err
		}
		ledgerPartitions, err := g.partitions(ledger.Topic(g.cfg.Group))
		if err != nil {
			return err
		}
		if ledgerPartitions > 0 && len(g.views) == 0 {
			broken = append(broken, "the group has a ledger, and its state names no topic")
		}
		if len(broken) > 0 {
			// After an erasure, `recover` would take the key's open events for finished.
			return refuse("%s. So it is not known whether key %q has open events, and nothing was erased. Run `recover` first", broken[0], key)
		}
		unread, err = g.unreadOfKey(ctx, key, ended)
		return err
	})
	if err != nil {
		return err
	}
	return g.with(ctx, needJournals|needAll, func() error {
		parked := slices.Collect(g.matching(Filter{State: AnyState, Consumer: Adapter, Key: key}))
		policy, err := g.gate.Policy(g.groupState)
		if err != nil {
			return err
		}
		asked := policy != nil && slices.ContainsFunc(policy.Waiting(g.groupState, time.Now()), func(p *approval.Proposal) bool { return p.Verb == journal.Repost })
		switch {
		case len(parked) > 0:
			return refuse("key %q has %s, the first %s (%s). Its rows may still be needed, so nothing was erased. "+
				"`dlq list --state all --key` shows them: let them finish, or replay or discard them", key, output.Count(len(parked), "open event"), parked[0].id(), parked[0].state)
		case len(unread) > 0:
			return refuse("key %q has %s that the adapter has not finished, the first %s, so nothing was erased. "+
				"Run this again once `status` shows that it has caught up", key, output.Count(len(unread), "open event"), unread[0])
		case asked || len(g.pending(HistoryFilter{Verb: journal.Repost})) > 0:
			return refuse("a repost is queued or waits for approval, and may open events of key %q, so nothing was erased. Run this again once it has ended", key)
		}
		return nil
	})
}

func (g *Group) unreadOfKey(ctx context.Context, key string, ended func(*kafka.Record) bool) (ids []journal.ID, err error) {
	for _, of := range slices.SortedFunc(maps.Keys(g.views), route.compare) {
		if _, subscribed, _ := g.subscription(of); !subscribed || of.Consumer != "" {
			continue
		}
		extents, err := g.unread(ctx, of)
		if err != nil {
			return nil, err
		}
		for partition, span := range extents {
			_, err := kafka.Scan(ctx, g.client, of.Topic, int32(partition), max(span.next, span.oldest), span.end, func(record *kafka.Record) error {
				has, err := g.decoder.HasKey(ctx, record.Key, key)
				if has && record.Value != nil && !ended(record) {
					ids = append(ids, journal.ID{Topic: of.Topic, Partition: record.Partition, Position: journal.Position(record.Offset)})
				}
				return err
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return ids, nil
}

// AuthorizeErasure returns the order under which a key is erased. Under four eyes that needs an approval, since it gives up
// whatever SAP has lost of the key, or loses later. To repeat an erasure needs none, unless the key's entries have a newer one.
func (g *Group) AuthorizeErasure(ctx context.Context, key string, entries []*ledger.Entry, order journal.Order) (journal.Order, error) {
	needed := false
	err := g.with(ctx, needHistory, func() error {
		policy, err := g.gate.Policy(g.groupState)
		if policy == nil {
			return err
		}
		erasures, err := g.erasures(ctx)
		last, repeats := erasures[key]
		needed = !repeats || slices.ContainsFunc(entries, func(entry *ledger.Entry) bool { return !entry.IsErased() && entry.At.After(last) })
		return err
	})
	if err != nil || !needed {
		return order, err
	}
	money, err := postings.OfKey(ctx, g.ledger(), key)
	if err != nil {
		return order, err
	}
	return g.authorize(ctx, journal.Erase, order, []string{
		fmt.Sprintf("erase the personal data of %q", key),
		fmt.Sprintf("Its events can never be sent again, also if SAP loses them. The ledger has %s posted for them.", money.InWords()),
	})
}

// RecordErasure puts an erasure's start or its end in the history. Its order must have its Stamp.
func (g *Group) RecordErasure(ctx context.Context, action journal.Action) error {
	return g.with(ctx, stateOnly, func() error {
		if err := g.ensureShared(ctx); err != nil {
			return err
		}
		action.Verb, action.Ended = journal.Erase, time.Now().UTC()
		if err := kafka.Append(ctx, g.client, action.Record(g.consumer(""))); err != nil {
			return fmt.Errorf("put the erasure in the history: %w", err)
		}
		return nil
	})
}

func (g *Group) erasures(ctx context.Context) (journal.Erasures, error) {
	erasures := journal.Erasures{}
	return erasures, g.readActions(ctx, slices.Collect(g.history.matching(HistoryFilter{Verb: journal.Erase})), erasures.Add)
}

// checkErasures refuses a repost whose plan may name events that have been erased since.
func (g *Group) checkErasures(ctx context.Context, plan *Plan) error {
	now, err := g.erasures(ctx)
	if err == nil && !maps.EqualFunc(now, plan.erasures, time.Time.Equal) {
		return refuse("a key has been erased since the repost was planned, so nothing was sent; run it again")
	}
	return err
}

// listErased adds a gap for each key whose events a repost would send if they were not erased.
func (p *Plan) listErased() {
	const named = 10
	for _, key := range slices.Sorted(maps.Keys(p.erased)) {
		events := p.erased[key]
		list := strings.Join(events[:min(len(events), named)], ", ")
		if len(events) > named {
			list += ", …"
		}
		p.gap("%s of the erased key %q (%s); `postings list --key` has the accounting fields, to book by hand what SAP lacks",
			output.Count(len(events), "event"), key, list)
	}
}
