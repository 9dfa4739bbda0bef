package disaster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// event is one that is parked, or must be. Its payload stays where it is until it is written again.
type event struct {
	// stored is the record that has the payload: on the retry topic, the dead-letter topic or the source.
	stored location
	key    string
	state  journal.State
	// print has no digest if the payload was too large to copy.
	print journal.Print
	// was is its place in the log that the group has read, and is its place from now on.
	was, is place
	// found is its offset in the source as it is now, or kafka.NoOffset.
	found int64
}

type location struct {
	topic     string
	partition int32
	offset    int64
}

type place struct {
	partition int32
	position  journal.Position
}

func newEvent(stored *kafka.Record, entry *journal.Entry) *event {
	e := &event{
		stored: location{stored.Topic, stored.Partition, stored.Offset}, key: string(entry.Event.Key), state: entry.Status.State,
		print: journal.PrintOf(&entry.Event), was: place{stored.Partition, entry.Position}, found: kafka.NoOffset,
	}
	if e.is = e.was; entry.Status.Omitted {
		e.print.Digest = ""
	}
	return e
}

// readParked takes the open entries of the journals that are intact.
func (t *topicPlan) readParked(ctx context.Context) error {
	for partition, old := range t.journals {
		if !old.intact || old.Len() == 0 {
			continue
		}
		err := scanAll(ctx, t.plan.client, t.retryTopic(), int32(partition), func(record *kafka.Record) error {
			item, err := journal.Decode(record)
			if parked := old.Get(item.Entry.Position); item.Kind == journal.KindEntry && parked != nil && parked.Stored == record.Offset && parked.State().Open() {
				t.events = append(t.events, newEvent(record, &item.Entry))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readDeadLetters learns from the dead letters' copies and the history which events
// were discarded or corrected and, where a journal is lost, which dead letters are open.
func (t *topicPlan) readDeadLetters(ctx context.Context) error {
	topic := t.consumer.DeadLetterTopic(t.Topic)
	partitions, err := groupstate.PartitionsIfAny(t.plan.client, topic)
	if err != nil {
		return err
	}
	lost := slices.ContainsFunc(t.partitions, func(p *partitionPlan) bool { return !t.journal(p.number).intact })
	if lost && (partitions == 0 || !t.plan.history.whole) {
		t.plan.loss("%s: which dead letters were open is not known. Those that are read again are tried again", t)
	} else if lost {
		t.plan.loss("%s: the retry topic is lost. Dead letters come back from their copies, with their last failure only; "+
			"a repost under way and a corrected payload that was still retrying must be asked for again", t)
	}
	// An event has a copy for each time that it failed, and only the last counts.
	open := map[journal.Print]*event{}
	latest := map[journal.Print]time.Time{}
	for partition := range partitions {
		err := scanAll(ctx, t.plan.client, topic, partition, func(record *kafka.Record) error {
			original, _ := journal.OriginalOf(record)
			record.Time = time.UnixMilli(original.Millis)
			id, entry, ours := journal.FromDeadLetter(record)
			if !ours {
				return nil
			}
			letter := newEvent(record, &entry)
			if record.Time.Before(latest[letter.print]) {
				return nil
			}
			latest[letter.print] = record.Time
			delete(open, letter.print)
			delete(t.keptOut, letter.print)
			decided, settled := t.plan.history.settled(id, record.Time)
			t.undecided[letter.print] = !settled
			if decided.marker != "" {
				t.keptOut[letter.print] = decided.marker
			} else if !settled && t.plan.history.whole && !t.journal(id.Partition).intact {
				open[letter.print] = letter
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	// The mirror of a journal may be behind that of the history.
	t.events = slices.DeleteFunc(t.events, func(e *event) bool { return e.state == journal.Dead && t.keptOut[e.print] != "" })
	t.events = slices.AppendSeq(t.events, maps.Values(open))
	slices.SortFunc(t.events, func(a, b *event) int {
		return cmp.Or(cmp.Compare(a.was.partition, b.was.partition), cmp.Compare(a.was.position, b.was.position))
	})
	return nil
}
