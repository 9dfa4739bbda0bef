package disaster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// apply rewrites the journals in one transaction, moves the group's offsets, and only then records the identities.
func (t *topicPlan) apply(ctx context.Context) error {
	client, cfg := t.plan.client, t.plan.options.Kafka
	settings, err := kafka.TopicSettings(client, t.Topic)
	if err != nil {
		return err
	}
	count, limit := int32(len(t.partitions)), kafka.MessageLimit(settings)
	for _, spec := range []kafka.Topic{t.consumer.RetrySpec(t.Topic, count, limit), t.consumer.DeadLetterSpec(t.Topic, count, limit, cfg.DeadLetterRetention)} {
		if err := kafka.EnsureTopic(ctx, client, cfg, spec); err != nil {
			return err
		}
	}
	subscription, err := t.nextSubscription(ctx)
	if err != nil {
		return err
	}
	if err := t.rewrite(ctx, &subscription); err != nil {
		return fmt.Errorf("write %s: %w", t.retryTopic(), err)
	}
	for partition := range count {
		if err := t.plan.state.NoteRewound(ctx, &subscription, partition); err != nil {
			return err
		}
	}
	if err := t.commit(); err != nil {
		return fmt.Errorf("set the offsets of group %s: %w", t.consumer.Group(), err)
	}
	if err := groupstate.Put(ctx, t.plan.state, subscription.Key(), subscription); err != nil {
		return err
	}
	return t.plan.state.Readopt(ctx, t.retryTopic())
}

func (t *topicPlan) nextSubscription(ctx context.Context) (groupstate.Subscription, error) {
	next, count := t.subscription, int32(len(t.partitions))
	next.Log, next.LeftOut = t.log, slices.ContainsFunc(t.partitions, func(p *partitionPlan) bool {
		return p.leftOut || (next.LeftOut && p.start > p.began)
	})
	if t.subscribed && !t.replaced {
		if t.subscription.Log == (kafka.LogID{}) {
			err := next.MarkStart(ctx, t.plan.client)
			return next, err
		}
		return next, nil
	}
	known := t.beganMarks() != nil
	if t.subscribed && t.mirror {
		// Start stays as long as it was: its length tells that the topic has grown since.
		next.Start, next.Settled = make([]int64, len(next.Start)), nil
	} else {
		next.Start, next.Partitions = make([]int64, count), count
		next.Grown, next.GrownTo, next.Settled = time.Time{}, 0, nil
	}
	next.Began, next.Resumed = nil, nil
	for i, p := range t.partitions {
		if next.Resumed = append(next.Resumed, p.start); i >= len(next.Start) {
			continue
		}
		if next.Start[i] = p.start; known {
			next.Start[i] = p.began
		}
	}
	if t.replaced {
		next.Replaced = time.Now().UTC()
	} else {
		next.Replaced = t.plan.history.recovered
	}
	if !known {
		return next, nil
	}
	err := next.MarkStart(ctx, t.plan.client)
	return next, err
}

// rewrite replaces all that the journals hold. A position may be deleted and written again.
func (t *topicPlan) rewrite(ctx context.Context, subscription *groupstate.Subscription) error {
	w, err := t.begin(ctx)
	if err != nil {
		return err
	}
	defer w.producer.Close()
	for partition, old := range t.journals {
		t.clear(w, int32(partition), old)
	}
	for _, p := range t.partitions {
		for _, marker := range p.markers {
			w.toJournal(p.number, marker.Record())
		}
		checkpoint := journal.Checkpoint{Offset: p.start, Origin: journal.Origin{Log: t.log}}
		if int(p.number) < len(subscription.Began) {
			checkpoint.Began = subscription.Began[p.number]
		}
		if checkpoint.Passed, err = journal.MarkAt(ctx, t.plan.client, t.Topic, p.number, p.start); err != nil {
			return errors.Join(err, w.producer.Abort())
		}
		w.toJournal(p.number, checkpoint.Record())
	}
	if err := t.writeEvents(ctx, w); err != nil {
		return errors.Join(err, w.producer.Abort())
	}
	return w.commit()
}

// clear deletes a journal's entries and ends its requests, which name positions that may be other events' from now on.
func (t *topicPlan) clear(w *writer, partition int32, old *oldJournal) {
	for entry := range old.All() {
		w.toJournal(partition, entry.Position.Tombstone())
	}
	for _, request := range old.Requests() {
		w.toJournal(partition, request.Tombstone())
		w.add(journal.Action{
			Order: request.Order, Verb: request.Verb, Outcome: journal.Superseded, Ended: time.Now().UTC(),
			Event: &journal.ID{Consumer: t.Consumer, Topic: t.Topic, Partition: partition, Position: request.Position},
			Key:   string(request.Event.Key), Detail: "the group was recovered before it was carried out",
		}.Record(t.consumer))
	}
}

// writeEvents reads each partition that has payloads once.
func (t *topicPlan) writeEvents(ctx context.Context, w *writer) error {
	stretches := map[location][]*event{}
	for _, e := range t.events {
		in := location{topic: e.stored.topic, partition: e.stored.partition}
		stretches[in] = append(stretches[in], e)
	}
	for in, events := range stretches {
		slices.SortFunc(events, func(a, b *event) int { return cmp.Compare(a.stored.offset, b.stored.offset) })
		from, to := events[0].stored.offset, events[len(events)-1].stored.offset+1
		_, err := kafka.Scan(ctx, t.plan.client, in.topic, in.partition, from, to, func(record *kafka.Record) error {
			if record.Offset != events[0].stored.offset {
				return nil
			}
			e := events[0]
			events = events[1:]
			return t.writeEvent(w, e, record)
		})
		if err != nil {
			return err
		}
		if len(events) > 0 {
			return fmt.Errorf("%s partition %d has changed since the plan was made; run this again", in.topic, in.partition)
		}
	}
	return nil
}

func (t *topicPlan) writeEvent(w *writer, e *event, stored *kafka.Record) error {
	entry := *waiting(stored)
	switch stored.Topic {
	case t.Topic:
	case t.retryTopic():
		item, err := journal.Decode(stored)
		if err != nil {
			return err
		}
		entry = item.Entry
	default:
		_, entry, _ = journal.FromDeadLetter(stored)
	}
	entry.Position = e.is.position
	w.toJournal(e.is.partition, entry.Record())
	if e.state == journal.Dead && e.is != e.was {
		// The history will speak of it by its new id, so its last copy must have that too.
		w.add(entry.DeadLetter(t.consumer, journal.ID{Consumer: t.Consumer, Topic: t.Topic, Partition: e.is.partition, Position: e.is.position}))
	}
	return w.err
}

func (t *topicPlan) commit() error {
	admin, err := sarama.NewClusterAdminFromClient(t.plan.client) // closing it would close the client
	if err != nil {
		return err
	}
	offsets := map[int32]sarama.OffsetAndMetadata{}
	for _, p := range t.partitions {
		offsets[p.number] = sarama.OffsetAndMetadata{Offset: p.start, Metadata: journal.CommitPrefix(t.log), LeaderEpoch: -1}
	}
	response, err := admin.AlterConsumerGroupOffsets(t.consumer.Group(), map[string]map[int32]sarama.OffsetAndMetadata{t.Topic: offsets}, nil)
	if err != nil {
		return err
	}
	for _, answer := range response.Errors[t.Topic] {
		if !errors.Is(answer, sarama.ErrNoError) {
			return answer
		}
	}
	return nil
}
