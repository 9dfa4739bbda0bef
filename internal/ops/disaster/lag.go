package disaster

import (
	"context"
	"maps"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// coverLedgerLag moves each start back to the first finished event that the ledger's mirror lacks.
//
// The ledger's partitions lag each on its own, and their times do not tell a quiet one from one that is behind.
// But a key's entries are in one partition and in order, so what is missing follows the key's last finished event.
func (t *topicPlan) coverLedgerLag(ctx context.Context) error {
	if !t.mirror || t.Consumer != "" || t.plan.ledger.since.IsZero() {
		return nil
	}
	finished, err := ledger.Reader{Client: t.plan.client, Group: t.consumer.Base}.LastFinished(ctx, t.Topic)
	if err != nil {
		return err
	}
	for _, p := range t.partitions {
		from, err := t.recordedFrom(ctx, p)
		if err != nil {
			return err
		}
		first, err := t.firstUnrecorded(ctx, p, from, finished)
		if err != nil {
			return err
		}
		if first < p.start {
			t.plan.step("%s partition %d: go back from offset %d to %d, since the ledger's mirror is behind. Events that it lacks are mapped afresh",
				t, p.number, p.start, first)
			p.start, p.rewound = first, true
		}
	}
	return nil
}

// recordedFrom returns the offset from which the former cluster's ledger had every finished event.
// Earlier ones may have been booked by other means, or skipped on purpose.
func (t *topicPlan) recordedFrom(ctx context.Context, p *partitionPlan) (int64, error) {
	from := max(p.began, p.oldest)
	if !t.subscription.Recorded || !t.plan.ledger.whole {
		covered, err := t.offsetAt(ctx, p, t.plan.ledger.allSince)
		if err != nil {
			return 0, err
		}
		from = max(from, covered)
	}
	stretches, err := groupstate.All[groupstate.Unrecorded](t.plan.state, groupstate.UnrecordedPrefix+t.Topic+"/")
	if err != nil {
		return 0, err
	}
	for _, stretch := range stretches {
		if i := slices.Index(stretch.Partitions, p.number); i >= 0 && i < len(stretch.Ends) {
			end, err := t.offsetOf(ctx, p, stretch.Ends[i])
			if err != nil {
				return 0, err
			}
			from = max(from, end)
		}
	}
	return from, nil
}

// firstUnrecorded returns the partition's start if the ledger lacks nothing before it that can be read again.
func (t *topicPlan) firstUnrecorded(ctx context.Context, p *partitionPlan, from int64, finished []*ledger.Event) (int64, error) {
	// ahead has the time of each key's last finished event, until the scan has met that.
	sought, ahead := map[moment][]*ledger.Event{}, map[string]int64{}
	for _, event := range finished {
		if at := (moment{event.Partition, string(event.RecordKey()), event.Time.UnixMilli()}); at.partition == p.number {
			sought[at], ahead[at.key] = append(sought[at], event), at.millis
		}
	}
	parked := map[journal.Print]bool{}
	for _, e := range t.events {
		parked[e.print] = parked[e.print] || e.was.partition == p.number
	}
	first, lacking, blocked, erased := p.start, map[string]int64{}, map[string]bool{}, t.erasedMarkers()
	// A key's last finished event may lie before from, and have a later time than those that follow it.
	_, err := kafka.Scan(ctx, t.plan.client, t.Topic, p.number, p.oldest, kafka.ToStable, func(record *kafka.Record) error {
		at, print := moment{p.number, string(record.Key), record.Time.UnixMilli()}, journal.PrintOf(record)
		// The ledger knows a corrected event by another payload.
		decided := t.keptOut[print] != ""
		recorded := slices.ContainsFunc(sought[at], func(event *ledger.Event) bool { return decided || event.Is(record) })
		if record.Offset < from && !recorded {
			return nil
		}
		held := decided || parked[print] || parked[journal.Print{Millis: at.millis}]
		if t.undecided[print] && !held && !recorded && record.Offset < p.start && (at.key == "" || at.millis >= ahead[at.key]) {
			t.plan.loss("%s: the dead letter of key %q from %s was replayed or discarded, and the mirror does not tell which. It is not read again. "+
				"If it was posted, have the source publish it again, or a repost would miss it", t, at.key, stamp(record.Time))
			t.keptOut[print], held = journal.Done, true
		}
		_, lacks := lacking[at.key]
		switch {
		case erased(record) != "" || record.Value == nil:
		case recorded:
			delete(lacking, at.key)
			delete(blocked, at.key)
			delete(ahead, at.key)
		case at.key == "":
			if !held {
				first = min(first, record.Offset)
			}
		case at.millis < ahead[at.key]: // The source's mirror may end before that event.
		case held && lacks:
			// The engine takes the records before a key's entry for done.
			blocked[at.key] = true
			delete(lacking, at.key)
		case !held && !lacks && record.Offset < p.start:
			lacking[at.key] = record.Offset
		}
		return nil
	})
	for _, key := range slices.Sorted(maps.Keys(blocked)) {
		t.plan.loss("%s: the ledger's mirror lacks events of key %q from before its parked or decided event, so a repost would miss them. "+
			"Have the source publish that key's events again", t, key)
	}
	for _, offset := range lacking {
		first = min(first, offset)
	}
	return first, err
}
