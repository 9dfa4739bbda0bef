package adapter_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter"
	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/config"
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

// refusedCopy posts an event with item 7, and leaves a copy of it as a dead letter.
func refusedCopy(l *rig) (e, repost, copied *stream.Event) {
	e = l.editing("1", paidBy("7"))
	l.mustPost(e)
	repost, copied = l.repostOf(e), copyOf(e)
	lift := l.sap.Reject(refusingPayer("7"))
	l.mustFail(failure.Rejected, copied)
	lift()
	return e, repost, copied
}

func withFurtherItems(items ...item) details {
	d := paidBy("7")
	d.Items = append(d.Items, items...)
	return d
}

func TestARefusedRepostDoesNotForgetWhatARefusedReplayHasLeftInFSCD(t *testing.T) {
	t.Parallel()
	gateway := stockSAP
	gateway.PartialCommit = true
	l := start(t, gateway, withCompany(t, "0100"), overSOAP)
	_, repost, copied := refusedCopy(l)
	l.describe("1", withFurtherItems(item{Number: "8", Amount: "80"}, item{Number: "9", Amount: "90"}))
	l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "9")})
	replay := replayOf(copied)
	l.mustFail(failure.Rejected, replay)
	lift := l.sap.Reject(refusingPayer("7"))
	l.mustFail(failure.Rejected, repost)
	l.discard(repost)
	lift()
	l.describe("1", withFurtherItems(item{Number: "18", Amount: "80"}, item{Number: "19", Amount: "90"}))

	_, err := l.handle(replayOf(replay))

	require.Equal(t, []string{"10.00", "80.00"}, l.held("AMOUNT_TOTAL"))
	require.Equal(t, failure.IdentityChanged, failure.Of(err).Reason)
}

func TestARepostDoesNotForgetAReplayThatACrashCutOff(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"no repost", "repost"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
			_, repost, copied := refusedCopy(l)
			l.describe("1", withFurtherItems(item{Number: "8", Amount: "80"}))
			requested := time.Now()
			replay := func() *stream.Event {
				replayed := replayOf(copied)
				replayed.Requested = requested
				return replayed
			}
			l.crash(2, false, replay())
			if how == "repost" {
				l.mustPost(repost)
			}

			l.mustPost(replay())

			require.Equal(t, []string{"10.00", "80.00"}, l.held("AMOUNT_TOTAL"))
		})
	}
}

func TestAReplayMayAddAnItemAlsoAfterARepost(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"no repost", "repost"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
			_, repost, copied := refusedCopy(l)
			if how == "repost" {
				l.mustPost(repost)
			}
			l.describe("1", withFurtherItems(item{Number: "8", Amount: "80"}))

			l.mustPost(replayOf(copied))

			require.Equal(t, []string{"10.00", "80.00"}, l.held("AMOUNT_TOTAL"))
		})
	}
}

func TestACopyOfAnEventWithoutItemsDoesNotPostARefusedAndDiscardedReplay(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	e := l.editing("1", details{Policy: "P1", Holder: "1", Payer: "7"})
	l.mustPost(e)
	copied := copyOf(e)
	lift := l.sap.Reject(fscdtest.Rejection{Objects: true, Match: fscdtest.Where("INSOBJECT", "P1")})
	l.mustFail(failure.Rejected, copied)
	l.describe("1", details{Policy: "P1", Holder: "1", Payer: "9", Items: []item{{Number: "9", Amount: "999"}}})
	l.mustFail(failure.Rejected, replayOf(copied))
	l.discard(copied)
	lift()

	l.mustPost(copyOf(e))

	require.Equal(t, []string{"0000000007"}, append(l.held("AMOUNT_TOTAL"), l.payerOf("P1")))
}

func TestAnOlderCopyDoesNotBringThePayerOfADiscardedReplayBack(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	older := l.editing("0", paidBy("6"))
	l.mustPost(older)
	e, _, copied := refusedCopy(l)
	wrong := withFurtherItems(item{Number: "9", Amount: "999"})
	wrong.Payer = "9"
	l.describe("1", wrong)
	l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "9")})
	l.mustFail(failure.Rejected, replayOf(copied))
	l.discard(copied)
	l.mustPost(copyOf(e))
	state := l.payerOf("P1")

	l.mustPost(copyOf(older))

	require.Equal(t, state, l.payerOf("P1"))
}

func TestARepostDoesNotEndAReplayThatWaitsForALockWithoutItsItem(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"no repost", "repost"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			l := start(t, fscdtest.Options{}, withCompany(t, "0100"), func(o *adapter.Options) { o.Config.FSCD.WaitMessages = []config.SAPMessage{{ID: "MC", Number: "601"}} })
			_, repost, copied := refusedCopy(l)
			l.describe("1", withFurtherItems(item{Number: "8", Amount: "80"}))
			lock := refusingPayer("7")
			lock.Message.Type, lock.Message.ID, lock.Message.Number = "E", "MC", "601"
			unlock := l.sap.Reject(lock)
			replay := replayOf(copied)
			_, err := l.handle(replay)
			require.Equal(t, failure.Wait, failure.Of(err).Kind)
			unlock()
			if how == "repost" {
				l.mustPost(repost)
			}

			l.mustPost(parked(replay))

			require.Equal(t, []string{"10.00", "80.00"}, l.held("AMOUNT_TOTAL"))
		})
	}
}

func TestARepostWithNoKeyGoesAlsoIfADiscardedReplayHasLeftAnItem(t *testing.T) {
	t.Parallel()
	gateway := stockSAP
	gateway.PartialCommit = true
	l := start(t, gateway, withCompany(t, "0100"), overSOAP)
	e := ofKey("", l.editing("1", paidBy("7")))
	l.mustPost(e)
	copied := copyOf(e)
	recorded := l.repostOf(e)
	lift := l.sap.Reject(refusingPayer("7"))
	l.mustFail(failure.Rejected, copied)
	lift()
	l.describe("1", withFurtherItems(item{Number: "8", Amount: "80"}, item{Number: "9", Amount: "90"}))
	l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "9")})
	l.mustFail(failure.Rejected, replayOf(copied))
	l.discard(copied)
	l.sap.Restore(fscdtest.Mark{})

	for range 4 {
		repost := parked(recorded)
		repost.Recorded = true
		done, err := l.handle(repost)
		if t.Log(done, err); err == nil {
			break
		}
	}

	require.Equal(t, []string{"10.00"}, l.held("AMOUNT_TOTAL"))
}

func TestAnOlderCopyDoesNotBringBackThePayerOfADiscardedReplayWithNewIdentities(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	older := l.editing("0", paidBy("6"))
	l.mustPost(older)
	_, repost, copied := refusedCopy(l)
	l.describe("1", paidBy("9"))
	shown := replayOf(copied)
	l.mustFail(failure.IdentityChanged, shown)
	l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "9")})
	accepted := replayOf(shown)
	accepted.AcceptNewIdentities = true
	l.mustFail(failure.Rejected, accepted)
	l.discard(copied)
	l.mustPost(repost)
	require.Equal(t, "0000000007", l.payerOf("P1"))

	l.mustPost(copyOf(older))

	require.Equal(t, "0000000007", l.payerOf("P1"))
}

func TestACopyAfterARepostDoesNotPostADiscardedReplay(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"further item", "new identities"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			gateway := stockSAP
			gateway.PartialCommit = true
			l := start(t, gateway, withCompany(t, "0100"), overSOAP)
			e, repost, copied := refusedCopy(l)
			wrong := withFurtherItems(item{Number: "8", Amount: "80"}, item{Number: "9", Amount: "999"})
			replay := replayOf(copied)
			if wrong.Payer = "9"; how == "new identities" {
				l.describe("1", paidBy("9"))
				l.mustFail(failure.IdentityChanged, replay)
				replay = replayOf(replay)
				replay.AcceptNewIdentities = true
			} else {
				l.describe("1", wrong)
			}
			lift := l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "9")})
			l.mustFail(failure.Rejected, replay)
			l.discard(copied)
			lift()
			l.sap.Restore(fscdtest.Mark{})
			l.mustPost(repost)

			l.mustPost(copyOf(e))

			require.Equal(t, []string{"10.00", "0000000007"}, append(l.held("AMOUNT_TOTAL"), l.payerOf("P1")))
		})
	}
}

func TestACopyDoesNotPostAReplayThatWasDiscardedAfterARepost(t *testing.T) {
	t.Parallel()
	gateway := stockSAP
	gateway.PartialCommit = true
	l := start(t, gateway, withCompany(t, "0100"), overSOAP)
	e, repost, copied := refusedCopy(l)
	wrong := withFurtherItems(item{Number: "8", Amount: "80"}, item{Number: "9", Amount: "999"})
	wrong.Payer = "9"
	l.describe("1", wrong)
	lift := l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "9")})
	l.mustFail(failure.Rejected, replayOf(copied))
	lift()
	l.sap.Restore(fscdtest.Mark{})
	l.mustPost(repost)
	l.discard(copied)

	l.mustPost(copyOf(e))

	require.Equal(t, []string{"10.00", "0000000007"}, append(l.held("AMOUNT_TOTAL"), l.payerOf("P1")))
}
