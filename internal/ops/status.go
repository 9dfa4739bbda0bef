package ops

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// MaxStuck is how many stuck keys a Status lists.
const MaxStuck = 10

// Status is the whole group at one moment.
type Status struct {
	Presence

	At     time.Time     `json:"at"`
	Health Health        `json:"health"`
	Topics []TopicStatus `json:"topics"`
	// Broken says in words which topics are not those that the offsets belong to. The lag then means nothing.
	Broken []string `json:"broken,omitempty"`
	// Backlog is the sum over all topics.
	Backlog Backlog `json:"backlog"`
	// Causes group the open dead letters.
	Causes []Cause `json:"causes"`
	// Stuck are the failed events that hold up the most others, and StuckKeys counts all such.
	Stuck     []Event `json:"stuck"`
	StuckKeys int     `json:"stuckKeys"`
}

// Backlog is what is not yet delivered.
type Backlog struct {
	// Lag counts the offsets that are not committed. Parked events are not among them.
	Lag  int64 `json:"lag"`
	Dead int   `json:"dead"`
	// Retrying includes replays that are queued or under way.
	Retrying int `json:"retrying"`
	Waiting  int `json:"waiting"`
	// Held is the money of those that are dead, retrying or waiting.
	Held fscd.Totals `json:"held"`
	// Oldest is the time of the oldest of all these.
	Oldest time.Time `json:"oldest,omitzero"`
}

// TopicStatus is how far one consumer is with one topic.
type TopicStatus struct {
	Backlog

	Consumer   string            `json:"consumer"`
	Topic      string            `json:"topic"`
	Paused     bool              `json:"paused"`
	Partitions []PartitionStatus `json:"partitions"`

	// dead and retrying divide Held: what only an operator can release, and the rest.
	dead, retrying failing
	// inKafka is the money of Lag.
	inKafka fscd.Totals
	// inUse says that Kafka still has offsets of the consumer.
	inUse bool
}

// failing is some parked events.
type failing struct {
	money fscd.Totals
	// since is the earliest of their latest failures.
	since time.Time
}

func newTopicStatus(of route, state *groupstate.State) TopicStatus {
	return TopicStatus{Consumer: consumerName(of.Consumer), Topic: of.Topic, Paused: state.Paused(of.Topic), Partitions: []PartitionStatus{}}
}

// PartitionStatus is one source partition.
type PartitionStatus struct {
	Partition int32 `json:"partition"`
	// Owner is an instance's name, or empty.
	Owner string `json:"owner"`
	Lag   int64  `json:"lag"`
	// Stalled is since when it has had lag and no commit, once that is over a minute.
	Stalled time.Time           `json:"stalled,omitzero"`
	Blocker *groupstate.Blocker `json:"blocker,omitempty"`
}

func (b *Backlog) add(other Backlog) {
	b.Lag, b.Dead, b.Retrying, b.Waiting = b.Lag+other.Lag, b.Dead+other.Dead, b.Retrying+other.Retrying, b.Waiting+other.Waiting
	b.Held.Merge(other.Held)
	b.Oldest = earlier(b.Oldest, other.Oldest).UTC()
}

// Status takes lag from the brokers and parked events from the journals, so it is right also while nothing runs.
func (g *Group) Status(ctx context.Context) (status Status, err error) {
	err = g.with(ctx, needJournals, func() error {
		status = Status{At: time.Now().UTC(), Topics: []TopicStatus{}, Causes: causesOf(g.matching(Filter{}))}
		if status.Presence, err = g.presence(); err != nil {
			return err
		}
		for _, route := range slices.SortedFunc(maps.Keys(g.views), route.compare) {
			topic, err := g.topicStatus(ctx, route, &status.Presence)
			if err != nil {
				return err
			}
			status.Topics = append(status.Topics, topic)
			status.Backlog.add(topic.Backlog)
		}
		if status.Broken, err = g.broken(); err != nil {
			return err
		}
		stuck := list(g.stuck, Page{Limit: MaxStuck}, func(a, b place) int { return cmp.Or(b.Followers-a.Followers, oldestFirst(a, b)) })
		status.Stuck, status.StuckKeys = stuck.Events, stuck.Total
		status.Health, err = judge(&Facts{Presence: status.Presence, Now: status.At, State: g.groupState, Topics: status.Topics, Broken: status.Broken})
		return err
	})
	return status, err
}

// broken says in words which of the group's topics need `recover`.
func (g *Group) broken() ([]string, error) {
	var breaks groupstate.Breaks
	shared := []string{g.consumer("").HistoryTopic(), g.consumer("").LedgerTopic()}
	for _, route := range slices.SortedFunc(maps.Keys(g.views), route.compare) {
		found, err := g.groupState.Breaks(g.consumer(route.Consumer), []string{route.Topic}, shared)
		if err != nil {
			return nil, err
		}
		// A source that is gone may have been taken out of the mapping.
		breaks = append(breaks, slices.DeleteFunc(found, func(b groupstate.Break) bool { return b.Topic == route.Topic && b.Cause == groupstate.Gone })...)
	}
	return breaks.Lines(), nil
}

func (g *Group) stuck(yield func(place) bool) {
	for at := range g.matching(Filter{State: AnyState}) {
		if at.holdsLane() && at.state != Discarding && !yield(at) {
			return
		}
	}
}

func (g *Group) topicStatus(ctx context.Context, of route, presence *Presence) (TopicStatus, error) {
	status := newTopicStatus(of, g.groupState)
	for _, view := range g.views[of] {
		status.addParked(view)
	}
	unread, err := g.unread(ctx, of)
	if err != nil {
		return status, err
	}
	for index, span := range unread {
		partition, report := presence.partition(of, int32(index))
		partition.Lag, status.inUse = max(span.end-span.next, 0), status.inUse || span.committed
		backlog := Backlog{Lag: partition.Lag}
		if report != nil {
			backlog.Oldest = report.Oldest
		}
		if backlog.Oldest.IsZero() && partition.Lag > 0 {
			page, err := kafka.Fetch(ctx, g.client, of.Topic, partition.Partition, span.next)
			if err != nil && !errors.Is(err, sarama.ErrOffsetOutOfRange) {
				return status, err
			}
			if len(page.Records) > 0 {
				backlog.Oldest = page.Records[0].Time
			}
		}
		status.Partitions = append(status.Partitions, partition)
		status.add(backlog)
	}
	if of.Consumer == "" {
		unmapped := int(status.Lag)
		for _, system := range presence.Systems {
			unmapped -= system.Unsent[of.Topic].Events
			status.inKafka.Merge(system.Unsent[of.Topic].Money)
		}
		status.inKafka.AddUnknown(max(unmapped, 0))
	}
	return status, nil
}

func (t *TopicStatus) waiting() fscd.Totals {
	money := t.inKafka
	money.Merge(t.retrying.money)
	return money
}

func (t *TopicStatus) addParked(v *view) {
	var backlog Backlog
	var oldest *journal.Parked[note]
	var dead, retrying fscd.Totals
	for at := range v.places() {
		switch at.state {
		case Discarding:
			continue
		case Dead:
			backlog.Dead++
			t.dead.since = earlier(t.dead.since, at.details().last.At)
		case Waiting:
			backlog.Waiting++
		default:
			backlog.Retrying++
			t.retrying.since = earlier(t.retrying.since, at.details().last.At)
		}
		if at.state == Dead || at.Blocked {
			dead.Merge(at.held())
		} else {
			retrying.Merge(at.held())
		}
		if oldest == nil || at.Millis < oldest.Millis {
			oldest = at.Parked
		}
	}
	if oldest != nil {
		backlog.Oldest = time.UnixMilli(oldest.Millis)
	}
	t.dead.money.Merge(dead)
	t.retrying.money.Merge(retrying)
	backlog.Held = dead
	backlog.Held.Merge(retrying)
	t.add(backlog)
}

// extent is the offsets of one source partition.
type extent struct {
	// oldest and end are what the topic holds.
	oldest, end int64
	// start is where the consumer began, and next where it would go on.
	start, next int64
	// committed says that next is the brokers' own.
	committed bool
}

// unread returns the extent of each of a source topic's partitions.
func (g *Group) unread(ctx context.Context, of route) ([]extent, error) {
	partitions, err := g.partitions(of.Topic)
	if err != nil || partitions == 0 {
		return nil, err
	}
	subscription, _, err := g.subscription(of)
	if err != nil {
		return nil, err
	}
	committed, err := kafka.Committed(g.client, g.consumer(of.Consumer).Group(), of.Topic, partitions)
	if err != nil {
		return nil, err
	}
	extents := make([]extent, partitions)
	for partition := range partitions {
		span := &extents[partition]
		if span.oldest, err = kafka.Offset(ctx, g.client, of.Topic, partition, sarama.OffsetOldest); err != nil {
			return nil, err
		}
		if span.end, err = kafka.Offset(ctx, g.client, of.Topic, partition, sarama.OffsetNewest); err != nil {
			return nil, err
		}
		if int(partition) < len(subscription.Start) {
			span.start = subscription.Start[partition]
		}
		span.next = committed[partition]
		if span.committed = span.next != kafka.NoOffset; !span.committed {
			// The brokers forget the offsets of an idle group, and the journal does not.
			span.next = max(span.start, span.oldest)
			if views := g.views[of]; int(partition) < len(views) {
				span.next = max(span.next, views[partition].Checkpoint.Offset)
			}
		}
	}
	return extents, nil
}
