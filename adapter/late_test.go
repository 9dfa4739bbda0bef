package adapter_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
)

func lateOne(l *rig, id string, d details) *stream.Event {
	late := l.editing(id, d)
	late.Late, late.Parked = true, true
	return late
}

func TestALateEventLeavesOutTheStateThatNoPaymentNeeds(t *testing.T) {
	t.Parallel()
	for amount, calls := range map[string]int{"": 0, `, amount: "5", currency: EUR`: 1} {
		l := start(t, fscdtest.Options{}, withPayments(t, `    steps:
      last: {function: BAPI_SEPA_MANDATE_CREATE1, run: after, with: {MANDATE: {MNDID: M1}}, commit: true, subject: "mandate ${details.policy}", repeat: harmless`+amount+"}\n"))

		l.mustPost(lateOne(l, "1", details{Policy: "P1", Holder: "1", Payer: "6"}))

		require.Len(t, l.entries()[0].Steps, 1+calls, amount)
	}
}

func TestALatePaymentGoesWithItsPreparationIfTheNewestStateFollows(t *testing.T) {
	t.Parallel()
	l := startPreparedPayments(t)
	l.mustPost(l.editing("2", paidBy("8")))

	l.mustPost(lateOne(l, "1", paidBy("7")))

	require.Equal(t, []string{"PAY8", "PAY7"}, l.payments())
	require.Equal(t, []string{"8", "7", "8"}, slices.Compact(slices.DeleteFunc(l.payers(), func(payer string) bool { return payer == "" })))
}

func TestALatePaymentNeedsAReleaseIfItsPreparationMayUndoAnUnknownEvent(t *testing.T) {
	t.Parallel()
	l := startPreparedPayments(t)
	late := lateOne(l, "1", paidBy("7"))
	released := func(err error) *stream.Event {
		replay := replayOf(late)
		replay.Late, replay.Released = true, failure.Of(err).Release.Digest
		return replay
	}

	_, err := l.handle(late)
	require.ErrorContains(t, err, `the step change on "object P1"`)
	l.describe("1", paidBy("9"))
	_, err = l.handle(released(err))
	require.Equal(t, failure.Permanent, failure.Of(err).Kind, "the release was for another payee")
	require.Zero(t, l.sap.Stats().Calls)
	l.mustPost(released(err))

	require.Equal(t, []string{"PAY9"}, l.payments())
	require.Equal(t, "0000000009", l.payerOf("P1"))

	// The operator may have set the payer back by now.
	calls, copied := l.sap.Stats().Calls, copyOf(late)
	for _, comesAgain := range []*stream.Event{copied, replayOf(copied)} {
		_, err = l.handle(comesAgain)
		require.Equal(t, "old-state", failure.Of(err).Code)
	}
	require.Equal(t, calls, l.sap.Stats().Calls)
}

func TestALateEventWhoseNewerStepsFailedIsNeverTheNewestState(t *testing.T) {
	t.Parallel()
	l := startPreparedPayments(t)
	newer := l.editing("2", paidBy("8"))
	l.mustPost(newer)
	lift := l.sap.Reject(refusingPayer("8"))
	require.Contains(t, l.mustFail(failure.Rejected, lateOne(l, "1", paidBy("7"))), "SAP is left in this event's state")
	lift()

	l.mustPost(copyOf(newer))

	require.Equal(t, "0000000008", l.payerOf("P1"))
}

func TestALateChangeNeedsAReleaseUnlessTheLedgerHasANewerOne(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", paidBy("6")))
	late := lateOne(l, "2", changeTo("150"))

	require.Contains(t, l.mustFail(failure.Mapping, late), "the change of the item")
	l.mustPost(l.editing("3", changeTo("120")), lateOne(l, "2", changeTo("150")))

	require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
}

func TestAnOldPaymentNeedsAReleaseIfTheNewestStateIsErased(t *testing.T) {
	t.Parallel()
	l := startPreparedPayments(t)
	older, newer := l.editing("1", paidBy("7")), l.editing("2", paidBy("8"))
	older.Key, older.Time = []byte("C1"), newer.Time.Add(-time.Second)
	l.mustPost(older)
	l.mustPost(newer)
	l.erase("P1")

	require.Contains(t, l.mustFail(failure.Mapping, copyOf(older)), "dlq release")

	require.Equal(t, "0000000008", l.payerOf("P1"))
}
