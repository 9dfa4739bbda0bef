package ledger

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// update brings an attempt up to date with a ledger that has the given entries.
func update(t *testing.T, old *Entry, entries ...*Entry) {
	t.Helper()
	require.NoError(t, bringUpToDate([]*Update{{Entry: old}}, new(placeCache), func(writes []*oldWrite) error {
		for _, w := range writes {
			w.found = entries
		}
		return nil
	}))
}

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

		update(t, old, entry(2, c.newer))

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

	update(t, old, entry(2, "set B", "pay 2"))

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

// entryOf takes steps such as "account=A limit=100", in which a number is a harmless step's amount.
func entryOf(first Stamp, steps string) *Entry {
	e := &Entry{Stamp: first, Event: Event{Key: []byte("P1"), First: first}, Outcome: Posted}
	for text := range strings.FieldsSeq(steps) {
		subject, value, _ := strings.Cut(text, "=")
		step := Step{Step: fscd.Step{Name: text, Subject: subject}, Fate: Stored}
		if value[0] <= '9' {
			step.Amount = value
		}
		e.Steps = append(e.Steps, step)
	}
	return e
}

func namesOf(steps []Step) string {
	var names []string
	for _, step := range steps {
		names = append(names, step.Name)
	}
	return strings.Join(names, " ")
}

func TestANewerAmountGoesOnlyAfterTheStepsThatWentBeforeIt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ own, second, third, want string }{
		{"account=A limit=100", "account=B limit=200", "", "account=A limit=100 account=B limit=200"},
		{"account=A limit=100", "account=B limit=200", "account=C", "account=A limit=100 account=B limit=200 account=C"},
		{"limit=100", "account=B limit=200", "account=C", "limit=100 account=B limit=200 account=C"},
		{"limit=none", "account=B limit=200 account=C", "", "account=B limit=200 account=C"},
		{"limit=100", "fee=5 limit=200", "account=C fee=6", "limit=100 fee=5 limit=200 account=C fee=6"},
	} {
		old := entryOf(1, c.own)

		update(t, old, entryOf(2, c.second), entryOf(3, c.third))

		assert.Equal(t, c.want, namesOf(old.Steps))
	}
}

func TestAnOwedAmountBringsItsPreparationAndWhatFollowsThat(t *testing.T) {
	t.Parallel()
	old := entryOf(1, "limit=100")
	update(t, old, entryOf(2, "account=B limit=200"), entryOf(3, "account=C"))

	var owed []Step
	for _, step := range old.OwedSteps() {
		owed = append(owed, *step)
	}

	assert.Equal(t, "account=B limit=200 account=C", namesOf(owed))
}

func TestAnOwedAmountDoesNotPassAPreparationThatGotNoAnswer(t *testing.T) {
	t.Parallel()
	old := entryOf(1, "limit=none")
	update(t, old, entryOf(2, "account=B limit=200"))

	old.Steps[0].Fate = Unsure

	assert.Equal(t, []*Step{&old.Steps[0], &old.Steps[1]}, old.OwedSteps())
}

func TestRefusedAttemptsDoNotEndTheSearchForTheNewestState(t *testing.T) {
	t.Parallel()
	old := writesOf(&Update{Entry: entryOf(1, "account=A")})[0]
	for n := range Stamp(2 * longHistory) {
		refused := entryOf(3+n, "account=C")
		refused.Outcome, refused.Steps[0].Fate = Refused, NotStored
		old.found = append(old.found, refused)
	}

	assert.False(t, old.covered(new(placeCache)))
	old.found = slices.Insert(old.found, 0, entryOf(2, "account=B"))
	assert.True(t, old.covered(new(placeCache)))
}

func TestAStoppedRepeatEndsInTheStateThatItTook(t *testing.T) {
	t.Parallel()
	old := entryOf(2, "account=A limit=100")
	update(t, old, entryOf(3, "account=B"))
	for i := range old.Steps {
		old.Steps[i].Fate = Stored
	}
	old.Outcome = Stopped
	oldest := entryOf(1, "account=none")

	update(t, oldest, entryOf(3, "account=B"), old)

	assert.Equal(t, "account=B", oldest.Steps[len(oldest.Steps)-1].Name)
}
