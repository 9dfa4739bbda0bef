package ops

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/adapter/wire"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// Pending is the outcome of a request that has not ended.
const Pending journal.Outcome = "pending"

// Action is one line of the history. A pending one has no Ended.
type Action struct {
	journal.Order

	Verb    journal.Verb    `json:"verb"`
	Outcome journal.Outcome `json:"outcome"`
	Ended   time.Time       `json:"ended,omitzero"`
	// Event is nil for what concerns no single event.
	Event   *journal.ID `json:"event,omitempty"`
	Key     string      `json:"key,omitempty"`
	EventID string      `json:"eventId,omitempty"`
	Detail  string      `json:"detail,omitempty"`
	// Held is the money that a discard gave up.
	Held fscd.Totals `json:"held,omitzero"`
	// Count is how many events a repost queued.
	Count int `json:"count,omitempty"`
	// Corrected is the payload that a replay brought in place of the source's.
	Corrected string `json:"corrected,omitempty"`
	// NewIdentities says that a replay was allowed to post under other identities than an earlier attempt.
	NewIdentities bool `json:"newIdentities,omitempty"`
	// Released is, in words, the money that a replay was allowed to post although the mapping's require stops it.
	Released string `json:"released,omitempty"`
}

// HistoryFilter selects actions. The zero value selects all.
type HistoryFilter struct {
	Event *journal.ID
	Verb  journal.Verb
	Who   string
	Key   string
	// Text is looked for in the key, the event's id, the name and the reason, in any case.
	Text string
	// Since and Until apply to when an action ended, or a pending one was asked for.
	Since, Until time.Time
}

// History is a page of actions: the pending ones, then the rest, newest first.
type History struct {
	Actions []Action `json:"actions"`
	Total   int      `json:"total"`
}

// History returns who did what, when, why and with what outcome.
func (g *Group) History(ctx context.Context, filter HistoryFilter, page Page) (history History, err error) {
	err = g.with(ctx, needJournals|needHistory, func() error {
		history, err = g.actions(ctx, filter, page)
		return err
	})
	return history, err
}

func (g *Group) actions(ctx context.Context, filter HistoryFilter, page Page) (History, error) {
	filter.Text = strings.ToLower(filter.Text)
	pending := g.pending(filter)
	ended := slices.Collect(g.history.matching(filter))
	history := History{Actions: []Action{}, Total: len(pending) + len(ended)}
	from, to := page.bounds(history.Total)
	for _, asked := range pending[min(from, len(pending)):min(to, len(pending))] {
		history.Actions = append(history.Actions, asked.describe())
	}
	first := len(history.Actions)
	err := g.readActions(ctx, ended[max(from-len(pending), 0):max(to-len(pending), 0)], func(stored *journal.Action) {
		history.Actions = append(history.Actions, actionOf(stored))
	})
	slices.Reverse(history.Actions[first:])
	return history, err
}

func actionOf(stored *journal.Action) Action {
	if !stored.Erased.IsZero() {
		stored.Detail = "erased on " + stored.Erased.Format(time.DateOnly)
	}
	action := Action{
		Order: stored.Order, Verb: stored.Verb, Outcome: stored.Outcome, Ended: stored.Ended.UTC(),
		Event: subject(stored.Verb, stored.Event), Key: stored.Key, EventID: stored.EventID,
		Detail: describePartition(stored.Verb, stored.Event, stored.Detail), Count: stored.Count, Corrected: string(stored.Corrected),
		NewIdentities: stored.NewIdentities, Released: stored.Released,
	}
	if stored.Verb == journal.Discard && stored.Outcome == journal.Applied && stored.Event != nil {
		action.Held = moneyOf(stored.Event.Consumer, stored.Held)
	}
	if stored.Lifted != nil {
		action.Detail += ", paused by " + stored.Lifted.Who
	}
	return action
}

// subject drops a repost's id, which names only a partition.
func subject(verb journal.Verb, id *journal.ID) *journal.ID {
	if verb == journal.Repost {
		return nil
	}
	return id
}

func describePartition(verb journal.Verb, id *journal.ID, detail string) string {
	if verb != journal.Repost || id == nil {
		return detail
	}
	if detail != "" {
		detail = ": " + detail
	}
	return partitionName(id.Topic, id.Partition) + detail
}

// readActions visits, oldest first, the actions of lines that are given newest first.
func (g *Group) readActions(ctx context.Context, lines []*line, visit func(*journal.Action)) error {
	offsets := make([]int64, 0, len(lines))
	for _, line := range slices.Backward(lines) {
		offsets = append(offsets, line.stored)
	}
	return recordsAt(ctx, g.client, g.history.topic, 0, offsets, func(record *kafka.Record) error {
		action, err := journal.DecodeAction(record)
		if err == nil {
			visit(&action)
		}
		return err
	})
}

// pendingLine is a request that is still on its journal.
type pendingLine struct {
	line

	order         *journal.Order
	newIdentities bool
}

func (p *pendingLine) describe() Action {
	return Action{
		Order: *p.order, Verb: p.verb, Outcome: Pending, Event: subject(p.verb, &p.id), Key: p.key,
		Detail: describePartition(p.verb, &p.id, ""), NewIdentities: p.newIdentities,
	}
}

func (g *Group) pending(filter HistoryFilter) (lines []*pendingLine) {
	for _, view := range g.allViews() {
		for _, asked := range view.Requests() {
			order := &asked.Order
			candidate := line{
				millis: order.At.UnixMilli(), id: view.id(asked.Position), verb: asked.Verb, who: order.Who,
				key: string(wire.KeyText(asked.Event.Key)), action: ActionID(order.Ticket), words: order.Why,
			}
			if filter.matches(&candidate) {
				lines = append(lines, &pendingLine{candidate, order, asked.ForgetMemo})
			}
		}
	}
	slices.SortFunc(lines, func(a, b *pendingLine) int {
		if a.millis != b.millis {
			return cmp.Compare(b.millis, a.millis)
		}
		return cmp.Compare(b.order.Ticket, a.order.Ticket)
	})
	return lines
}

// historyIndex holds what filters need of each action. The history never expires, so the rest stays in Kafka.
type historyIndex struct {
	tail

	lines []line
}

type line struct {
	stored, millis int64
	id             journal.ID
	verb           journal.Verb
	outcome        journal.Outcome
	who, key       string
	// action is the ActionID. words are the reason, and the detail of what concerns no event, such as a paused topic.
	action, words string
	corrected     bool
	original      journal.Original
}

func newHistoryIndex(topic string) *historyIndex { return &historyIndex{tail: newTail(topic, 0)} }

// refresh reads on. Lines that an erasure has written again take the places of their originals.
func (h *historyIndex) refresh(ctx context.Context, client sarama.Client, all bool) error {
	rewritten := false
	err := h.read(ctx, client, all, func(record *kafka.Record) error {
		original, moved := journal.OriginalOf(record)
		rewritten = rewritten || moved
		return h.add(record, original)
	})
	if rewritten {
		h.lines = journal.AsFirstWritten(h.lines, func(l line) journal.Original { return l.original })
	}
	return err
}

func (h *historyIndex) add(record *kafka.Record, original journal.Original) error {
	action, err := journal.DecodeAction(record)
	if err != nil {
		return err
	}
	added := line{
		stored: record.Offset, original: original, millis: action.Ended.UnixMilli(), key: action.Key, corrected: action.Corrected != nil,
		verb: shared(action.Verb), outcome: shared(action.Outcome), who: shared(action.Who),
		action: shared(ActionID(action.Ticket)), words: shared(action.Why),
	}
	if id := action.Event; id != nil {
		added.id = journal.ID{Consumer: shared(id.Consumer), Topic: shared(id.Topic), Partition: id.Partition, Position: id.Position}
	} else {
		added.words += "\n" + action.Detail
	}
	h.lines = append(h.lines, added)
	return nil
}

// shared returns a copy of text that many lines have in common.
func shared[T ~string](text T) T { return unique.Make(text).Value() }

// matching walks the lines that the filter selects, newest first.
func (h *historyIndex) matching(filter HistoryFilter) iter.Seq[*line] {
	return func(yield func(*line) bool) {
		for i := len(h.lines) - 1; i >= 0; i-- {
			if filter.matches(&h.lines[i]) && !yield(&h.lines[i]) {
				return
			}
		}
	}
}

func (f *HistoryFilter) matches(l *line) bool {
	return (f.Event == nil || (*f.Event == l.id && l.verb != journal.Repost)) &&
		wanted(f.Verb, l.verb) && wanted(f.Who, l.who) && (wanted(f.Key, l.key) || wire.HasKey([]byte(l.key), f.Key)) && within(l.millis, f.Since, f.Until) &&
		(f.Text == "" || strings.Contains(l.searchText(), f.Text))
}

func (l *line) searchText() string {
	text := l.key + "\n" + l.who + "\n" + l.words
	if l.id != (journal.ID{}) {
		text += "\n" + l.id.String()
	}
	return strings.ToLower(text)
}

// recordApplied puts a change in the history. It is in force, so a caller who leaves now must not keep it out.
func (g *Group) recordApplied(ctx context.Context, action journal.Action) error {
	action.Outcome, action.Ended = journal.Applied, time.Now().UTC()
	return kafka.Append(context.WithoutCancel(ctx), g.client, action.Record(g.consumer("")))
}
