package recovery

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/check"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/receipt"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// relayBacklog is how long before a lost event another may have been committed and still reach Kafka after it.
const relayBacklog = 24 * time.Hour

type laneKey struct{ topic, key string }

// history is the lanes of the keys that have gaps.
type history map[laneKey]lane

func (h history) lane(of lake.Event) lane { return h[laneKey{of.Topic, of.Key}] }

// event returns a row's event, or nil if its key has no gap.
func (h history) event(row *lake.Sighting, gist lake.Gist) *event {
	events := h.lane(row.Event)
	if events == nil {
		return nil
	}
	found := events.find(row.Event, gist)
	if found == nil {
		found = &event{Event: row.Event, gist: gist, first: row.HappenedAt, last: row.HappenedAt}
		events[row.ID] = append(events[row.ID], found)
	}
	return found
}

func (h history) addRecord(row *lake.Record, result *check.Result) {
	nameless := row.IsAt(row.Position)
	if nameless {
		h.lane(row.Event).pair(row.Event)
	}
	if found := h.event(&row.Sighting, row.Gist); found != nil {
		found.unweighed = nameless && !result.Weighed(&row.Sighting)
		found.Digest = cmp.Or(row.Digest, found.Digest) // The receipts have the record's.
		found.latest = new(row.Position)
		found.seenAt(row.HappenedAt)
		found.settled = found.settled || row.Kind == lake.KindNull
		if found.original == nil && !row.Late {
			found.original = found.latest
		}
	}
}

// readHistory reads what the lake has on the gaps' keys, from just before the oldest gap.
func readHistory(ctx context.Context, l *lake.Lake, result *check.Result, gaps []*check.Open) (history, error) {
	h, from, nameless := history{}, lake.Now(), map[string]*check.Open{}
	for _, gap := range gaps {
		if gap.Nameless() {
			nameless[gap.RowID] = gap
		}
		h[laneKey{gap.Topic, gap.Key}] = lane{}
		from = min(from, gap.NotBefore.Add(-check.ClockSkew))
	}
	since := func(witness lake.Witness, after lake.Micros) lake.Span {
		return lake.Span{After: after, Through: result.Progress[witness].Stored}
	}
	err := lake.Read(ctx, l, lake.Outbox, since(lake.Outbox, from.Add(-relayBacklog)), func(row *lake.Commit) error {
		unpaired := row.IsRow(row.RowID)
		if gap := nameless[row.RowID]; gap != nil && gap.SharesID(&row.Event) {
			row.Digest, unpaired = gap.Digest, false // The check has found its record, or that it has none.
		}
		if found := h.event(&row.Sighting, row.Gist); found != nil && found.commit == nil {
			found.commit, found.unpaired = new(*row), unpaired
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = lake.Read(ctx, l, lake.Kafka, since(lake.Kafka, from), func(row *lake.Record) error {
		h.addRecord(row, result)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return h, lake.Read(ctx, l, lake.Receipts, since(lake.Receipts, from), func(row *lake.Receipt) error {
		found := h.event(&row.Sighting, 0)
		if found == nil {
			return nil
		}
		found.settled, found.parked = found.settled || row.Final(), !row.Final()
		if row.Object != "" {
			found.posted, found.recorded = row.HappenedAt, row.Entry != ""
		}
		if found.original == nil && !row.Late {
			found.original = new(row.Position)
		}
		return nil
	})
}

// readTail adds the records that have reached Kafka since its witness last looked.
func (r *round) readTail(ctx context.Context, h history) error {
	for topic, log := range r.logs {
		if err := log.refresh(ctx, r.Client, topic); err != nil {
			return err
		}
		witnessed := r.result.Progress[lake.Kafka].Offsets[topic]
		for partition, end := range log.ends {
			from := log.starts[partition]
			if partition < len(witnessed) {
				from = max(from, witnessed[partition])
			}
			_, err := kafka.Scan(ctx, r.Client, topic, int32(partition), from, end, func(record *kafka.Record) error {
				if h[laneKey{topic, receipt.Text(string(record.Key))}] != nil {
					h.addRecord(new(r.Identifier.Sight(record)), r.result)
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// closeDiscarded closes the gaps that an operator discarded. Their receipts say so too, but
// a lost receipt is one way to become a gap, and the operators' history never expires.
func (r *round) closeDiscarded(ctx context.Context, gaps []*check.Open) error {
	byRecord, byID := map[journal.ID]*check.Open{}, map[lake.Event][]*check.Open{}
	for _, gap := range gaps {
		byID[gap.Name()] = append(byID[gap.Name()], gap)
		if gap.InKafka {
			byRecord[idOf(gap)] = gap
		}
	}
	// The history has no digest, so only the discarded record tells a copy from another event of its id.
	digests := map[journal.ID]lake.Digest{}
	for _, event := range r.result.Discarded() {
		digests[idOf(event)] = event.Digest
	}
	_, err := kafka.Scan(ctx, r.Client, r.consumer().HistoryTopic(), 0, sarama.OffsetOldest, kafka.ToStable, func(record *kafka.Record) error {
		action, err := journal.DecodeAction(record)
		if err != nil || action.Verb != journal.Discard || action.Outcome != journal.Applied || action.Event == nil || action.Event.Consumer != "" {
			return err
		}
		named := byID[lake.Event{Topic: action.Event.Topic, Key: receipt.Text(action.Key), ID: receipt.Text(action.EventID)}]
		if gap := byRecord[*action.Event]; gap != nil && (action.EventID == "" || gap.NamesContent() || slices.Contains(named, gap)) {
			named = []*check.Open{gap}
		} else if digest := digests[*action.Event]; digest != 0 {
			named = slices.DeleteFunc(slices.Clone(named), func(gap *check.Open) bool { return gap.Digest != 0 && gap.Digest != digest })
		}
		for _, gap := range named {
			if gap.Parked == "" {
				gap.Discard(lake.At(action.Ended))
			}
		}
		return nil
	})
	if errors.Is(err, sarama.ErrUnknownTopicOrPartition) {
		return nil // the adapter has never run
	}
	return err
}

func idOf(gap *check.Open) journal.ID {
	return journal.ID{Topic: gap.Topic, Partition: gap.Partition, Position: journal.Position(gap.Offset)}
}
