package ops

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// MaxPayloadBytes limits a corrected payload, which the history keeps for ever.
const MaxPayloadBytes = 1 << 20

// Selection is the open dead letters to act on, as they were when selected.
// One that has failed again since is left alone.
type Selection struct {
	Events []Event
	// Settled says, for each id that needs nothing more, why.
	Settled []string
	// Named says that they were selected by their ids.
	Named bool
}

// Select returns the open dead letters that match, whatever filter.State says.
func (g *Group) Select(ctx context.Context, filter Filter) (Selection, error) {
	filter.State = Dead
	listing, err := g.List(ctx, filter, Page{})
	return Selection{Events: listing.Events}, err
}

// SelectIDs returns those of the events that are open dead letters. One that was
// replayed or discarded before is no error. One that never was a dead letter is a Refusal.
func (g *Group) SelectIDs(ctx context.Context, ids ...journal.ID) (selection Selection, err error) {
	selection.Named = true
	err = g.with(ctx, needJournals|needHistory, func() error {
		named := map[journal.ID]*Event{}
		for _, id := range ids {
			named[id] = nil
		}
		var places []place
		for at := range g.matching(Filter{State: AnyState}) {
			if _, ok := named[at.id()]; ok {
				places = append(places, at)
			}
		}
		for _, event := range eventsAt(places) {
			named[event.ID] = &event
		}
		for _, id := range ids {
			if event, first := named[id]; first {
				delete(named, id)
				if err := g.choose(&selection, id, event); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return selection, err
}

func (g *Group) choose(selection *Selection, id journal.ID, event *Event) error {
	switch {
	case event == nil:
		message, known := g.fate(id)
		if !known {
			return &Refusal{Message: message, NotFound: true}
		}
		selection.Settled = append(selection.Settled, message)
	case event.State == Dead:
		selection.Events = append(selection.Events, *event)
	case event.State == Replaying || event.State == Discarding || event.Version > 0:
		selection.Settled = append(selection.Settled, fmt.Sprintf("%s is %s already", id, event.State))
	case event.Behind != nil:
		return refuse("%s is not a dead letter: it waits behind %s, and follows by itself once that is settled", id, event.Behind)
	default:
		return refuse("%s is not a dead letter: it is %s, and runs by itself", id, event.State)
	}
	return nil
}

// Replay says how dead letters are queued again.
type Replay struct {
	// Order needs Who, and may have Verified and Why.
	Order journal.Order
	// Rate is the most events to queue in a second. Zero is no limit.
	Rate int
	// Payload, if not nil, is JSON that takes the place of one unreadable event's value. The order must then say why.
	Payload []byte
	// NewIdentities are the dead letters that may post under other identities than an attempt that may have reached SAP.
	NewIdentities map[journal.ID]bool
	// Release lets one dead letter pass the objection that stopped it. The order must then say why.
	Release bool
}

// AcceptNewIdentities extends NewIdentities to a whole selection, which must have been made by id.
func (r *Replay) AcceptNewIdentities(selection Selection) error {
	if !selection.Named {
		return refuse("new identities are accepted only for dead letters that are named by id")
	}
	r.NewIdentities = map[journal.ID]bool{}
	for i := range selection.Events {
		r.NewIdentities[selection.Events[i].ID] = true
	}
	return nil
}

// Check refuses what Group.Replay would, for a dry run.
func (r *Replay) Check(selection Selection) error {
	for i := range selection.Events {
		if event := &selection.Events[i]; r.NewIdentities[event.ID] && event.Reason != failure.IdentityChanged {
			return refuse("%s is not marked %s but %s, so nobody has seen which identities would change; replay it without the override first",
				event.ID, failure.IdentityChanged, event.Reason)
		}
	}
	switch {
	case r.Rate < 0:
		return refuse("the rate is %d; it must be events a second, or 0 for no limit", r.Rate)
	case r.Release:
		return r.checkRelease(selection)
	case r.Payload == nil:
		return nil
	case len(selection.Events) > 1:
		return refuse("a corrected payload is for one dead letter, and %d are selected", len(selection.Events))
	case !selection.Named:
		return refuse("a corrected payload is for a dead letter that is named by id")
	case len(r.Payload) > MaxPayloadBytes:
		return refuse("the corrected payload is larger than %d bytes", MaxPayloadBytes)
	}
	var document json.RawMessage
	if err := json.Unmarshal(r.Payload, &document); err != nil {
		return refuse("the corrected payload is not JSON: %v", err)
	}
	switch {
	case document[0] != '{' || !utf8.Valid(document):
		return refuse("the corrected payload must be one JSON object in UTF-8, as an event is")
	case len(selection.Events) == 1 && !selection.Events[0].correctable:
		return refuse("a corrected payload is only for an event that cannot be read, and %s has failed otherwise (%s); "+
			"mend the cause and replay it, or discard it and have the source send the right one", selection.Events[0].ID, selection.Events[0].Reason)
	case strings.TrimSpace(r.Order.Why) == "":
		return refuse("a corrected payload needs a reason, which the history keeps")
	}
	return nil
}

func (r *Replay) checkRelease(selection Selection) error {
	switch {
	case r.Payload != nil:
		return refuse("a release is for the event as the source sent it, and takes no corrected payload")
	case strings.TrimSpace(r.Order.Why) == "":
		return refuse("a release needs a reason, which the history keeps")
	}
	return selection.CheckRelease()
}

// CheckRelease refuses a selection that cannot be released.
func (s Selection) CheckRelease() error {
	switch {
	case !s.Named || len(s.Events) > 1:
		return refuse("a release is for one dead letter, named by its id")
	case len(s.Events) == 1 && s.Events[0].release == nil:
		return refuse("a release is only for an event that the mapping's require has stopped, or that has the code old-state; %s has failed with: %s", s.Events[0].ID, s.Events[0].Error)
	}
	return nil
}

// Replay gives each dead letter one more attempt, in its place in its lane.
func (g *Group) Replay(ctx context.Context, selection Selection, replay Replay, watch Watch) (Progress, error) {
	if err := replay.Check(selection); err != nil {
		return Progress{}, err
	}
	template := journal.Request{Order: replay.Order, Verb: journal.Replay}
	template.Event.Value = replay.Payload
	return g.decide(ctx, selection, template, replay, watch)
}

// Discard drops dead letters for good and releases their followers. The order must say why.
func (g *Group) Discard(ctx context.Context, selection Selection, order journal.Order, watch Watch) (Progress, error) {
	if strings.TrimSpace(order.Why) == "" {
		return Progress{}, refuse("a discard needs a reason, which the history keeps")
	}
	return g.decide(ctx, selection, journal.Request{Order: order, Verb: journal.Discard}, Replay{}, watch)
}

func (g *Group) decide(ctx context.Context, selection Selection, template journal.Request, replay Replay, watch Watch) (Progress, error) {
	// In the journal's order, so that the owner reads the payloads in one sweep.
	events := make([]*Event, len(selection.Events))
	for i := range events {
		events[i] = &selection.Events[i]
	}
	slices.SortFunc(events, func(a, b *Event) int { return cmp.Compare(a.stored, b.stored) })
	ids := make([]journal.ID, len(events))
	for i, event := range events {
		ids[i] = event.ID
	}
	orders := &batch{group: g, order: template.Order, verb: template.Verb, ids: ids, rate: replay.Rate, watch: watch, request: func(i int) journal.Request {
		request, event := template, events[i]
		request.Version, request.ForgetMemo = event.Version, replay.NewIdentities[event.ID]
		if replay.Release {
			request.Release = event.release
		}
		if event.rawKey != "" {
			request.Event.Key = []byte(event.rawKey)
		}
		return request
	}}
	err := orders.run(ctx)
	return orders.progress, err
}
