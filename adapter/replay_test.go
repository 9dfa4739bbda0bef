package adapter_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
)

// discardedAfterAWrongReplay posts an event. Its copy is refused, replayed with another payer and a further item, refused again and discarded.
func discardedAfterAWrongReplay(t *testing.T, withCrash bool) (l *rig, e, repost *stream.Event) {
	l = start(t, fscdtest.Options{}, withCompany(t, "0100"))
	e = l.editing("1", paidBy("7"))
	l.mustPost(e)
	repost = l.repostOf(e)
	copied, requested := copyOf(e), time.Now()
	lift := l.sap.Reject(fscdtest.Rejection{Objects: true, Match: fscdtest.Where("INSOBJECT", "P1")})
	l.mustFail(failure.Rejected, copied)
	wrong := paidBy("7")
	wrong.Payer, wrong.Items = "9", append(wrong.Items, item{Number: "9", Amount: "999"})
	l.describe("1", wrong)
	replay := func() *stream.Event {
		replayed := replayOf(copied)
		replayed.Requested = requested
		return replayed
	}
	if withCrash {
		l.crash(1, false, replay())
	}
	l.mustFail(failure.Rejected, replay())
	l.discard(copied)
	lift()
	return l, e, repost
}

func TestARepostSendsWhatWasPostedAndNotARefusedAndDiscardedReplay(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"no crash", "crash"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			l, _, repost := discardedAfterAWrongReplay(t, how == "crash")
			l.sap.Restore(fscdtest.Mark{})

			l.mustPost(repost)

			require.Equal(t, []string{"10.00"}, l.held("AMOUNT_TOTAL"))
			require.Equal(t, "0000000007", l.payerOf("P1"))
		})
	}
}

func TestACopyDoesNotPostTheRowsOfARefusedAndDiscardedReplay(t *testing.T) {
	t.Parallel()
	l, e, _ := discardedAfterAWrongReplay(t, false)

	l.mustPost(copyOf(e))

	require.Equal(t, []string{"10.00", "0000000007"}, append(l.held("AMOUNT_TOTAL"), l.payerOf("P1")))
}

func TestAMendedReplayThatACrashCutOffTakesNoWrongPayerFromTheEventBehindIt(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"no crash", "crash"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
			l.mustPost(l.editing("0", paidBy("6")))
			wrong := paidBy("7")
			wrong.Payer = "9"
			first, second := l.editing("1", wrong), l.editing("2", paidBy("9"))
			lift := l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "7")})
			_, err := l.handle(first, second)
			require.Error(t, err)
			lift()
			l.describe("1", paidBy("7"))
			requested := time.Now()
			replay := func() *stream.Event {
				replayed := replayOf(first)
				replayed.Requested = requested
				return replayed
			}
			if how == "crash" {
				l.crash(1, true, replay())
			}

			l.mustPost(replay())

			require.Equal(t, "0000000007", l.payerOf("P1"))
		})
	}
}

func TestARepostDoesNotForgetWhatARefusedReplayHasLeftInFSCD(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"no repost", "repost"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			gateway := stockSAP
			gateway.PartialCommit = true
			l := start(t, gateway, withCompany(t, "0100"), overSOAP)
			e := l.editing("1", paidBy("7"))
			l.mustPost(e)
			repost, copied := l.repostOf(e), copyOf(e)
			lift := l.sap.Reject(refusingPayer("7"))
			l.mustFail(failure.Rejected, copied)
			lift()
			more := paidBy("7")
			more.Items = append(more.Items, item{Number: "8", Amount: "80"}, item{Number: "9", Amount: "90"})
			l.describe("1", more)
			l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "9")})
			replay := replayOf(copied)
			l.mustFail(failure.Rejected, replay)
			require.Equal(t, []string{"10.00", "80.00"}, l.held("AMOUNT_TOTAL"))
			if how == "repost" {
				l.mustPost(repost)
			}
			more.Items[1].Number, more.Items[2].Number = "18", "19"
			l.describe("1", more)

			_, err := l.handle(replayOf(replay))

			require.Equal(t, []string{"10.00", "80.00"}, l.held("AMOUNT_TOTAL"))
			require.Equal(t, failure.IdentityChanged, failure.Of(err).Reason)
		})
	}
}
