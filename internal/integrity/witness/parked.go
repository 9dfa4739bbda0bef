package witness

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/receipt"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// addParked adds a receipt for each event that is on a retry topic now. The adapter's
// offsets are past these, and they may be older than anything that the ledger has.
func (w *Witnesses) addParked(ctx context.Context, writer *receiptWriter) error {
	for _, topic := range w.Topics() {
		count, err := groupstate.PartitionsIfAny(w.Client, w.retryTopic(topic))
		for partition := int32(0); partition < count && err == nil; partition++ {
			err = w.addParkedOf(ctx, writer, topic, partition)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Witnesses) retryTopic(source string) string {
	return journal.Consumer{Base: w.Kafka.Group}.RetryTopic(source)
}

func (w *Witnesses) addParkedOf(ctx context.Context, writer *receiptWriter, topic string, partition int32) error {
	w.Alive(lake.Receipts)
	parked := map[journal.Position]lake.Outcome{}
	_, err := kafka.Scan(ctx, w.Client, w.retryTopic(topic), partition, sarama.OffsetOldest, kafka.ToStable, func(record *kafka.Record) error {
		switch item, err := journal.Decode(record); {
		case err != nil || item.Kind != journal.KindEntry:
			return err
		case item.Deleted || !item.Entry.Status.State.Open():
			delete(parked, item.Entry.Position)
		default:
			parked[item.Entry.Position] = w.outcomeOf(&item.Entry, topic, partition)
		}
		return nil
	})
	for _, position := range slices.Sorted(maps.Keys(parked)) {
		if err == nil {
			err = writer.Add(ctx, lake.Receipt{Outcome: parked[position]})
		}
	}
	return err
}

func (w *Witnesses) outcomeOf(entry *journal.Entry, topic string, partition int32) lake.Outcome {
	entry.Event.Topic, entry.Event.Partition, entry.Event.Offset = topic, partition, int64(entry.Position)
	event, status := w.Identifier.Sight(&entry.Event).Event, &entry.Status
	if status.Omitted || status.Recorded { // The value is not the event's.
		event.ID = receipt.Text(cmp.Or(status.EventID, journal.ID{Topic: topic, Partition: partition, Position: entry.Position}.String()))
		if event.Digest = 0; status.EventID != "" {
			event.Digest = lake.ParseDigest(status.Digest)
		}
	}
	arrived := min(lake.At(entry.Event.Time), lake.Now())
	return lake.Outcome{
		Sighting: lake.Sighting{Event: event, HappenedAt: cmp.Or(lake.At(status.Last().At), arrived)},
		Position: lake.Position{Partition: partition, Offset: int64(entry.Position)},
		Result:   string(status.State), Reason: string(status.Last().Reason), EventAt: arrived,
	}
}
