package disaster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

// topicPlan is the recovery of one consumer's reading of one source topic.
type topicPlan struct {
	Source

	plan     *Plan
	consumer journal.Consumer
	// subscription is as stored, or blank unless subscribed.
	subscription groupstate.Subscription
	subscribed   bool
	log          kafka.LogID
	// replaced says that the group's offsets are not this log's, and mirror that the log is a copy of theirs.
	replaced, mirror bool

	// journals are the retry topic's partitions, and partitions the source's.
	journals   []*oldJournal
	partitions []*partitionPlan
	events     []*event
	// keptOut are the events that must not be delivered when they are read again, with their markers.
	keptOut map[journal.Print]journal.State
	// undecided are the dead letters for which the history has no replay or discard.
	undecided map[journal.Print]bool
}

// oldJournal is a partition of the retry topic as it was found.
type oldJournal struct {
	*journal.Index[struct{}]

	// intact says that it has every event that was parked before its checkpoint.
	intact bool
}

// partitionPlan is where the group goes on in one partition of the source as it is now.
type partitionPlan struct {
	number      int32
	oldest, end int64
	commit      kafka.Commit
	// began is the first offset that is the group's business, and start the first that it reads again.
	began, start int64
	// passed is where the checkpoint's mark was found, or kafka.NoOffset.
	passed int64
	// leftOut says that events between began and start may be undelivered.
	leftOut bool
	// rewound says that start may be far behind where the group had come.
	rewound bool
	markers []journal.Entry
}

func (t *topicPlan) String() string {
	if t.Consumer == "" {
		return t.Topic
	}
	return t.Topic + " for " + t.Consumer
}

func (t *topicPlan) retryTopic() string { return t.consumer.RetryTopic(t.Topic) }

// journal returns an empty one that is not intact for a partition that has none.
func (t *topicPlan) journal(partition int32) *oldJournal {
	if int(partition) < len(t.journals) {
		return t.journals[partition]
	}
	return &oldJournal{Index: journal.NewIndex(journal.IndexOptions[struct{}]{})}
}

func (p *Plan) planTopic(ctx context.Context, source Source) (_ *topicPlan, err error) {
	t := &topicPlan{Source: source, plan: p, consumer: p.consumer(source.Consumer)}
	t.keptOut, t.undecided = map[journal.Print]journal.State{}, map[journal.Print]bool{}
	if t.subscription, t.subscribed, err = p.state.Subscription(source.Consumer, source.Topic); err != nil {
		return nil, err
	}
	if t.log, err = kafka.TopicID(p.client, source.Topic); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{
		t.readJournals, t.readPartitions, t.findStarts, t.readParked, t.readDeadLetters,
		t.coverLedgerLag, t.placeEvents, t.noteBlockedKeys, t.markIgnored,
	} {
		if err := step(ctx); err != nil {
			return nil, fmt.Errorf("%s: %w", t, err)
		}
	}
	t.describe()
	return t, nil
}

func (t *topicPlan) readJournals(ctx context.Context) error {
	count, err := groupstate.PartitionsIfAny(t.plan.client, t.retryTopic())
	if err != nil {
		return err
	}
	// Opening the producer ends the transaction of a recovery that was killed, which the readers would wait for.
	producer, err := t.open(ctx)
	if err != nil {
		return err
	}
	producer.Close()
	sameTopic := t.subscribed && t.plan.breaks.Of(t.retryTopic()) == nil
	for partition := range count {
		index := journal.NewIndex(journal.IndexOptions[struct{}]{})
		if err := scanAll(ctx, t.plan.client, t.retryTopic(), partition, index.Add); err != nil {
			return err
		}
		// Every owner writes a checkpoint first of all, so a mirror without one is empty or far behind.
		intact := sameTopic || (!t.plan.lost(t.retryTopic()) && index.Checkpoint.Offset != kafka.NoOffset)
		t.journals = append(t.journals, &oldJournal{Index: index, intact: intact})
	}
	return nil
}

func (t *topicPlan) readPartitions(ctx context.Context) error {
	client := t.plan.client
	count, err := kafka.Partitions(client, t.Topic)
	if err != nil {
		return err
	}
	commits, err := kafka.Commits(client, t.consumer.Group(), t.Topic, count)
	if err != nil {
		return err
	}
	if found := t.plan.breaks.Of(t.Topic); found != nil {
		t.replaced, t.mirror = true, found.Cause == groupstate.OtherCluster
	}
	for number := range count {
		p := &partitionPlan{number: number, commit: commits[number], passed: kafka.NoOffset}
		if p.oldest, err = kafka.Offset(ctx, client, t.Topic, number, sarama.OffsetOldest); err != nil {
			return err
		}
		if p.end, err = kafka.Offset(ctx, client, t.Topic, number, sarama.OffsetNewest); err != nil {
			return err
		}
		// Only a mirror brings a commit that names another log.
		if !t.subscribed && p.commit.Offset != kafka.NoOffset && !journal.Believable(p.commit, t.log) {
			t.replaced, t.mirror = true, true
		}
		t.partitions = append(t.partitions, p)
	}
	return nil
}

func (t *topicPlan) describe() {
	p := t.plan
	var starts []int64
	var again, leftOut int64
	for _, partition := range t.partitions {
		starts, again = append(starts, partition.start), again+partition.end-partition.start
		if partition.leftOut {
			leftOut += partition.start - partition.began
		}
		if t.replaced && !t.mirror && partition.began > partition.oldest {
			p.loss("%s partition %d: the records before offset %d are older than the group's takeover, and are never read",
				t, partition.number, partition.began)
		}
	}
	p.step("%s: read from offsets %v on, which is up to %s", t, starts, output.Count(again, "event"))
	if dead := count(t.events, func(e *event) bool { return e.state == journal.Dead }); len(t.events) > 0 {
		p.step("%s: keep %s and %s, in order", t, output.Count(dead, "dead letter"), output.Count(len(t.events)-dead, "other parked event"))
	}
	if discarded := t.markers(journal.Discarded); discarded > 0 {
		p.step("%s: keep %s out", t, output.Count(discarded, "discarded event"))
	}
	if leftOut > 0 {
		p.loss("%s: up to %s are older than the ledger and are not read again, though some may never have been posted. "+
			"`recover --from TIME` sends them, mapped afresh", t, output.Count(leftOut, "earlier event"))
	}
	if t.replaced {
		since := "before it was replaced"
		if passed := t.oldestMark(); !passed.IsZero() {
			since = "after " + stamp(passed)
		}
		p.loss("%s: events that reached only the former topic %s may not have been posted. Have the source publish them again; repeats do no harm", t, since)
	}
	for _, old := range t.journals {
		for _, request := range old.Requests() {
			p.loss("%s: the pending %s by %s is dropped; ask for it again", t, request.Verb, request.Who)
		}
	}
	p.Losses = slices.Compact(p.Losses)
}

// noteBlockedKeys lists the keys whose events --from cannot send.
func (t *topicPlan) noteBlockedKeys(context.Context) error {
	mayHaveLeftOut := t.subscription.LeftOut || !t.subscribed && !t.plan.history.recovered.IsZero()
	if !mayHaveLeftOut || t.plan.options.From.IsZero() {
		return nil
	}
	blocked := map[string]int64{}
	for _, p := range t.partitions {
		maps.Copy(blocked, t.lastEntries(p))
	}
	for _, key := range slices.Sorted(maps.Keys(blocked)) {
		t.plan.loss("%s: key %q has a dead letter or a decided event, and its events before that are not read again. "+
			"If a recovery has left one out, have the source publish it again", t, key)
	}
	return nil
}

func (t *topicPlan) markers(state journal.State) (total int) {
	for _, p := range t.partitions {
		total += count(p.markers, func(marker journal.Entry) bool { return marker.Status.State == state })
	}
	return total
}

// oldestMark returns a time up to which the group had read every partition, or zero.
func (t *topicPlan) oldestMark() (oldest time.Time) {
	for _, old := range t.journals {
		passed := old.Checkpoint.Passed
		if passed == (journal.Mark{}) {
			return time.Time{}
		}
		if at := time.UnixMilli(passed.Millis); oldest.IsZero() || at.Before(oldest) {
			oldest = at
		}
	}
	return oldest
}

func count[T any](list []T, matches func(T) bool) (count int) {
	for _, element := range list {
		if matches(element) {
			count++
		}
	}
	return count
}
