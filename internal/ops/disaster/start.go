package disaster

import (
	"context"
	"errors"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

var errFound = errors.New("found")

// findStarts decides for each partition where the group goes on.
func (t *topicPlan) findStarts(ctx context.Context) (err error) {
	for _, p := range t.partitions {
		if old := t.journal(p.number); t.replaced && old.intact {
			if p.passed, err = t.find(ctx, p, old.Checkpoint.Passed); err != nil {
				return err
			}
			t.mirror = t.mirror || p.passed != kafka.NoOffset
		}
	}
	t.mirror = t.mirror && int32(len(t.partitions)) >= t.subscription.Partitions
	for _, p := range t.partitions {
		if p.began, err = t.takeover(ctx, p); err != nil {
			return err
		}
		if err := t.findStart(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// find returns the offset of a mark's place, or kafka.NoOffset if the partition lacks the marked record.
func (t *topicPlan) find(ctx context.Context, p *partitionPlan, mark journal.Mark) (int64, error) {
	if mark.Digest == "" {
		return kafka.NoOffset, nil
	}
	from, err := t.offsetAt(ctx, p, time.UnixMilli(mark.Millis))
	if err != nil {
		return 0, err
	}
	// If a mirror has written it twice, the first copy is the safe one.
	at, err := kafka.Scan(ctx, t.plan.client, t.Topic, p.number, from, kafka.ToStable, func(record *kafka.Record) error {
		if record.Time.UnixMilli() == mark.Millis && journal.PrintOf(record) == mark.Print {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return at + 1, nil
	}
	return kafka.NoOffset, err
}

// offsetAt also works for records whose producer gave them no time.
func (t *topicPlan) offsetAt(ctx context.Context, p *partitionPlan, at time.Time) (int64, error) {
	if at.UnixMilli() <= 0 {
		return p.oldest, nil
	}
	offset, err := kafka.OffsetAt(ctx, t.plan.client, t.Topic, p.number, at)
	return min(offset, p.end), err
}

// beganMarks returns where the group took over in the log that it has read, or nil if that is lost.
func (t *topicPlan) beganMarks() (marks []journal.Mark) {
	if t.subscribed {
		return t.subscription.Began
	}
	for _, old := range t.journals {
		if old.Checkpoint.Log == (kafka.LogID{}) {
			return nil
		}
		marks = append(marks, old.Checkpoint.Began)
	}
	return marks
}

// takeover returns the first offset that the group may read. What lies before it may have been booked by other means.
func (t *topicPlan) takeover(ctx context.Context, p *partitionPlan) (int64, error) {
	marks := t.beganMarks()
	if starts := t.subscription.Start; !t.replaced && int(p.number) < len(starts) && (marks != nil || t.subscription.Log == kafka.LogID{}) {
		return max(starts[p.number], p.oldest), nil
	}
	var mark journal.Mark
	if t.replaced && !t.mirror {
		// Keys may lie in other partitions now.
		for _, began := range marks {
			mark.Millis = max(mark.Millis, began.Millis)
		}
	} else if int(p.number) < len(marks) {
		mark = marks[p.number]
	}
	return t.offsetOf(ctx, p, mark)
}

// offsetOf is find, but goes by the mark's time if the record is not there.
func (t *topicPlan) offsetOf(ctx context.Context, p *partitionPlan, mark journal.Mark) (int64, error) {
	if found, err := t.find(ctx, p, mark); err != nil || found != kafka.NoOffset {
		return found, err
	}
	if mark.Millis <= 0 {
		return p.oldest, nil
	}
	return t.offsetAt(ctx, p, time.UnixMilli(mark.Millis+1))
}

func (t *topicPlan) findStart(ctx context.Context, p *partitionPlan) error {
	old := t.journal(p.number)
	position := groupstate.Position{Commit: p.commit, Checkpoint: old.Checkpoint}.Offset(t.log)
	exact := true
	switch {
	case old.intact && !t.replaced && position != kafka.NoOffset:
		p.start = position
	case p.passed != kafka.NoOffset:
		p.start = p.passed
	default:
		var err error
		if p.start, err = t.estimateStart(ctx, p); err != nil {
			return err
		}
		exact = false
	}
	if from := t.plan.options.From; !from.IsZero() {
		offset, err := t.offsetAt(ctx, p, from)
		if err != nil {
			return err
		}
		p.start = min(p.start, max(offset, p.began))
	}
	if p.start < p.oldest {
		t.plan.loss("%s partition %d: Kafka has removed offsets %d to %d before they were delivered. Have the source send those events again",
			t, p.number, p.start, p.oldest-1)
		p.start = p.oldest
	}
	p.leftOut, p.rewound = !exact && p.start > p.began, !exact || !t.plan.options.From.IsZero()
	return nil
}

// estimateStart is for a partition where the group's exact place is lost. It goes back as far as the ledger
// would recognise a repeat, and further only to events that the group had not finished by its own account.
func (t *topicPlan) estimateStart(ctx context.Context, p *partitionPlan) (int64, error) {
	unread := t.subscribed && p.number >= max(t.subscription.Partitions, t.subscription.GrownTo)
	if unread || (t.subscription.Recorded && t.plan.ledger.whole) {
		return p.began, nil
	}
	var times []time.Time
	if since := t.plan.ledger.since; !since.IsZero() {
		times = append(times, since)
	}
	if old := t.journal(p.number); old.intact && old.Checkpoint.Passed != (journal.Mark{}) {
		times = append(times, time.UnixMilli(old.Checkpoint.Passed.Millis))
	}
	start, known := p.end, len(times) > 0 || !t.plan.options.From.IsZero() || p.began == p.end
	// A mirror translates a commit to the same record or an earlier one.
	if p.commit.Offset != kafka.NoOffset && p.commit.Offset <= p.end {
		start, known = p.commit.Offset, true
	}
	if !known {
		return 0, errors.New("no ledger, retry topic or committed offset tells how far the group had come. " +
			"Run this again with --from and a time before the oldest event that may not have been posted")
	}
	for _, at := range times {
		offset, err := t.offsetAt(ctx, p, at)
		if err != nil {
			return 0, err
		}
		start = min(start, offset)
	}
	return max(start, p.began), nil
}
