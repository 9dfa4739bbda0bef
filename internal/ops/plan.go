package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// Repost says what SAP has lost.
type Repost struct {
	// From is the time that SAP was restored to.
	From time.Time
	// Key, if not empty, limits the repost to one policy or claim.
	Key string
	// Topics are those whose events are postings. Only the adapter's own reading of them is repeated.
	Topics []string
}

// Plan is what a repost will send again.
type Plan struct {
	Partitions []PlannedPartition `json:"partitions"`
	// Events counts all that go again. FromSource of them are not in the ledger, and are read and mapped afresh.
	Events     int `json:"events"`
	FromSource int `json:"fromSource"`
	// Gaps say in words what SAP may have lost and the repost cannot send.
	Gaps []string `json:"gaps"`
	// Markers counts single offsets that neither the ledger nor the source topic has. Each transaction of a producer leaves one.
	Markers int `json:"markers"`
	// LeftOut are the adapter's other topics.
	LeftOut []string `json:"leftOut"`

	repost Repost
	ledger ledger.Extent
	// erasures are those that the plan knows of. erased names, by key, the events that they keep from being sent.
	erasures journal.Erasures
	erased   map[string][]string
}

// PlannedPartition is one partition's share of a Plan.
type PlannedPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Events go again, Corrected of them with an operator's payload.
	Events    int `json:"events"`
	Corrected int `json:"corrected"`
	// Discarded stay out. So do Parked, which have yet to be posted and keep their place.
	Discarded int `json:"discarded"`
	Parked    int `json:"parked"`

	plan   *journal.Plan
	share  *ledger.Share
	extent extent
	parked []journal.Position
	// erased are the offsets of erased keys' events that only the source topic has.
	erased []int64
}

func (p *PlannedPartition) id() journal.ID { return journal.ID{Topic: p.Topic, Partition: p.Partition} }

// PlanRepost changes nothing. It counts with the selection that the owners will use.
func (g *Group) PlanRepost(ctx context.Context, repost Repost) (*Plan, error) {
	if repost.From.IsZero() || repost.From.After(time.Now()) {
		return nil, refuse("a repost needs the time that SAP was restored to, and %s is not in the past", repost.From.UTC().Format(time.RFC3339))
	}
	plan := &Plan{repost: repost, Partitions: []PlannedPartition{}, Gaps: []string{}, LeftOut: []string{}, erased: map[string][]string{}}
	err := g.with(ctx, needJournals|needHistory|needAll, func() (err error) {
		if plan.ledger, err = g.ledger().Extent(ctx); err != nil {
			return err
		}
		if plan.erasures, err = g.erasures(ctx); err != nil {
			return err
		}
		for _, step := range []func(context.Context, *Plan) error{g.planPartitions, g.planHistory, g.countRecorded, g.countUnrecorded, g.findRemoved} {
			if err := step(ctx, plan); err != nil {
				return err
			}
		}
		g.findImported(plan)
		plan.listErased()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return plan, nil
}

func (g *Group) ledger() ledger.Reader { return ledger.Reader{Client: g.client, Group: g.cfg.Group} }

func (g *Group) planPartitions(ctx context.Context, plan *Plan) error {
	routes, err := g.routes()
	if err != nil {
		return err
	}
	for _, of := range routes {
		subscription, subscribed, _ := g.subscription(of)
		if !subscribed || of.Consumer != "" {
			continue
		}
		if !slices.Contains(plan.repost.Topics, of.Topic) {
			plan.LeftOut = append(plan.LeftOut, of.Topic)
			continue
		}
		extents, err := g.unread(ctx, of)
		if err != nil {
			return err
		}
		if len(extents) == 0 {
			return refuse("the topic %s no longer exists, so no adapter can run; create it, run `recover`, and then repost", of.Topic)
		}
		for partition, span := range extents[:min(len(extents), len(g.views[of]))] {
			part := PlannedPartition{Topic: of.Topic, Partition: int32(partition), extent: span, plan: &journal.Plan{Since: plan.repost.From}}
			if plan.repost.Key != "" {
				part.plan.Key = []byte(plan.repost.Key)
			}
			part.share = &ledger.Share{Scope: journal.Scope{
				Topic: of.Topic, Partition: part.Partition, Partitions: int32(len(extents)),
				Plan: part.plan, Replaced: subscription.Replaced, Holder: g.views[of][partition].Holder, FirstImported: g.views[of][partition].FirstImported(),
			}}
			if err := g.planOffsets(ctx, plan, &part, &subscription); err != nil {
				return err
			}
			plan.Partitions = append(plan.Partitions, part)
		}
	}
	if len(plan.Partitions) == 0 {
		return refuse("group %s has never read any of the topics with postings, %q, so there is nothing to send again", g.cfg.Group, plan.repost.Topics)
	}
	return nil
}

// planOffsets finds where the events begin that may have been posted since From without the ledger.
func (g *Group) planOffsets(ctx context.Context, plan *Plan, part *PlannedPartition, subscription *groupstate.Subscription) error {
	// An event a little older than From may have been posted after it, too soon to count as delayed.
	from, err := kafka.OffsetAt(ctx, g.client, part.Topic, part.Partition, plan.repost.From.Add(-journal.DelayThreshold))
	if err != nil {
		return err
	}
	span := &part.extent
	if from < span.start {
		plan.gap("%s: offsets %d to %d are from before this adapter took over, so it does not send them", partitionName(part.Topic, part.Partition), from, span.start-1)
	}
	// What was finished in an earlier log has its entries under other offsets.
	if int(part.Partition) < len(subscription.Resumed) && (subscription.Recorded || plan.recordedThen() || subscription.Replaced.Before(plan.repost.From)) {
		span.start = max(span.start, subscription.Resumed[part.Partition])
	} else if subscription.Replaced.After(plan.repost.From) && part.Partition == 0 {
		plan.gap("%s was replaced since the given time, which the ledger does not reach back to, so events that only the earlier topic had are missing", part.Topic)
	}
	// The backlog may be posted before the repost, whose earlier events would then set its objects back.
	part.plan.From = max(min(from, span.next), span.start)
	return nil
}

// recordedThen reports whether the ledger reaches back to the time in question.
func (p *Plan) recordedThen() bool {
	return !p.ledger.Began.IsZero() && p.ledger.Began.Before(p.repost.From) && p.ledger.Expired.Before(p.repost.From)
}

// countRecorded counts what the ledger has.
func (g *Group) countRecorded(ctx context.Context, plan *Plan) error {
	if plan.ledger.Expired.After(plan.repost.From) {
		plan.gap("the ledger has nothing from before %s, so older events that were retried or replayed between the given time and then are not known",
			plan.ledger.Expired.UTC().Format(time.RFC3339))
	}
	var shares []*ledger.Share
	for i := range plan.Partitions {
		shares = append(shares, plan.Partitions[i].share)
	}
	if err := g.ledger().Select(ctx, plan.repost.From, shares); err != nil {
		return err
	}
	corrected := map[journal.ID]bool{}
	for line := range g.history.matching(HistoryFilter{Verb: journal.Replay}) {
		if line.corrected && line.outcome.TookEffect() && time.UnixMilli(line.millis).After(g.replaced(line.id)) {
			corrected[line.id] = true
		}
	}
	for i := range plan.Partitions {
		part := &plan.Partitions[i]
		part.Events, part.Discarded = len(part.share.Events), part.share.Discarded
		plan.Events += part.Events
		id := part.id()
		for _, event := range part.share.Events {
			if id.Position = event.Position; corrected[id] {
				part.Corrected++
			}
		}
		for _, event := range part.share.Erased {
			id.Position = journal.Position(event.Offset)
			plan.erased[string(event.Key)] = append(plan.erased[string(event.Key)], cmp.Or(event.ID, id.String()))
		}
		for _, first := range slices.Sorted(maps.Keys(part.share.Reidentified)) {
			event := part.share.Reidentified[first]
			id.Position = journal.Position(event.Offset)
			plan.gap("what was reversed by hand before %s of %q was replayed with new identities: if SAP has the earlier items again, reverse them, or the event is booked twice",
				cmp.Or(event.ID, id.String()), event.Key)
		}
		slices.Sort(part.share.Parked)
		for at := range g.viewOf(id).places() {
			_, posted := slices.BinarySearch(part.share.Parked, at.Position)
			if (posted || part.covers(at.Position)) && at.state != Discarding && at.hasKey(plan.repost.Key) {
				part.Parked++
			}
		}
	}
	return nil
}

func (p *Plan) gap(format string, args ...any) { p.Gaps = append(p.Gaps, fmt.Sprintf(format, args...)) }
