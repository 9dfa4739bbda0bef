package disaster

import (
	"context"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// moment is what a record and its event in the ledger share, also in a mirror.
type moment struct {
	partition int32
	key       string
	millis    int64
}

// markIgnored keeps out the events that were ignored and are read again. They may have been booked by
// other means, and the mapping may have a route for them by now.
//
// A key's earlier events had finished, so its last one's marker does for all. The exception is what a
// recovery has left out as older than the ledger, and only the state tells whether one has.
func (t *topicPlan) markIgnored(ctx context.Context) error {
	rewound := slices.DeleteFunc(slices.Clone(t.partitions), func(p *partitionPlan) bool { return !p.rewound })
	if len(rewound) == 0 || t.Consumer != "" || (t.replaced && !t.mirror) {
		return nil
	}
	var unsureBefore time.Time
	if !t.subscribed || t.subscription.LeftOut {
		unsureBefore = t.plan.ledger.since
	}
	events, err := ledger.Reader{Client: t.plan.client, Group: t.consumer.Base}.LastIgnored(ctx, t.Topic, unsureBefore)
	if err != nil || len(events) == 0 {
		return err
	}
	sought := map[moment][]*ledger.Event{}
	for _, event := range events {
		at := moment{event.Partition, string(event.RecordKey()), event.Time.UnixMilli()}
		sought[at] = append(sought[at], event)
	}
	for _, p := range rewound {
		if err := t.markIgnoredIn(ctx, p, sought, unsureBefore); err != nil {
			return err
		}
	}
	return nil
}

// markIgnoredIn parks the events before a marker that may not have finished, since the engine would take them for done.
func (t *topicPlan) markIgnoredIn(ctx context.Context, p *partitionPlan, sought map[moment][]*ledger.Event, unsureBefore time.Time) error {
	sureFrom, err := t.offsetAt(ctx, p, unsureBefore)
	if err != nil {
		return err
	}
	lastEntry, unsure := t.lastEntries(p), map[string][]*event{}
	// From the oldest record, since only the first of equal ones is sure to have been read.
	_, err = kafka.Scan(ctx, t.plan.client, t.Topic, p.number, p.oldest, kafka.ToStable, func(record *kafka.Record) error {
		at := moment{p.number, string(record.Key), record.Time.UnixMilli()}
		ignored := slices.IndexFunc(sought[at], func(event *ledger.Event) bool { return event.Is(record) })
		if ignored >= 0 {
			sought[at] = slices.Delete(sought[at], ignored, ignored+1)
		}
		switch last, hasEntry := lastEntry[at.key]; {
		case record.Offset < p.start || hasEntry && record.Offset <= last:
		case ignored >= 0:
			p.mark(record.Offset, at.key, record.Time, journal.Done)
			t.events = append(t.events, unsure[at.key]...)
			delete(unsure, at.key)
		case record.Offset < sureFrom && at.key != "" && record.Value != nil:
			unsure[at.key] = append(unsure[at.key], newEvent(record, waiting(record)))
		}
		return nil
	})
	return err
}

// lastEntries returns the offset of each key's last entry in a partition. The engine takes its earlier records for done.
func (t *topicPlan) lastEntries(p *partitionPlan) map[string]int64 {
	last := map[string]int64{}
	for _, e := range t.events {
		if e.is.partition == p.number && !e.is.position.Imported() {
			last[e.key] = max(last[e.key], e.is.position.Offset())
		}
	}
	for _, marker := range p.markers {
		key := string(marker.Event.Key)
		last[key] = max(last[key], marker.Position.Offset())
	}
	delete(last, "")
	return last
}
