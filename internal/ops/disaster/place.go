package disaster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/adapter/wire"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// placeEvents gives each parked event its place in the log as it is now.
//
// The engine takes a record at or below its key's highest entry for done. So an
// entry at its record's new offset, or a marker there, keeps that record and the
// key's earlier ones from being delivered a second time.
func (t *topicPlan) placeEvents(ctx context.Context) error {
	for _, p := range t.partitions {
		if err := t.search(ctx, p); err != nil {
			return err
		}
	}
	if t.replaced {
		t.move()
	}
	for _, p := range t.partitions {
		if err := t.parkFollowers(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// search looks for the partition's parked events in the source, and marks those that must stay out when they are read again.
func (t *topicPlan) search(ctx context.Context, p *partitionPlan) error {
	sought, from := map[journal.Print][]*event{}, p.start
	earliest := time.Now()
	for _, e := range t.events {
		switch {
		case e.was.partition != p.number || e.was.position.Imported():
		case !t.replaced:
			e.found = e.was.position.Offset()
		case t.mirror:
			// In any other log, an equal record says nothing of those before it.
			sought[e.print] = append(sought[e.print], e)
			earliest = time.UnixMilli(min(earliest.UnixMilli(), e.print.Millis))
		}
	}
	if len(sought) > 0 {
		offset, err := t.offsetAt(ctx, p, earliest)
		if err != nil {
			return err
		}
		from = min(from, offset)
	} else if len(t.plan.history.decisions)+len(t.plan.history.erasures)+len(t.keptOut) == 0 {
		return nil
	}
	erasedMarker := t.erasedMarkers()
	_, err := kafka.Scan(ctx, t.plan.client, t.Topic, p.number, from, kafka.ToStable, func(record *kafka.Record) error {
		print, erased := journal.PrintOf(record), erasedMarker(record)
		for _, wanted := range []journal.Print{print, {Millis: print.Millis}} {
			if events := sought[wanted]; len(events) > 0 && events[0].key == string(record.Key) {
				events[0].found, sought[wanted] = record.Offset, events[1:]
				return nil
			}
		}
		if marker := cmp.Or(t.keptOut[print], t.markerAt(record), erased); marker != "" && record.Offset >= p.start {
			p.mark(record.Offset, string(record.Key), record.Time, marker)
		}
		return nil
	})
	return err
}

// markerAt returns the marker that the history has for this very offset in this very log, if it has one.
func (t *topicPlan) markerAt(record *kafka.Record) journal.State {
	if t.replaced || !t.subscribed {
		return ""
	}
	id := journal.ID{Consumer: t.Consumer, Topic: t.Topic, Partition: record.Partition, Position: journal.Position(record.Offset)}
	for _, decided := range t.plan.history.decisions[id] {
		if decided.marker != "" && decided.at.After(t.subscription.Replaced) {
			return decided.marker
		}
	}
	return ""
}

// erasedMarkers returns a function for a partition's records, in order. It keeps out those from before their
// key's erasure, which the ledger may not know, and whose discards and corrections are no longer on record.
func (t *topicPlan) erasedMarkers() func(*kafka.Record) journal.State {
	erasures := maps.Clone(t.plan.history.erasures)
	return func(record *kafka.Record) journal.State {
		if t.Consumer == "" && erasures.Covers(record) {
			return journal.Done
		}
		// A marker on a later copy with an old time would keep this event out too.
		delete(erasures, string(wire.KeyText(record.Key)))
		return ""
	}
}

func (p *partitionPlan) mark(offset int64, key string, at time.Time, state journal.State) {
	p.markers = append(p.markers, journal.Entry{
		Position: journal.Position(offset), Event: kafka.Record{Key: []byte(key), Time: at}, Status: journal.Status{State: state},
	})
}

// move gives the events of a key their new offsets if the log has them all, in order. Otherwise
// they go before every record, as imported events do, and keep their order among themselves.
func (t *topicPlan) move() {
	type lane struct {
		partition int32
		key       string
	}
	last, broken := map[lane]int64{}, map[lane]bool{}
	for _, e := range t.events {
		if of := (lane{e.was.partition, e.key}); e.key != "" && !e.was.position.Imported() {
			previous, seen := last[of]
			broken[of], last[of] = broken[of] || e.found == kafka.NoOffset || (seen && e.found <= previous), e.found
		}
	}
	var homeless []*event
	for _, e := range t.events {
		if e.found != kafka.NoOffset && !broken[lane{e.was.partition, e.key}] {
			e.is.position = journal.Position(e.found)
			continue
		}
		homeless = append(homeless, e)
		if e.found != kafka.NoOffset && e.found >= t.partitions[e.was.partition].start {
			t.partitions[e.was.partition].mark(e.found, e.key, time.UnixMilli(e.print.Millis), journal.Done)
		}
		if e.print.Digest == "" {
			t.plan.loss("%s: the event of key %q at former offset %s was too large to copy, so its payload is lost. "+
				"Discard it, and have the source publish it again", t, e.key, e.was.position)
		}
	}
	next := map[int32]journal.Position{}
	for _, e := range byTime(homeless) {
		e.is.partition = t.partitionOf(e)
		// It keeps the number that operators know it by, if that is free.
		e.is.position = journal.ImportedAt(e.was.position.Offset())
		if free, taken := next[e.is.partition]; taken {
			e.is.position = max(e.is.position, free)
		}
		next[e.is.partition] = e.is.position + 1
	}
}

// byTime merges the partitions' events by their times and keeps each partition's order, for a key that had events in several.
func byTime(events []*event) []*event {
	reached, partitions := map[*event]int64{}, map[int32]int64{}
	for _, e := range events {
		partitions[e.was.partition] = max(partitions[e.was.partition], e.print.Millis)
		reached[e] = partitions[e.was.partition]
	}
	slices.SortStableFunc(events, func(a, b *event) int { return cmp.Compare(reached[a], reached[b]) })
	return events
}

// partitionOf returns where the later events of an event's key arrive, so that they wait behind it.
func (t *topicPlan) partitionOf(e *event) int32 {
	count := int32(len(t.partitions))
	if e.key == "" || t.mirror || (count == int32(len(t.journals)) && count >= t.subscription.Partitions && t.subscription.Grown.IsZero()) {
		return e.was.partition % count
	}
	// Java's partitioner, which the source systems use.
	partition, _ := sarama.NewMurmur2Partitioner(t.Topic).Partition(&sarama.ProducerMessage{Key: sarama.StringEncoder(e.key)}, count) // a string always encodes
	return partition
}

// parkFollowers parks what waited behind a dead letter whose journal is lost, and is not read again. It was never sent.
func (t *topicPlan) parkFollowers(ctx context.Context, p *partitionPlan) error {
	heads, parked, from := map[string]int64{}, map[int64]bool{}, p.start
	for _, e := range t.events {
		if e.stored.topic == t.retryTopic() || e.is.partition != p.number || e.key == "" {
			continue
		}
		if e.is.position.Imported() {
			t.plan.loss("%s: the dead letter of key %q is not in the source topic, so events that waited behind it may be lost. "+
				"Have the source publish that key's later events again before you replay it", t, e.key)
			continue
		}
		if _, known := heads[e.key]; !known {
			heads[e.key], from = e.found, min(from, e.found)
		}
		if parked[e.found] = true; e.found < p.oldest {
			t.plan.loss("%s partition %d: retention has removed offsets %d to %d, where later events of key %q may have waited behind its dead letter",
				t, p.number, e.found, p.oldest-1, e.key)
		}
	}
	_, err := kafka.Scan(ctx, t.plan.client, t.Topic, p.number, max(from, p.oldest), p.start, func(record *kafka.Record) error {
		head, held := heads[string(record.Key)]
		if held && record.Offset > head && record.Value != nil && !parked[record.Offset] && t.keptOut[journal.PrintOf(record)] == "" {
			t.events = append(t.events, newEvent(record, waiting(record)))
		}
		return nil
	})
	return err
}

func waiting(record *kafka.Record) *journal.Entry {
	return &journal.Entry{Position: journal.Position(record.Offset), Event: *record, Status: journal.Status{State: journal.Waiting}}
}
