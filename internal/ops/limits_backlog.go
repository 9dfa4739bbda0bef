package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/limits"
)

// Surveyor reads and maps a topic's backlog into a survey. It needs the sources and the mapping, which a Group lacks.
type Surveyor func(context.Context, *limits.Survey) error

// Outlook is what a topic's backlog would post, and whether the limits have room for it.
type Outlook struct {
	limits.Backlog

	Needs []Need `json:"needs"`
}

// Need is what a backlog asks of one limit.
type Need struct {
	Limit Limit `json:"limit"`
	// Adds is what the whole backlog adds to the limit.
	Adds string `json:"adds"`
	// Lacks is the grant that it needs, and RestLacks the one that it needs without the chosen events. They are empty if there is room.
	Lacks     string `json:"lacks,omitempty"`
	RestLacks string `json:"restLacks,omitempty"`
}

// ChooseAmount makes a choice one of the events with at least an amount. Both texts may be empty.
// A currency alone chooses the events with any amount in it.
func ChooseAmount(choice *limits.Choice, amount, currency string) (err error) {
	choice.Currency = fscd.Currency(strings.ToUpper(strings.TrimSpace(currency)))
	if amount == "" && choice.Currency == "" {
		return nil
	} else if amount == "" {
		amount = limits.Number(1, choice.Currency)
	}
	if choice.MinAmount, err = config.ParseSum(amount, choice.Currency); err != nil {
		return refuse("the least amount %v", err)
	}
	return nil
}

// PlanSurvey returns an empty survey of a topic. Without a topic, it is of the one that a limit has paused.
func (g *Group) PlanSurvey(ctx context.Context, topic string, choice limits.Choice) (*limits.Survey, error) {
	survey := &limits.Survey{Choice: choice, Backlog: limits.Backlog{Topic: topic, Routes: []limits.RoutePart{}, Largest: []limits.LargeEvent{}}}
	var err error
	if survey.Limits, err = g.limitStatuses(ctx); err != nil {
		return nil, err
	}
	return survey, g.with(ctx, stateOnly, func() error {
		if survey.Topic, err = g.postingTopic(topic); err == nil {
			survey.SetAsides, err = limits.ReadSetAsides(g.groupState)
		}
		return err
	})
}

func (g *Group) postingTopic(topic string) (string, error) {
	if topic == "" {
		trips, err := limits.Trips(g.groupState)
		tripped := slices.Sorted(maps.Keys(trips))
		switch {
		case err != nil:
			return "", err
		case len(tripped) == 0:
			return "", refuse("no limit has paused a topic, so name one")
		case len(tripped) > 1:
			return "", refuse("limits have paused %s, so name one of them", strings.Join(tripped, " and "))
		}
		return tripped[0], nil
	}
	routes, err := g.routes()
	var topics []string
	for _, route := range routes {
		if route.Consumer == "" {
			topics = append(topics, route.Topic)
		}
	}
	if err == nil && !slices.Contains(topics, topic) {
		err = &Refusal{Message: fmt.Sprintf("the adapter has not read a topic %q; it reads: %s", topic, strings.Join(topics, ", ")), NotFound: true}
	}
	return topic, err
}

// Outlook holds a backlog against what the limits have left now.
func (g *Group) Outlook(ctx context.Context, backlog limits.Backlog) (Outlook, error) {
	statuses, err := g.limitStatuses(ctx)
	outlook := Outlook{Backlog: backlog, Needs: []Need{}}
	for i := range statuses {
		status := &statuses[i]
		lacks := func(cost int64) string {
			if cost <= status.Left {
				return ""
			}
			return limits.Number(cost-status.Left, status.Currency)
		}
		if cost := backlog.All.Costs[status.Name]; status.Covers(backlog.Topic) {
			outlook.Needs = append(outlook.Needs, Need{
				Limit: limitOf(status), Adds: limits.Number(cost, status.Currency), Lacks: lacks(cost), RestLacks: lacks(cost - backlog.Chosen.Costs[status.Name]),
			})
		}
	}
	return outlook, err
}

// SetAside makes dead letters of the chosen events of a paused topic's backlog, when the topic goes on. Its order must say why.
// Unless keepPaused is set, it ends a limit's pause of the topic. It reports whether the topic is still paused.
func (g *Group) SetAside(ctx context.Context, decision limits.SetAside, keepPaused bool) (paused bool, err error) {
	if decision.Order, err = Stamp(decision.Order); err != nil {
		return false, err
	}
	if decision.Why == "" {
		return false, refuse("setting events aside needs a reason, which the history and each dead letter keep")
	}
	err = g.with(ctx, stateOnly, func() error {
		if decision.Topic, err = g.postingTopic(decision.Topic); err != nil {
			return err
		}
		if !g.groupState.Paused(decision.Topic) {
			return refuse("%s is not paused, so its backlog may be posted before it is set aside; pause it first", decision.Topic)
		}
		if err := g.checkEnds(ctx, decision.Topic, decision.Ends); err != nil {
			return err
		}
		if err := groupstate.Put(ctx, g.groupState, limits.SetAsidePrefix+decision.Ticket, decision); err != nil {
			return err
		}
		detail := fmt.Sprintf("%s of %s, below the offsets %v; their code is %s", &decision.Choice, decision.Topic, decision.Ends, decision.Ticket)
		if err := g.recordApplied(ctx, journal.Action{Order: decision.Order, Verb: journal.SetAside, Key: decision.Choice.Key, Detail: detail}); err != nil {
			return fmt.Errorf("the events are set aside, but that is not in the history: %w", err)
		}
		if !keepPaused {
			err = limits.Lift(ctx, g.groupState, decision.Topic)
		}
		paused = g.groupState.Paused(decision.Topic)
		return err
	})
	return paused, err
}

// checkEnds keeps a decision from reaching events that nobody has seen, because they have yet to come.
func (g *Group) checkEnds(ctx context.Context, topic string, ends []int64) error {
	partitions, err := g.partitions(topic)
	if err == nil && (len(ends) == 0 || len(ends) > int(partitions)) {
		return refuse("the backlog's ends are needed, one for each of the %d partitions of %s", partitions, topic)
	}
	for partition := 0; partition < len(ends) && err == nil; partition++ {
		var end int64
		if end, err = kafka.Offset(ctx, g.client, topic, int32(partition), sarama.OffsetNewest); err == nil && ends[partition] > end {
			return refuse("%s ends at offset %d, not %d; look at the backlog again", partitionName(topic, int32(partition)), end, ends[partition])
		}
	}
	return err
}
