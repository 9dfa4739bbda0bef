package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// Result is what has become of one request by now. It goes further than the request's journal.Outcome, which stays
// "applied" for a replay that was told to wait, however that wait ends.
type Result string

// The results.
const (
	ResultFailed   Result = "failed"
	ResultRetrying Result = "retrying"
	ResultPending  Result = "pending"
	// ResultUnknown is a replay that was still retrying when the group moved to another topic, or the start of an erasure.
	ResultUnknown    Result = "unknown"
	ResultSuperseded Result = "superseded"
	ResultPosted     Result = "posted"
	// ResultIgnored is a replay of an event that the mapping now ignores.
	ResultIgnored Result = "ignored"
	// ResultDone is any request but a replay that took effect.
	ResultDone Result = "done"
)

// results has first those that need an operator most.
var results = []Result{ResultFailed, ResultRetrying, ResultPending, ResultUnknown, ResultSuperseded, ResultIgnored, ResultPosted, ResultDone}

// ActionStatus is how far one action has come. It is read from Kafka, so every instance gives the same.
type ActionStatus struct {
	journal.Order

	ID   string       `json:"id"`
	Verb journal.Verb `json:"verb"`
	// Total counts its requests, and Results divides them.
	Total   int            `json:"total"`
	Results map[Result]int `json:"results"`
	// Ended says that no request is pending or retrying.
	Ended bool `json:"ended"`
	// Obstacles say in words what holds up the pending ones.
	Obstacles []string `json:"obstacles,omitempty"`
	// Requests is a page of them, failures first.
	Requests []RequestStatus `json:"requests"`
}

// RequestStatus is one request of an action. While its event is retrying or dead, Detail is the latest error.
type RequestStatus struct {
	Action

	Result Result `json:"result"`
	// OtherError says that the event is a dead letter with another error than the time before.
	OtherError bool `json:"otherError,omitempty"`
}

// followed is a request in the history, or else one that is pending.
type followed struct {
	*line

	pending *pendingLine
	result  Result
	// parked is the event's note, if it is still retrying or dead after this request.
	parked *note
}

// HasAction reports whether any request of an action is stored.
func (g *Group) HasAction(ctx context.Context, id string) (found bool, err error) {
	err = g.with(ctx, needJournals|needHistory, func() error {
		found = len(g.requestsOf(id)) > 0
		return nil
	})
	return found, err
}

// ActionStatus returns the action with that ActionID, or a Refusal if there is none.
func (g *Group) ActionStatus(ctx context.Context, id string, page Page) (status ActionStatus, err error) {
	read := func() error {
		status, err = g.actionStatus(ctx, id, page)
		return err
	}
	err = g.with(ctx, needJournals|needHistory, read)
	if _, unknown := errors.AsType[*Refusal](err); unknown {
		// Its requests may lie behind an open transaction.
		err = g.with(ctx, needJournals|needHistory|needAll, read)
	}
	return status, err
}

func (g *Group) actionStatus(ctx context.Context, id string, page Page) (ActionStatus, error) {
	requests := g.requestsOf(id)
	if len(requests) == 0 {
		return ActionStatus{}, &Refusal{Message: fmt.Sprintf("the history has no action %q", id), NotFound: true}
	}
	last := requests[len(requests)-1]
	status := ActionStatus{ID: id, Verb: last.verb, Total: len(requests), Results: map[Result]int{}}
	pending := map[journal.ID]bool{}
	for _, request := range requests {
		if status.Results[request.result]++; request.pending != nil {
			pending[request.id] = true
		}
	}
	// Behind an open transaction there may be more.
	partlyRead := g.history.stalled() || slices.ContainsFunc(g.allViews(), (*view).stalled)
	status.Ended = len(pending)+status.Results[ResultRetrying] == 0 && !partlyRead
	if len(pending) > 0 {
		found, err := g.diagnoseRequests(status.Verb, pending)
		if err != nil {
			return status, err
		}
		status.Obstacles = found.obstacles()
	}

	slices.SortStableFunc(requests, func(a, b *followed) int { return slices.Index(results, a.result) - slices.Index(results, b.result) })
	from, to := page.bounds(len(requests))
	// The order is read apart from the page, which may be empty.
	described, err := g.describe(ctx, append([]*followed{last}, requests[from:to]...))
	if err != nil {
		return status, err
	}
	status.Order, status.Requests = described[0].Order, described[1:]
	return status, nil
}

// stalled reports whether the last read gave up at an open transaction.
func (t *tail) stalled() bool { return t.waitedAt == t.next }

// requestsOf returns an action's requests, oldest first, with one for each event even if its form was sent twice.
func (g *Group) requestsOf(action string) (requests []*followed) {
	byEvent := map[journal.ID]*followed{}
	add := func(request followed) {
		switch earlier := byEvent[request.id]; {
		case earlier == nil || request.id == journal.ID{}:
			requests, byEvent[request.id] = append(requests, &request), &request
		case earlier.result == ResultSuperseded:
			*earlier = request
		}
	}
	for i := range g.history.lines {
		l := &g.history.lines[i]
		if l.action == action {
			add(g.followLine(l))
		} else if earlier := byEvent[l.id]; earlier != nil && earlier.toldToWait() && l.decidedOnDeadLetter() {
			// The wait must have ended in a dead letter, whatever came of that.
			earlier.result, earlier.parked = ResultFailed, nil
		}
	}
	for _, asked := range slices.Backward(g.pending(HistoryFilter{})) {
		if asked.action == action {
			add(followed{line: &asked.line, pending: asked, result: ResultPending})
		}
	}
	return requests
}

func (l *line) toldToWait() bool { return l.verb == journal.Replay && l.outcome == journal.Applied }

func (l *line) decidedOnDeadLetter() bool {
	return (l.verb == journal.Replay || l.verb == journal.Discard) && l.outcome != journal.Superseded
}

// followLine finds the result of a line of the history, unless a later action has decided on its event.
func (g *Group) followLine(l *line) followed {
	var parked *journal.Parked[note]
	view := g.viewOf(l.id)
	if view != nil {
		parked = view.Get(l.id.Position)
	}
	switch {
	case l.outcome == journal.Superseded:
		return followed{line: l, result: ResultSuperseded}
	case l.outcome == journal.Started:
		return followed{line: l, result: ResultUnknown}
	case l.outcome == journal.Ignored:
		return followed{line: l, result: ResultIgnored}
	case l.outcome == journal.Posted:
		return followed{line: l, result: ResultPosted}
	case l.outcome == journal.FailedAgain && parked != nil && parked.Note != nil && parked.Note.last.At.UnixMilli() == l.millis:
		return followed{line: l, result: ResultFailed, parked: parked.Note}
	case l.outcome == journal.FailedAgain:
		return followed{line: l, result: ResultFailed}
	case !l.toldToWait():
		return followed{line: l, result: ResultDone}
	case l.millis < g.replaced(l.id).UnixMilli():
		return followed{line: l, result: ResultUnknown}
	case parked == nil || parked.State() == journal.Done:
		return followed{line: l, result: ResultPosted}
	case view.state(parked) == Dead:
		return followed{line: l, result: ResultFailed, parked: parked.Note}
	}
	return followed{line: l, result: ResultRetrying, parked: parked.Note}
}

// describe adds what only Kafka has of the requests.
func (g *Group) describe(ctx context.Context, requests []*followed) ([]RequestStatus, error) {
	var lines []*line
	for _, request := range requests {
		if request.pending == nil {
			lines = append(lines, request.line)
		}
	}
	slices.SortFunc(lines, func(a, b *line) int { return cmp.Compare(b.stored, a.stored) })
	actions := map[*line]Action{}
	err := g.readActions(ctx, lines, func(stored *journal.Action) {
		actions[lines[len(lines)-1]], lines = actionOf(stored), lines[:len(lines)-1]
	})
	described := make([]RequestStatus, len(requests))
	for i, request := range requests {
		status := RequestStatus{Action: actions[request.line], Result: request.result}
		switch {
		case request.pending != nil:
			status.Action = request.pending.describe()
		case request.parked != nil:
			status.Detail, status.OtherError = request.parked.last.Error, request.result == ResultFailed && request.parked.otherError
		case request.toldToWait() && request.result == ResultPosted:
			status.Detail = ""
		}
		described[i] = status
	}
	return described, err
}
