package adapter_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
)

// postedByTwoKeys has the first event set payer 7 on an object, and the second payer 8.
func postedByTwoKeys(l *rig) (first, second *stream.Event) {
	first, second = ofKey("K1", l.editing("1", paidBy("7"))), ofKey("K2", l.editing("2", paidBy("8")))
	l.mustPost(first)
	l.mustPost(second)
	return first, second
}

func TestAnOlderKeysErasedRepeatTakesNothingFromANewerEvent(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	first, second := postedByTwoKeys(l)
	l.mustPost(copyOf(first))
	l.erase("K1")
	l.sap.Restore(fscdtest.Mark{})

	l.mustPost(copyOf(second))

	require.Equal(t, "0000000008", l.payerOf("P1"))
}

func TestAnInterruptedRepeatIsNoNewerState(t *testing.T) {
	t.Parallel()
	for _, wasPosted := range []bool{true, false} {
		l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
		oldest, first := ofKey("K0", l.editing("0", paidBy("6"))), ofKey("K1", l.editing("1", paidBy("7")))
		if l.mustPost(oldest); wasPosted {
			l.mustPost(first)
		} else {
			l.crash(2, false, first)
		}
		l.mustPost(ofKey("K2", l.editing("2", paidBy("8"))))
		l.crash(1, false, ofKey("K3", l.editing("3", paidBy("8"))))
		// It takes the unanswered event's fields, and gets no answer itself.
		ctx, stop := context.WithCancel(t.Context())
		l.sap.OnCall(func(fscdtest.Call) fscdtest.Fault {
			stop()
			return fscdtest.Fault{Drop: true}
		})
		done, _ := stream.Deliver(ctx, l, []*stream.Event{again(first)})
		require.Zero(t, done)
		l.sap.OnCall(nil)

		l.mustPost(copyOf(oldest))

		require.Equal(t, "0000000008", l.payerOf("P1"), "posted before: %t", wasPosted)
	}
}

// setBackByACopy posts payments with the payers 6, 7 and 8. A copy of the second then fails on a fourth event's unanswered step, and leaves 7.
func setBackByACopy(t *testing.T) (l *rig, oldest, copied *stream.Event) {
	l = startClaims(t, withTimeout(time.Second))
	oldest, copied = l.claim("C1", "0", "6"), l.claim("C1", "1", "7")
	l.mustPost(oldest, copied, l.claim("C1", "2", "8"))
	l.crash(2, false, l.claim("C1", "3", "9"))
	l.sap.Reject(refusingPayer("9"))
	copied = copyOf(copied)
	l.mustFail(failure.Rejected, copied)
	require.Equal(t, "0000000007", l.payerOf("P1"))
	return l, oldest, copied
}

func TestTheNewestStepsStayOwedAfterAnUnansweredOneWasRefused(t *testing.T) {
	t.Parallel()
	l, _, copied := setBackByACopy(t)
	l.sap.Reject(refusingPayer("7"))
	retry := again(copied)
	retry.Parked = true

	l.mustFail(failure.Rejected, retry)

	require.Equal(t, "0000000008", l.payerOf("P1"))
}

func TestAnAttemptThatOwesStepsIsNoNewerState(t *testing.T) {
	t.Parallel()
	l, oldest, _ := setBackByACopy(t)
	oldest = copyOf(oldest)
	oldest.Parked = true

	l.mustPost(oldest)

	require.Equal(t, "0000000008", l.payerOf("P1"))
}

func TestATakenStepStaysAnotherEventsWhenItsAttemptIsPutBack(t *testing.T) {
	t.Parallel()
	l := startClaims(t, withTimeout(time.Second))
	first := l.claim("C1", "1", "7")
	l.mustPost(first, l.claim("C1", "2", "8"), copyOf(first))
	l.crash(2, false, l.claim("C1", "3", "9"))
	l.sap.Reject(refusingPayer("9"))

	l.mustFail(failure.Rejected, copyOf(first))

	entries := l.entries()
	steps := entries[len(entries)-1].Steps
	require.True(t, steps[len(steps)-1].Taken)
}

func TestACopyTakesNothingFromAnOlderEventThatWasPostedBeforeIt(t *testing.T) {
	t.Parallel()
	for name, mapping := range rowsAndSteps {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := start(t, fscdtest.Options{}, mapping(t, "0100"))
			older, newer := ofKey("K1", l.editing("1", paidBy("7"))), ofKey("K2", l.editing("2", paidBy("8")))
			lift := l.sap.Reject(refusingPayer("8"))
			l.mustFail(failure.Rejected, newer)
			lift()
			l.mustPost(parked(older))
			l.mustPost(parked(newer))
			require.Equal(t, "0000000008", l.payerOf("P1"))

			l.mustPost(copyOf(newer))

			require.Equal(t, "0000000008", l.payerOf("P1"), "after the copy")
		})
	}
	t.Run("change", func(t *testing.T) {
		t.Parallel()
		l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
		l.mustPost(l.editing("0", paidBy("6")))
		older, newer := ofKey("K1", l.editing("1", changeTo("150"))), ofKey("K2", l.editing("2", changeTo("120")))
		lift := l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("VTREF", "P1")})
		l.mustFail(failure.Rejected, newer)
		lift()
		l.mustPost(parked(older))
		l.mustPost(parked(newer))
		require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))

		l.mustPost(copyOf(newer))

		require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"), "after the copy")
	})
}

func TestACopyDoesNotBringBackADiscardedEventsObject(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	first, second := l.editing("1", paidBy("7")), l.editing("2", paidBy("8"))
	lift := l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "7")})
	_, err := l.handle(first, second)
	require.Error(t, err)
	lift()
	l.discard(second)
	l.mustPost(replayOf(first))
	require.Equal(t, "0000000007", l.payerOf("P1"))

	l.mustPost(copyOf(first))

	require.Equal(t, "0000000007", l.payerOf("P1"), "after the copy")
}

func TestCopiesDoNotSwapTheStatesOfTwoNewEventsThatPassedEachOther(t *testing.T) {
	t.Parallel()
	for name, mapping := range rowsAndSteps {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := start(t, fscdtest.Options{}, mapping(t, "0100"))
			l.mustPost(l.editing("0", paidBy("6")))
			one, other := changeTo("150"), changeTo("120")
			one.Payer, other.Payer = "7", "8"
			earlier, later := ofKey("K1", l.editing("1", one)), ofKey("K2", l.editing("2", other))
			l.mustPost(later)
			l.mustPost(earlier) // its partition lags

			var states []string
			for _, e := range []*stream.Event{earlier, later, earlier, later} {
				l.mustPost(copyOf(e))
				states = append(states, l.payerOf("P1")+" "+l.held("AMOUNT_TOTAL")[0])
			}

			require.Len(t, slices.Compact(slices.Clone(states)), 1, "%q", states)
		})
	}
}

func TestACopyDoesNotBringBackAnotherKeysDiscardedObject(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("0", paidBy("6")))
	good, wrong := ofKey("K1", l.editing("1", paidBy("7"))), ofKey("K2", l.editing("2", paidBy("8")))
	l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "8")})
	l.mustFail(failure.Rejected, wrong)
	l.mustPost(good)
	l.discard(wrong)
	require.Equal(t, "0000000007", l.payerOf("P1"))

	l.mustPost(copyOf(good))

	require.Equal(t, "0000000007", l.payerOf("P1"), "after the copy")
}

func TestARetryDoesNotBringBackWhatAKeysNextEventHasReplaced(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("0", paidBy("6")))
	first, second, retry := l.editing("1", paidBy("7")), l.editing("2", paidBy("8")), ofKey("K2", l.editing("3", paidBy("9")))
	// The first event comes from a producer whose clock is ahead.
	first.Time = retry.Time.Add(time.Second)
	l.mustPost(first, second)
	require.Equal(t, "0000000008", l.payerOf("P1"))

	l.mustPost(parked(retry))

	require.NotEqual(t, "0000000007", l.payerOf("P1"))
}
