package adapter_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

func withTimeout(timeout time.Duration) func(*adapter.Options) {
	return func(o *adapter.Options) { o.Config.FSCD.Timeout = timeout }
}

func changeTo(amount string) details {
	return details{Policy: "P1", Holder: "1", Payer: "6", Changes: []item{{"1", "6", amount}}}
}

// requireHeld starts an event, posts one of another policy once it is recorded, and requires that the first still waits then.
func (l *rig) requireHeld(e *stream.Event) {
	l.t.Helper()
	ctx, stop := context.WithCancel(l.t.Context())
	defer stop()
	recorded, finished := len(l.entries()), make(chan int)
	go func() {
		done, _ := stream.Deliver(ctx, l, []*stream.Event{e})
		finished <- done
	}()
	kafkatest.Eventually(l.t, "the attempt", func() bool { return len(l.entries()) > recorded })
	l.mustPost(l.bill("OTHER", "1"))
	l.mustPost(l.bill("OTHER", "2"))
	stop()
	require.Zero(l.t, <-finished)
}

func TestWriteThatACrashLeftUnansweredHoldsLaterOnesWithEveryNextOwner(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		mapping           func(testing.TB, string) func(*adapter.Options)
		unanswered, later details
	}{
		"object": {withCompany, paidBy("7"), paidBy("8")},
		"steps":  {withSteps, paidBy("7"), paidBy("8")},
		"change": {withCompany, changeTo("150"), changeTo("120")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := start(t, fscdtest.Options{}, c.mapping(t, "0100"), withTimeout(time.Hour))
			l.mustPost(l.editing("1", paidBy("6")))
			unanswered, later := l.editing("2", c.unanswered), l.editing("3", c.later)
			l.crash(1, false, unanswered)
			l.HoldUnansweredFor(time.Hour)

			l.mustPost(again(unanswered))
			payer, amount := l.payerOf("P1"), l.held("AMOUNT_TOTAL")[0]
			l.requireHeld(later)
			l.restart()
			l.requireHeld(again(later))

			require.Equal(t, []string{payer, amount}, []string{l.payerOf("P1"), l.held("AMOUNT_TOTAL")[0]})
		})
	}
}

func TestWriteThatTimedOutBeforeACrashDoesNotUndoTheNextOwners(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"), withTimeout(2*time.Second))
	l.mustPost(l.bill("P1", "6"))
	l.sap.FailNext(1, fscdtest.CommitLate(3*time.Second))
	l.mustPost(l.bill("P1", "7"))
	l.restart()

	l.mustPost(l.bill("P1", "8"))

	kafkatest.Eventually(t, "the late write", func() bool { return len(l.sap.ObjectLog()) >= 4 })
	require.Equal(t, "0000000008", l.payerOf("P1"))
}

func TestWriteThatTimedOutDoesNotUndoThoseOfTheInstanceThatItsKeyMovesTo(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"), withTimeout(2*time.Second))
	other := l.secondInstance()
	other.mustPostAsOwner(l.bill("P1", "6"))
	l.sap.FailNext(1, fscdtest.CommitLate(3*time.Second))
	l.mustPost(l.bill("P1", "7"))
	moved := l.bill("P1", "8")
	moved.KeyMayMove = true

	other.mustPostAsOwner(moved)

	kafkatest.Eventually(t, "the late write", func() bool { return len(l.sap.ObjectLog()) >= 4 })
	require.Equal(t, "0000000008", l.payerOf("P1"))
}

func TestWriteThatTimedOutDoesNotUndoThatOfAnotherKeyOnAnotherInstance(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"), withTimeout(4*time.Second))
	other := l.secondInstance()
	other.mustPostAsOwner(ofKey("K2", l.bill("P1", "6")))
	l.sap.FailNext(1, fscdtest.CommitLate(7*time.Second))
	l.mustPost(l.bill("P1", "7"))
	entries := l.entries()
	kafkatest.Eventually(t, "the other instance to read the hold", func() bool { return len(other.HoldsOn(entries[len(entries)-1])) > 0 })

	other.mustPostAsOwner(ofKey("K2", l.bill("P1", "8")))

	kafkatest.Eventually(t, "the late write", func() bool { return len(l.sap.ObjectLog()) >= 4 })
	require.Equal(t, "0000000008", l.payerOf("P1"))
}
