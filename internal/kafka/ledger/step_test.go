package ledger

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

func TestWhichStepsAnOldEventSends(t *testing.T) {
	t.Parallel()
	// A capital moves money once, a digit is a harmless step with an amount, and a small letter sets a state.
	entry := func(first Stamp, names string) *Entry {
		e := &Entry{Event: Event{Key: []byte("P1"), First: first}, Outcome: Posted}
		for _, name := range names {
			step := Step{Step: fscd.Step{Subject: "P1", Call: fscd.Call{Function: string(name)}}, Fate: Stored}
			if name < 'a' {
				step.Amount = "1.00"
			}
			if name >= 'A' && name <= 'Z' {
				step.Done = []string{"Z/001"}
			}
			e.Steps = append(e.Steps, step)
		}
		return e
	}
	for _, c := range []struct{ own, newer, want string }{
		{"ab", "c", "c"}, {"A", "B", "A"}, {"a", "bB", "b"}, {"a", "B", "a"}, {"A", "b", "Ab"}, {"aAb", "cBd", "aAcd"},
		{"1", "2", "12"}, {"12", "2", "122"}, {"13", "23", "1323"},
	} {
		old, sent := entry(1, c.own), ""
		target := targetsOf(&Update{Entry: old})[0]
		target.found = []*Entry{entry(2, c.newer)}

		target.updateSteps()

		for _, step := range old.Steps {
			sent += step.Function
		}
		assert.Equal(t, c.want, sent, c)
	}
}

func TestAPaymentKeepsTheStepsBeforeItOnOtherSubjects(t *testing.T) {
	t.Parallel()
	entry := func(first Stamp, account, payment string) *Entry {
		return &Entry{Event: Event{Key: []byte("P1"), First: first}, Outcome: Posted, Steps: []Step{
			{Step: fscd.Step{Subject: "account", Call: fscd.Call{Function: account}}, Fate: Stored},
			{Step: fscd.Step{Subject: "mandate", Call: fscd.Call{Function: "mandate after " + account}}, Fate: Stored},
			{Step: fscd.Step{Subject: payment, Amount: "1.00", Done: []string{"Z/001"}, Call: fscd.Call{Function: payment}}, Fate: Stored},
		}}
	}
	old := entry(1, "set A", "pay 1")

	for _, target := range targetsOf(&Update{Entry: old}) {
		target.found = []*Entry{entry(2, "set B", "pay 2")}
		target.updateSteps()
	}

	var sent []string
	for _, step := range old.Steps {
		sent = append(sent, step.Function)
	}
	assert.Equal(t, []string{"set A", "mandate after set A", "pay 1", "set B", "mandate after set B"}, sent)
	payments, _ := old.Payments()
	assert.Equal(t, []*Step{&old.Steps[2]}, payments)
}

func TestANewerEventsStepIsNoPaymentOfTheOldOne(t *testing.T) {
	t.Parallel()
	limit := fscd.Step{Subject: "P1", Amount: "1.00"}
	refused := &Entry{Outcome: Refused, Steps: []Step{{Step: limit, Fate: Stored}, {Step: limit, Fate: Stored, Taken: true}}}
	_, ids := refused.Payments()

	afresh := &Entry{Steps: NewSteps([]fscd.Step{limit})}

	assert.Equal(t, -1, afresh.KeepPayments(ids))
	assert.True(t, afresh.Steps[0].Earlier)
}
