package ledger

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

func TestAFormerOwnersLateAttemptHidesNoItem(t *testing.T) {
	t.Parallel()
	event := Event{ID: "1", Digest: "d"}
	attempt := func(outcome Outcome, result Result) *Entry {
		return &Entry{Event: event, Outcome: outcome, Items: make([]fscd.Row, 1), Results: []Result{result}}
	}
	posted, accepted := attempt(Posted, Result{Fate: Stored}), attempt(Sending, Result{})
	accepted.NewIdentities = true
	for name, story := range map[string]struct {
		earlier, later *Entry
		laterCounts    bool
	}{
		"stopped after a posting":     {posted, attempt(Stopped, Result{}), false},
		"unanswered after a posting":  {posted, attempt(Sending, Result{}), false},
		"stopped after a lost reply":  {attempt(Sending, Result{}), attempt(Stopped, Result{}), false},
		"before the new owner's":      {attempt(Sending, Result{}), attempt(Sending, Result{}), true},
		"before the new owner's part": {attempt(Sending, Result{}), attempt(Stopped, Result{Fate: Stored}), true},
		"a repeat":                    {posted, attempt(Sending, Result{Earlier: true}), true},
		"new identities":              {posted, accepted, true},
		"after a rollback":            {attempt(Refused, Result{}), attempt(Sending, Result{}), true},
	} {
		last := pastOf(&event, []*Entry{story.earlier, story.later}).Last
		assert.Equal(t, story.laterCounts, last == story.later, name)
	}
}

func TestAnAttemptThatLostItsRaceNeverStandsForTheOneThatWasSent(t *testing.T) {
	t.Parallel()
	event := Event{ID: "1", Digest: "d"}
	attempt := func(partner string, outcome Outcome, result Result) *Entry {
		return &Entry{Event: event, Outcome: outcome, Items: []fscd.Row{{{Field: "GPART", Value: partner}}}, Results: []Result{result}}
	}
	posted, sent := attempt("1", Posted, Result{Fate: Stored}), attempt("1", Sending, Result{})
	loser, losersRepeat := attempt("2", Sending, Result{}), attempt("2", Sending, Result{Earlier: true})
	withdrawn := attempt("2", Stopped, Result{Earlier: true})
	withdrawn.Withdraw()
	for name, story := range map[string]struct{ entries, count []*Entry }{
		"withdrawn before":          {[]*Entry{withdrawn, sent}, []*Entry{sent}},
		"withdrawn after":           {[]*Entry{sent, withdrawn}, []*Entry{sent}},
		"cut off before a posting":  {[]*Entry{loser, posted}, []*Entry{posted}},
		"repeated after a posting":  {[]*Entry{posted, loser, losersRepeat}, []*Entry{posted}},
		"both unanswered":           {[]*Entry{sent, loser}, []*Entry{sent, loser}},
		"unanswered, then repeated": {[]*Entry{sent, loser, losersRepeat}, []*Entry{sent, losersRepeat}},
	} {
		assert.Equal(t, story.count, pastOf(&event, story.entries).Attempts(), name)
	}
}

func TestAFormerOwnersLateAttemptHidesNoPayment(t *testing.T) {
	t.Parallel()
	event := Event{ID: "1", Digest: "d"}
	attempt := func(outcome Outcome, step Step) *Entry {
		step.Step = fscd.Step{Subject: "payment", Amount: "1.00", Done: []string{"Z/001"}}
		return &Entry{Event: event, Outcome: outcome, Steps: []Step{step}}
	}
	paid := attempt(Refused, Step{Fate: Stored})
	for name, story := range map[string]struct {
		earlier, later *Entry
		laterCounts    bool
	}{
		"stopped after a payment":        {paid, attempt(Stopped, Step{}), false},
		"unanswered after a payment":     {paid, attempt(Sending, Step{}), false},
		"before the new owner's payment": {attempt(Sending, Step{}), attempt(Stopped, Step{Fate: Stored}), true},
		"a retry":                        {paid, attempt(Sending, Step{Earlier: true}), true},
		"after a refused payment":        {attempt(Refused, Step{}), attempt(Sending, Step{}), true},
	} {
		last := pastOf(&event, []*Entry{story.earlier, story.later}).Last
		assert.Equal(t, story.laterCounts, last == story.later, name)
	}
}
