package disaster

import (
	"context"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
)

// history is what operators have decided.
type history struct {
	// whole is false if the topic was lost.
	whole bool
	// pauses are those in force.
	pauses []ops.Pause
	// recovered is the time of the last recovery, which may have moved the group to another log.
	recovered time.Time
	// decisions are the replays and discards that took effect, oldest first.
	decisions map[journal.ID][]decision
	erasures  journal.Erasures
}

type decision struct {
	at time.Time
	// marker is what keeps the event's source record from being delivered again, or empty if that does no harm.
	marker journal.State
}

func (p *Plan) readHistory(ctx context.Context) (*history, error) {
	h := &history{decisions: map[journal.ID][]decision{}, erasures: journal.Erasures{}}
	topic := p.consumer("").HistoryTopic()
	partitions, err := groupstate.PartitionsIfAny(p.client, topic)
	if err != nil || partitions == 0 {
		return h, err
	}
	h.whole = !p.lost(topic)
	return h, journal.ReadHistory(ctx, p.client, p.consumer(""), func(action *journal.Action) {
		if h.erasures.Add(action); action.Outcome.TookEffect() {
			h.add(action)
		}
	})
}

func (h *history) add(action *journal.Action) {
	topic := action.Detail
	if topic == (ops.Pause{}).Scope() {
		topic = ""
	}
	switch {
	case action.Verb == journal.Pause:
		h.pauses = append(h.pauses, ops.Pause{Order: action.Order, Topic: topic})
	case action.Verb == journal.Recover:
		h.recovered = action.Ended
	case action.Verb == journal.Resume:
		h.pauses = slices.DeleteFunc(h.pauses, func(pause ops.Pause) bool {
			return pause.Topic == topic && (action.Lifted == nil || action.Lifted.Ticket == pause.Ticket)
		})
	case action.Event != nil && (action.Verb == journal.Replay || action.Verb == journal.Discard):
		h.decisions[*action.Event] = append(h.decisions[*action.Event], decision{at: action.Ended, marker: markerOf(action)})
	}
}

func markerOf(action *journal.Action) journal.State {
	switch {
	case action.Verb == journal.Discard:
		return journal.Discarded
	case action.Corrected != nil && action.Outcome.Finished():
		return journal.Done // The source has only the unreadable value, which the ledger cannot know as posted.
	}
	return ""
}

// settled returns the decision that settled an event which became a dead letter at the given time.
func (h *history) settled(id journal.ID, dead time.Time) (decision, bool) {
	for _, decided := range h.decisions[id] {
		if !decided.at.Before(dead) {
			return decided, true
		}
	}
	return decision{}, false
}

// scanAll reads a partition to its very end. It waits for a transaction that a crashed instance has left open.
func scanAll(ctx context.Context, client sarama.Client, topic string, partition int32, visit func(*kafka.Record) error) error {
	end, err := kafka.Offset(ctx, client, topic, partition, sarama.OffsetNewest)
	if err == nil {
		_, err = kafka.Scan(ctx, client, topic, partition, sarama.OffsetOldest, end, visit)
	}
	return err
}
