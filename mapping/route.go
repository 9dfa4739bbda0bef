package mapping

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/wire"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
	"github.com/fscd-adapter/fscd-adapter/mapping/internal/formula"
	"github.com/fscd-adapter/fscd-adapter/mapping/internal/value"
)

// Routed is an event that has found its route.
type Routed struct {
	// ID is empty if the event has none that can be read.
	ID   string
	Type string
	// Ignored says that the event needs no work.
	Ignored bool
	Route   string
	// Details is where the first page of the details is.
	Details Location

	idOutsideValue bool

	mapping *Mapping
	route   *route
	record  *wire.Record
	first   Read
	// event is Absent for a large one, which is read again: a window of them would take many times their bytes.
	event value.Value
}

// HeaderID is ID if its rule reads a header or the key, and else empty. Any other id tells no two
// events apart that their values do not, so its rule can be added with no effect on digests.
func (r Routed) HeaderID() string {
	if r.idOutsideValue {
		return r.ID
	}
	return ""
}

// maxIDBytes keeps an absurd id out of logs and receipts.
const maxIDBytes = 1024

// Route reads a decoded event and finds its route. An error is a permanent
// *failure.Error; ID and Type are then set as far as they could be read. The
// record must not change until Map has returned.
func (m *Mapping) Route(record *wire.Record) (Routed, error) {
	routed := Routed{mapping: m, record: record}
	t := m.topic(record.Topic)
	if t == nil {
		return routed, failure.New(failure.Permanent, failure.UnknownType,
			fmt.Errorf("%s does not list the topic %s%s", m.name, value.Quote(record.Topic), output.Hint(record.Topic, m.Topics())))
	}
	w := m.begin(record)
	defer w.end()
	unreadable := w.openEvent(&t.envelope)
	if routed.Ignored = unreadable == nil && w.env.Event.Kind == value.Absent; routed.Ignored {
		return routed, nil
	}

	w.env.Begin(t.scope)
	if t.id != nil {
		// The id only labels the event, so the lack of one stops no posting.
		if id, err := t.id.Text(&w.env); err == nil && len(id) <= maxIDBytes {
			routed.ID, routed.idOutsideValue = strings.Clone(id), t.id.Uses&formula.UsesRecord != 0
		}
	}
	kind, err := t.kind.Text(&w.env)
	routed.Type = strings.Clone(kind) // or it would keep a copy of the whole event in memory
	switch {
	case err == nil && t.ignored[kind] && (unreadable == nil || t.kind.Uses&formula.UsesEvent == 0):
		routed.Ignored = true
		return routed, nil
	case unreadable != nil:
		return routed, unreadable
	case err != nil:
		reason, hint := failure.UnknownType, t.envelope.hint(&w.env.Event)
		if hint != "" {
			reason = failure.Unreadable
		}
		return routed, w.refuse(reason, t.kind.At.Line, "the event's type: %w%s", err, hint)
	}

	if routed.route, err = w.choose(t, kind); err != nil {
		return routed, err
	}
	if routed.Route, routed.Ignored = routed.route.name, routed.route.ignore; !routed.Ignored {
		if routed.route.from != FromEvent {
			w.env.Begin(routed.route.scope)
			routed.first, err = w.request(routed.route.reads[0])
			routed.Details = routed.first.Location
		}
		if w.event.Tiny() {
			routed.event = w.env.Event.Clone()
		}
	}
	return routed, err
}

func (w *work) choose(t *topic, kind string) (*route, error) {
	candidates := t.routes[kind]
	if len(candidates) == 0 {
		known := slices.AppendSeq(slices.Collect(maps.Keys(t.routes)), maps.Keys(t.ignored))
		return nil, w.refuse(failure.UnknownType, t.at.Line, "the type %s has no route and is not in the ignore list of %s%s",
			value.Quote(kind), t.name, output.Hint(kind, known))
	}
	// Every condition is tried, so that the order of routes decides nothing and a new route can take no event from an old one.
	var chosen *route
	for _, r := range candidates {
		w.env.Begin(r.scope)
		switch holds, err := r.when.True(&w.env); {
		case err != nil:
			return nil, w.failed("when", r.when, err)
		case holds && chosen != nil:
			return nil, w.refuse(failure.Mapping, r.at.Line, "the routes %q and %q both take this event%s", chosen.name, r.name, w.env.Inputs(r.when))
		case holds:
			chosen = r
		}
	}
	if last := candidates[len(candidates)-1]; chosen == nil {
		return nil, w.refuse(failure.UnknownType, last.when.At.Line, "no route for the type %s has a when that holds%s", value.Quote(kind), w.env.Inputs(last.when))
	}
	return chosen, nil
}
