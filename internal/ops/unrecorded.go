package ops

import (
	"context"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/adapter/wire"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

// This file is the part of a repost's plan for events that a release without
// the ledger has posted. They are read from the source topic.

// planHistory brings the plan's offsets up to date with what has been delivered and decided. It may be repeated.
func (g *Group) planHistory(ctx context.Context, plan *Plan) error {
	if err := g.planDelays(ctx, plan); err != nil {
		return err
	}
	g.coverRecovered(plan)
	return g.planDecisions(ctx, plan)
}

// planDelays adds the older events that were posted since From.
func (g *Group) planDelays(ctx context.Context, plan *Plan) error {
	topic := g.consumer("").DelaysTopic()
	if partitions, err := g.partitions(topic); err != nil || partitions == 0 {
		return err
	}
	oldest, err := kafka.Offset(ctx, g.client, topic, 0, sarama.OffsetOldest)
	if err != nil {
		return err
	}
	delays := newTail(topic, 0)
	if delays.next, err = kafka.OffsetAt(ctx, g.client, topic, 0, plan.repost.From); err != nil {
		return err
	}
	if oldest > 0 && delays.next == oldest && time.Since(plan.repost.From) > journal.DelayRetention && !plan.recordedThen() {
		plan.gap("%s does not reach back that far, so older events that were retried or replayed soon after the given time are not known", topic)
	}
	parts := plan.byID()
	err = delays.read(ctx, g.client, true, func(record *kafka.Record) error {
		delay, err := journal.DecodeDelay(record)
		if part := parts[journal.ID{Consumer: delay.Consumer, Topic: delay.Topic, Partition: delay.Partition}]; part != nil && record.Time.After(part.share.Replaced) {
			part.plan.Delayed = append(part.plan.Delayed, delay.Spans...)
		}
		return err
	})
	for i := range plan.Partitions {
		plan.trimDelayed(&plan.Partitions[i])
	}
	return err
}

// trimDelayed keeps of the delayed offsets those that are before From and still in the topic.
func (p *Plan) trimDelayed(part *PlannedPartition) {
	spans, removed := journal.Merge(part.plan.Delayed), int64(0)
	for i, span := range spans {
		span.From = max(span.From, 0)
		removed += max(min(span.To, part.extent.oldest)-span.From, 0)
		spans[i] = journal.Span{From: max(span.From, part.extent.oldest), To: min(span.To, part.plan.From)}
	}
	if part.plan.Delayed = journal.Merge(spans); removed > 0 {
		p.gap("%s: retention has removed up to %s posted since the given time", partitionName(part.Topic, part.Partition), output.Count(removed, "event"))
	}
}

// coverRecovered starts earlier where a lost event was recovered after later ones
// of its key. Sent again without them, it would set its insurance object back.
func (g *Group) coverRecovered(plan *Plan) {
	parts := plan.byID()
	for line := range g.history.matching(HistoryFilter{Verb: journal.Inject}) {
		if part := parts.covering(line); part != nil {
			part.plan.From = min(part.plan.From, line.id.Position.Offset())
		}
	}
}

// planDecisions adds what operators have discarded and corrected, and notes what is parked now.
func (g *Group) planDecisions(ctx context.Context, plan *Plan) error {
	parts := plan.byID()
	for _, part := range parts {
		part.plan.Discarded, part.plan.Corrected, part.parked = slices.Clone(part.erased), map[int64][]byte{}, nil
		for at := range g.viewOf(part.id()).places() {
			// A queued discard is ahead of the repost in the journal, which would then bring the event back.
			if part.parked = append(part.parked, at.Position); at.state == Discarding && part.covers(at.Position) {
				part.plan.Discarded = append(part.plan.Discarded, at.Position.Offset())
			}
		}
	}
	var corrections []*line
	for line := range g.history.matching(HistoryFilter{}) {
		switch part := parts.covering(line); {
		case part == nil:
		case line.verb == journal.Discard:
			part.plan.Discarded = append(part.plan.Discarded, line.id.Position.Offset())
		case line.corrected:
			corrections = append(corrections, line)
		}
	}
	for _, part := range parts {
		slices.Sort(part.plan.Discarded)
	}
	return g.readActions(ctx, corrections, func(action *journal.Action) {
		parts.of(*action.Event).plan.Corrected[action.Event.Position.Offset()] = action.Corrected
	})
}

func (g *Group) countUnrecorded(ctx context.Context, plan *Plan) error {
	for i := range plan.Partitions {
		part := &plan.Partitions[i]
		log := journal.Span{From: part.extent.oldest, To: part.extent.next}
		err := part.plan.ScanSource(ctx, g.client, part.id(), log, part.share.Finished, func(record *kafka.Record) error {
			switch _, parked := slices.BinarySearch(part.parked, journal.Position(record.Offset)); {
			case part.plan.Discards(record.Offset):
				part.Discarded++
			case parked:
			case plan.erasures.Covers(record):
				key, id := string(wire.KeyText(record.Key)), part.id()
				id.Position = journal.Position(record.Offset)
				part.erased, plan.erased[key] = append(part.erased, record.Offset), append(plan.erased[key], id.String())
			case part.plan.Corrected[record.Offset] != nil:
				part.Corrected++
				fallthrough
			default:
				part.Events, plan.Events, plan.FromSource = part.Events+1, plan.Events+1, plan.FromSource+1
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// findRemoved reports offsets that may have been finished since From, and that neither the ledger nor the source topic has.
func (g *Group) findRemoved(ctx context.Context, plan *Plan) error {
	var parts []*PlannedPartition
	var shares []*ledger.Share
	for i := range plan.Partitions {
		if part := &plan.Partitions[i]; part.plan.From <= part.extent.oldest && part.extent.oldest > part.extent.start {
			parts, shares = append(parts, part), append(shares, part.share)
		}
	}
	before, err := g.ledger().LastBefore(ctx, plan.repost.From, plan.ledger.Began, shares)
	if err != nil {
		return err
	}
	for _, part := range parts {
		removed := journal.Span{From: part.extent.start, To: part.extent.oldest}
		last, recorded := before[part.share]
		if recorded {
			removed.From = max(removed.From, last+1)
		}
		known := slices.Clone(part.share.Finished)
		for _, position := range part.parked {
			known = append(known, journal.Span{From: int64(position), To: int64(position) + 1})
		}
		missing := int64(0)
		for _, span := range removed.Without(journal.Merge(known)) {
			if span.To-span.From == 1 && (recorded || span.From > removed.From) {
				plan.Markers++
			} else {
				missing += span.To - span.From
			}
		}
		if missing > 0 {
			plan.gap("%s: retention has removed all before offset %d, of which the ledger lacks %s, so events since the given time may be missing",
				partitionName(part.Topic, part.Partition), part.extent.oldest, output.Count(missing, "offset"))
		}
	}
	return nil
}

// findImported reports imported events that the ledger lacks, since they are in no source topic.
func (g *Group) findImported(plan *Plan) {
	parts, ids := plan.byID(), map[journal.ID]bool{}
	for line := range g.history.matching(HistoryFilter{Verb: journal.Replay, Key: plan.repost.Key, Since: plan.repost.From}) {
		part := parts.of(line.id)
		if part == nil || !line.id.Position.Imported() || !line.outcome.TookEffect() {
			continue
		}
		if _, parked := slices.BinarySearch(part.parked, line.id.Position); !parked && !journal.Covers(part.share.Finished, int64(line.id.Position)) {
			ids[line.id] = true
		}
	}
	if len(ids) > 0 {
		from := plan.repost.From.UTC().Format(time.RFC3339)
		plan.gap("%s replayed since then came from `dlq import`; `dlq history --verb replay --since %s` lists them, and `dlq import TOPIC --replayed-since %s` takes them again",
			output.Count(len(ids), "event"), from, from)
	}
}

// covers reports whether the position lies in the plan's offsets.
func (p *PlannedPartition) covers(position journal.Position) bool {
	return int64(position) >= p.plan.From || journal.Covers(p.plan.Delayed, int64(position))
}

// planned are a plan's partitions, by the id of their position zero.
type planned map[journal.ID]*PlannedPartition

func (p planned) of(id journal.ID) *PlannedPartition {
	id.Position = 0
	return p[id]
}

// covering returns nil for an action that had no effect, or whose event lies outside the plan's offsets or in an earlier log.
func (p planned) covering(action *line) *PlannedPartition {
	part := p.of(action.id)
	if part == nil || !action.outcome.TookEffect() || !part.covers(action.id.Position) || time.UnixMilli(action.millis).Before(part.share.Replaced) {
		return nil
	}
	return part
}

func (p *Plan) byID() planned {
	parts := planned{}
	for i := range p.Partitions {
		parts[p.Partitions[i].id()] = &p.Partitions[i]
	}
	return parts
}
