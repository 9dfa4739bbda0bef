package erasure

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

// everything also reads aborted transactions, whose records any client can.
var everything = kafka.Reader{Uncommitted: true}

// findReadings leaves out those in which an event of the key is still parked. For postings, that was a reason to refuse.
func (e *erasure) findReadings(ctx context.Context) (err error) {
	e.readings, err = e.group.Readings(ctx, e.Key)
	e.readings = slices.DeleteFunc(e.readings, func(r ops.Reading) bool {
		if r.Name == "" && e.SnapshotsOnly {
			return true
		}
		if r.Parked > 0 {
			e.known = true
			e.remains(output.Count(r.Parked, "parked event"), "the topics "+r.RetryTopic(r.Topic)+" and "+r.DeadLetterTopic(r.Topic), "they have ended, and this command is run again")
		}
		return r.Parked > 0
	})
	return err
}

// eachPartition does nothing for a topic that does not exist.
func (e *erasure) eachPartition(topic string, work func(partition int32) error) error {
	partitions, err := groupstate.PartitionsIfAny(e.client, topic)
	for partition := int32(0); partition < partitions && err == nil; partition++ {
		err = work(partition)
	}
	return err
}

// eraser takes the key's data out of a record. It returns when that was first done, or zero for a record that never had any.
type eraser func(*kafka.Record) (time.Time, error)

func (e *erasure) deadLetterTopics(ctx context.Context) error {
	for _, reading := range e.readings {
		err := e.rewrite(ctx, reading.DeadLetterTopic(reading.Topic), "dead letter", func(record *kafka.Record) (time.Time, error) {
			has, err := e.decoder.HasKey(ctx, record.Key, e.Key)
			if err != nil || !has && string(record.Header(journal.HeaderPrefix+"key")) != e.Key {
				return time.Time{}, err
			}
			return journal.EraseDeadLetter(record, e.Order.At), nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *erasure) history(ctx context.Context) error {
	consumer := journal.Consumer{Base: e.cfg.Kafka.Group}
	return e.rewrite(ctx, consumer.HistoryTopic(), "action", func(record *kafka.Record) (time.Time, error) {
		action, err := journal.DecodeAction(record)
		ofSnapshots := action.Event != nil && action.Event.Consumer != ""
		if err != nil || !action.HasKey(e.Key) || e.SnapshotsOnly && !ofSnapshots {
			return time.Time{}, err
		}
		e.known = true
		erased := action.Erase(e.Order.At)
		record.Value = action.Record(consumer).Value
		return erased, nil
	})
}

// rewrite erases in a topic that is not compacted.
//
// Kafka removes only whole segments from its disks, so deleted records stay there if the copies have joined their segment.
// Once that is older than segment.ms, a second rewrite is sure to begin a new one.
func (e *erasure) rewrite(ctx context.Context, topic, noun string, erase eraser) error {
	var count int
	var due time.Time
	err := e.eachPartition(topic, func(partition int32) error {
		originals, last, err := e.survey(ctx, topic, partition, erase)
		if err != nil || last.IsZero() {
			return err
		}
		settings, err := kafka.TopicSettings(e.client, topic)
		if err != nil {
			return err
		}
		segment, _ := kafka.Limit(settings, "segment.ms")
		closable := last.Add(segment).Before(e.Order.At)
		if e.known = true; originals > 0 || closable {
			if err := e.start(ctx); err != nil {
				return err
			}
			err := journal.Rewrite(ctx, e.cfg.Kafka, topic, partition, func(record *kafka.Record) (bool, error) {
				// On a copy, so that a record with nothing to erase keeps its bytes.
				edited := *record
				erased, err := erase(&edited)
				if !erased.IsZero() {
					*record = edited
				}
				return !erased.IsZero(), err
			})
			if err != nil {
				return err
			}
		}
		if count += originals; !closable && last.Add(segment).After(due) {
			due = last.Add(segment)
		}
		return nil
	})
	if count > 0 {
		e.erased("the payloads and texts of %s in %s", output.Count(count, noun), topic)
	}
	if !due.IsZero() {
		e.remains("Deleted records, which no client can read", "the brokers' files of "+topic, "this command is run again "+e.again(due))
	}
	if kafka.NeedsOperator(err) {
		e.refusals = append(e.refusals, err)
		return e.awaitRetention("Its "+noun+"s", topic)
	}
	return err
}

// survey counts a partition's records that still have the key's data, and returns when the last was or will be erased.
func (e *erasure) survey(ctx context.Context, topic string, partition int32, erase eraser) (originals int, last time.Time, err error) {
	_, err = everything.Scan(ctx, e.client, topic, partition, sarama.OffsetOldest, kafka.ToStable, func(record *kafka.Record) error {
		erased, err := erase(record)
		if erased.Equal(e.Order.At) {
			originals++
		}
		if erased.After(last) {
			last = erased
		}
		return err
	})
	return originals, last, err
}

// retryTopics has nothing to replace: an event's end has put a tombstone behind its records. It sees to it that Kafka drops them.
func (e *erasure) retryTopics(ctx context.Context) error {
	for _, reading := range e.readings {
		topic := reading.RetryTopic(reading.Topic)
		var replaced time.Time
		err := e.eachPartition(topic, func(partition int32) error {
			last, err := e.lastReplaced(ctx, topic, partition)
			if err != nil || last.IsZero() {
				return err
			}
			if last.After(replaced) {
				replaced = last
			}
			if err := e.start(ctx); err != nil {
				return err
			}
			// Kafka compacts only closed segments, and closes one only at a write. This deletes a request that never was.
			write := (&journal.Request{Order: e.Order}).Tombstone()
			write.Topic, write.Partition = topic, partition
			return kafka.Append(ctx, e.client, write)
		})
		if err == nil && !replaced.IsZero() {
			err = e.awaitCompaction("Events that were parked and have ended, which nothing sends or shows any more", topic, replaced)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lastReplaced returns when the last record with the key's data was replaced, or zero if the partition has none.
func (e *erasure) lastReplaced(ctx context.Context, topic string, partition int32) (last time.Time, err error) {
	withData := map[string]bool{}
	_, err = everything.Scan(ctx, e.client, topic, partition, sarama.OffsetOldest, kafka.ToStable, func(record *kafka.Record) error {
		has, err := e.hasData(ctx, record)
		if has || withData[string(record.Key)] {
			withData[string(record.Key)], last = has, record.Time
		}
		return err
	})
	return last, err
}

func (e *erasure) hasData(ctx context.Context, record *kafka.Record) (bool, error) {
	item, err := journal.Decode(record)
	switch {
	case err != nil || item.Deleted || item.Kind == journal.KindCheckpoint:
		return false, err
	case item.Kind == journal.KindEntry && !item.Entry.Status.State.Open():
		return false, nil
	case item.Kind == journal.KindEntry:
		return e.decoder.HasKey(ctx, item.Entry.Event.Key, e.Key)
	case item.Request.Plan != nil:
		// A repost's plan does not say whose corrected payloads it has.
		return e.known && len(item.Request.Plan.Corrected) > 0, nil
	}
	return e.decoder.HasKey(ctx, item.Request.Event.Key, e.Key)
}

func isCompacted(settings map[string]string) bool {
	return strings.Contains(settings["cleanup.policy"], "compact")
}
