package stream

import (
	"slices"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// repostChunk bounds one transaction of a repost.
var repostChunk = load{events: 5000, bytes: 8 << 20}

// repost is one request that is being carried out.
type repost struct {
	*partition

	options  *machineOptions
	contents *contents
	plan     *journal.Plan
	from     resumption
	// end is the offset from which the source is read again anyway.
	end int64

	chunk []kafka.Record
	size  load
	count int
}

// repostNext carries out the oldest repost request, if there is one: it parks
// the finished events that the plan selects, and their lanes do the rest. The
// request goes with the last transaction, so after a crash it is done again
// before anything runs.
func (p *partition) repostNext(options *machineOptions, contents *contents, from resumption) (bool, error) {
	pending := contents.Requests()
	i := slices.IndexFunc(pending, func(r *journal.Pending) bool { return r.Verb == journal.Repost && r.Plan != nil && r.Denied == "" })
	if i < 0 {
		return false, nil
	}
	request, e := pending[i].Request, p.session.engine
	subscription, _, err := p.session.groupState.Subscription(e.consumer.Name, p.topic.name)
	if err != nil {
		return false, err
	}
	// The events that are read again anyway are not parked, and must be delivered whole too.
	if err := p.session.groupState.NoteRewound(p.owned, &subscription, p.number); err != nil {
		return false, err
	}
	// What the progress covers is not read again, nor what lies below a key's highest entry.
	r := &repost{partition: p, options: options, contents: contents, plan: new(*request.Plan), from: from, end: max(from.committed, from.progress.through)}
	if top := topEntry(contents); top != nil {
		r.end = max(r.end, top.Position.Offset()+1)
	}
	if request.At.Before(subscription.Replaced) {
		r.plan = &journal.Plan{Since: r.plan.Since, Key: r.plan.Key, From: from.committed} // its offsets are those of an earlier log
	}
	r.plan.From = min(r.plan.From, from.committed)

	var recorded []journal.Span
	if e.options.Recorded != nil && !r.plan.Since.IsZero() {
		scope := journal.Scope{
			Topic: p.topic.name, Partition: p.number, Partitions: p.topic.partitions,
			Plan: r.plan, Replaced: subscription.Replaced, Holder: contents.Holder, FirstImported: contents.FirstImported(),
		}
		if recorded, err = e.options.Recorded(p.owned, p.client, scope, r.park); err != nil {
			return false, err
		}
	}
	fromRecord := r.count
	if err := r.parkFromSource(recorded); err != nil {
		return false, err
	}
	e.log.Info("queued events for a repost", zap.String("topic", p.topic.name), zap.Int32("partition", p.number),
		zap.Int("events", r.count), zap.Int("from_source", r.count-fromRecord), zap.String("who", request.Who))
	action := journal.Action{Outcome: journal.Applied, Count: r.count, Key: clip(string(r.plan.Key), messageWidth)}
	return true, p.writer.commit(append(r.chunk, options.conclude(request, action, time.Now())...))
}

func (r *repost) parkFromSource(recorded []journal.Span) error {
	oldest, err := kafka.Offset(r.owned, r.client, r.topic.name, r.number, sarama.OffsetOldest)
	if err != nil {
		return err
	}
	of := journal.ID{Topic: r.topic.name, Partition: r.number}
	return r.plan.ScanSource(r.owned, r.client, of, journal.Span{From: oldest, To: r.end}, recorded, func(record *kafka.Record) error {
		position := journal.Position(record.Offset)
		if _, _, parked := r.contents.Holder(position); parked || r.plan.Discards(record.Offset) {
			return nil
		}
		// One that is still open goes for the first time, so a limit must count it.
		finished := record.Offset < r.from.committed || r.from.progress.covers(record.Offset)
		status := journal.Status{State: journal.Waiting, Reread: finished, Corrected: r.plan.Corrected[record.Offset] != nil}
		return r.park(&journal.Entry{Position: position, Event: *record, Status: status})
	})
}

func (r *repost) park(entry *journal.Entry) error {
	if entry.Position >= journal.Position(r.end) {
		return nil
	}
	r.chunk, r.count = append(r.chunk, r.options.entryRecord(entry)), r.count+1
	if r.size.add(1, entry.Event.Size()); r.size.below(repostChunk) {
		return nil
	}
	full := r.chunk
	r.chunk, r.size = nil, load{}
	return r.writer.commit(full)
}
