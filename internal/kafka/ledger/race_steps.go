package ledger

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// longestCall is how long an attempt with no answer counts as under way, unless its event has gone on. It may sit out an outage.
const longestCall = 7 * 24 * time.Hour

// JudgeSubjects is the part of Judge that sets Subject. It can also be asked before an attempt is in the ledger.
func (l *Ledger) JudgeSubjects(ctx context.Context, races []*Race) error {
	type written struct {
		*Race
		subject string
	}
	var writes []written
	var searches []*search
	since := time.Now().Add(-longestCall)
	for _, r := range races {
		seen := map[string]bool{}
		for _, step := range r.Attempt.Steps {
			if len(step.Done) == 0 && !seen[step.Subject] {
				seen[step.Subject], writes = true, append(writes, written{r, step.Subject})
				searches = append(searches, &search{hash: step.hash(), since: since, limit: mostNewer, most: mostNewer, recent: true})
			}
		}
	}
	if err := l.searchUntil(ctx, searches, func(int) bool { return true }); err != nil {
		return err
	}
	var suspects []written
	var others []*Entry
	var events []*Event
	for i, w := range writes {
		for _, other := range searches[i].found {
			// Of this instance's attempts the earlier goes on, since the later is sure to see it.
			yields := other.Stamp >= w.Attempt.Stamp && strings.HasSuffix(other.ID, "-"+l.instance)
			if other.Outcome == Sending && other.At.After(since) && !yields && w.Attempt.crosses(other, w.subject) {
				suspects, others, events = append(suspects, w), append(others, other), append(events, &other.Event)
			}
		}
	}
	// A crash leaves an attempt unanswered for good.
	pasts, err := l.pastsWithout(ctx, events, nil, nil)
	for i, past := range pasts {
		if past.Discard == nil && slices.ContainsFunc(past.Attempts(), func(open *Entry) bool { return open.ID == others[i].ID }) {
			suspects[i].Subject = suspects[i].subject
		}
	}
	return err
}

// crosses reports whether two attempts could give a payment the other's state of a subject, if they ran at once.
func (e *Entry) crosses(other *Entry, subject string) bool {
	if e.Event.sameKey(&other.Event) || e.Event.Digest == other.Event.Digest {
		return false
	}
	ours, wePay := e.statesOf(subject)
	theirs, theyPay := other.statesOf(subject)
	return (wePay || theyPay) && len(theirs) > 0 && !slices.Equal(ours, theirs)
}

// statesOf returns the calls that set a subject's state, and whether one of them prepares a payment.
func (e *Entry) statesOf(subject string) (calls []string, prepares bool) {
	paying := e.Posting().PayingSteps()
	for i, step := range e.Steps {
		if step.Subject == subject && len(step.Done) == 0 {
			calls, prepares = append(calls, fmt.Sprintf("%q %q", step.Function, step.Parameters)), prepares || i < paying-1
		}
	}
	return calls, prepares
}
