// Package disaster makes a group usable again after a topic was lost or made
// anew, or the cluster was replaced. It is the `recover` command.
//
// It sends nothing to SAP. For each source topic it finds a place from which
// reading again skips nothing, moves the parked events to their offsets in the
// log as it is now, and records the new identities. Those are written last, so a
// recovery that was interrupted keeps `run` stopped and can be repeated.
package disaster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

// Source is a topic that a consumer reads. The adapter's own consumer has no name.
type Source struct{ Consumer, Topic string }

// Options say what to recover.
type Options struct {
	Kafka config.Kafka
	// Sources are those of the configuration. The group's state adds the rest, unless it is lost.
	Sources []Source
	// From, if not zero, also has the events since then read again that are older than the ledger.
	From time.Time
}

// Plan is what was found and will be done, in words.
type Plan struct {
	Found []string
	Steps []string
	// Losses cannot be recovered, or only by someone else.
	Losses []string

	options Options
	client  sarama.Client
	state   *groupstate.State
	breaks  groupstate.Breaks
	history *history
	ledger  ledgerReach
	topics  []*topicPlan
	pauses  []ops.Pause
}

// Needed reports whether there is anything to do.
func (p *Plan) Needed() bool { return len(p.breaks) > 0 || len(p.topics) > 0 }

func (p *Plan) step(format string, args ...any) {
	p.Steps = append(p.Steps, fmt.Sprintf(format, args...))
}

func (p *Plan) loss(format string, args ...any) {
	p.Losses = append(p.Losses, fmt.Sprintf(format, args...))
}

func (p *Plan) consumer(name string) journal.Consumer {
	return journal.Consumer{Base: p.options.Kafka.Group, Name: name}
}

func (p *Plan) stateTopic() string { return groupstate.Spec(p.options.Kafka.Group).Name }

func (p *Plan) sharedTopics() []string {
	return []string{p.stateTopic(), p.consumer("").HistoryTopic(), p.consumer("").LedgerTopic()}
}

// lost reports whether a topic's records are gone. On another cluster they may have been mirrored.
func (p *Plan) lost(topic string) bool {
	found := p.breaks.Of(topic)
	return found != nil && found.Cause != groupstate.OtherCluster
}

// Examine changes nothing. The client must come from kafka.Connect, and stay open for Apply.
func Examine(ctx context.Context, client sarama.Client, options Options) (*Plan, error) {
	p := &Plan{options: options, client: client, state: groupstate.New(client, options.Kafka.Group)}
	if options.From.After(time.Now()) {
		return nil, fmt.Errorf("--from is %s, which is not in the past", stamp(options.From))
	}
	affected, err := p.findBreaks(ctx)
	if err != nil || (len(p.breaks) == 0 && len(affected) == 0) {
		return p, err
	}
	if err := p.awaitStopped(ctx, affected); err != nil {
		return nil, err
	}
	if p.history, err = p.readHistory(ctx); err != nil {
		return nil, err
	}
	if p.ledger, err = p.readLedgerReach(ctx); err != nil {
		return nil, err
	}
	for _, source := range affected {
		topic, err := p.planTopic(ctx, source)
		if err != nil {
			return nil, err
		}
		p.topics = append(p.topics, topic)
	}
	p.planShared()
	return p, nil
}

// findBreaks returns the sources whose position or parked events need work.
func (p *Plan) findBreaks(ctx context.Context) (affected []Source, err error) {
	if err := p.state.Refresh(ctx); err != nil {
		return nil, err
	}
	subscriptions, err := groupstate.All[groupstate.Subscription](p.state, groupstate.SubscriptionPrefix)
	if err != nil {
		return nil, err
	}
	sources := slices.Clone(p.options.Sources)
	for _, key := range slices.Sorted(maps.Keys(subscriptions)) {
		if source := (Source{subscriptions[key].Consumer, subscriptions[key].Topic}); !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	if p.breaks, err = p.state.Breaks(p.consumer(""), nil, p.sharedTopics()); err != nil {
		return nil, err
	}
	var leftOut []Source
	for _, source := range sources {
		breaks, err := p.state.Inspect(ctx, p.consumer(source.Consumer), []string{source.Topic}, nil)
		if err != nil {
			return nil, err
		}
		switch missing := breaks.Of(source.Topic); {
		case missing != nil && missing.Cause == groupstate.Gone && slices.Contains(p.options.Sources, source):
			return nil, fmt.Errorf("source topic %s does not exist; create or mirror it, and run this again", source.Topic)
		case missing != nil && missing.Cause == groupstate.Gone:
			// It is no longer read, and whoever reads it again will be stopped.
		case len(breaks) > 0:
			p.breaks, affected = append(p.breaks, breaks...), append(affected, source)
		case subscriptions[source.Consumer+"/"+source.Topic].LeftOut && !p.options.From.IsZero():
			leftOut = append(leftOut, source)
		}
	}
	p.Found = p.breaks.Lines()
	return append(affected, leftOut...), nil
}

// awaitStopped gives the brokers time to notice an instance that was killed.
func (p *Plan) awaitStopped(ctx context.Context, sources []Source) error {
	admin, err := sarama.NewClusterAdminFromClient(p.client) // closing it would close the client
	if err != nil {
		return err
	}
	groups := []string{p.consumer("").Group()}
	for _, source := range sources {
		groups = append(groups, p.consumer(source.Consumer).Group())
	}
	deadline := time.Now().Add(p.options.Kafka.SessionTimeout + 5*time.Second)
	for {
		described, err := admin.DescribeConsumerGroups(slices.Compact(slices.Sorted(slices.Values(groups))))
		if err != nil {
			return fmt.Errorf("members of group %s: %w", groups[0], err)
		}
		busy := slices.IndexFunc(described, func(group *sarama.GroupDescription) bool { return len(group.Members) > 0 })
		if busy < 0 {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("group %s has %s running; stop them all, and run this again",
				described[busy].GroupId, output.Count(len(described[busy].Members), "instance"))
		}
		if err := kafka.Sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
}

func (p *Plan) planShared() {
	if p.lost(p.stateTopic()) {
		p.pauses = p.history.pauses
		for _, pause := range p.pauses {
			p.step("put the pause of %s by %s back in force, as the history has it", pause.Scope(), pause.Who)
		}
		if !p.history.whole {
			p.loss("whether posting was paused is not known; if it was, run `pause` before you start an adapter")
		}
		p.loss("the next instance to start sets the group's mapping identities and SAP system anew, so check its configuration")
	}
	if !p.history.whole {
		p.loss("the history is lost: who replayed, corrected and discarded what is no longer on record")
	}
	if p.ledger.lost {
		p.loss("the ledger is lost: an earlier event that comes again is mapped afresh, and only SAP's duplicate check knows it")
	}
	p.step("record the topics as they are now, so that `run` starts")
}

// Apply carries the plan out, and puts that in the history.
func (p *Plan) Apply(ctx context.Context, order journal.Order) error {
	order, err := ops.Stamp(order)
	if err != nil {
		return err
	}
	var sources []Source
	for _, topic := range p.topics {
		sources = append(sources, topic.Source)
	}
	// The plan may have waited long for its confirmation.
	if err := p.awaitStopped(ctx, sources); err != nil {
		return err
	}
	group := p.consumer("")
	for _, spec := range []kafka.Topic{groupstate.Spec(group.Base), group.HistorySpec()} {
		if err := kafka.EnsureTopic(ctx, p.client, p.options.Kafka, spec); err != nil {
			return err
		}
	}
	if err := p.state.DoubtObjects(ctx); err != nil {
		return err
	}
	for _, pause := range p.pauses {
		if err := p.state.Pause(ctx, pause); err != nil {
			return err
		}
	}
	detail := output.Shorten(strings.Join(slices.Concat(p.Found, p.Steps, p.Losses), "\n"), 20_000)
	action := journal.Action{Order: order, Verb: journal.Recover, Outcome: journal.Applied, Ended: time.Now().UTC(), Detail: detail}
	// Before the first identity changes, since the losses would not be found a second time.
	if err := kafka.Append(ctx, p.client, action.Record(group)); err != nil {
		return err
	}
	for _, topic := range p.topics {
		if err := topic.apply(ctx); err != nil {
			return err
		}
	}
	return p.adoptShared(ctx)
}

func (p *Plan) adoptShared(ctx context.Context) error {
	if p.ledger.lost {
		subscriptions, err := groupstate.All[groupstate.Subscription](p.state, groupstate.SubscriptionPrefix)
		if err != nil {
			return err
		}
		for _, subscription := range subscriptions {
			subscription.Recorded = false
			if err := groupstate.Put(ctx, p.state, subscription.Key(), subscription); err != nil {
				return err
			}
		}
		// The next `run` makes it anew, with its configured settings, and adopts it.
		if err := p.state.Delete(ctx, groupstate.OwnTopicPrefix+p.consumer("").LedgerTopic()); err != nil {
			return err
		}
	}
	for _, topic := range slices.Backward(p.sharedTopics()) {
		if p.breaks.Of(topic) != nil && (topic != p.consumer("").LedgerTopic() || !p.ledger.lost) {
			if err := p.state.Readopt(ctx, topic); err != nil {
				return err
			}
		}
	}
	return nil
}

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }
