package adapter_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter"
	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// recoveredAs is the event as the integrity service sends it again.
func recoveredAs(e *stream.Event, happened time.Time) *stream.Event {
	late := parked(e)
	late.Late = true
	late.Headers = []kafka.Header{{Name: adapter.HappenedHeader, Value: []byte(happened.Format(time.RFC3339Nano))}}
	return late
}

// repostOf is the event as a repost takes it from the ledger.
func (l *rig) repostOf(e *stream.Event) *stream.Event {
	repost := parked(e)
	for _, entry := range l.entries() {
		if entry.Event.ID == e.Report.EventID && entry.EverPosted() {
			repost.Recorded, repost.Value = true, entry.Record("g").Value
		}
	}
	require.True(l.t, repost.Recorded)
	return repost
}

// discard records an operator's discard, as the engine would.
func (l *rig) discard(e *stream.Event) {
	l.addToLedger(*l.Observe(stream.Outcome{Event: e, Result: stream.Discarded}))
}

func TestAnImportedChangeThatNeededNoReleaseNeedsNoneWhenItComesAgain(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"crash before its commit", "copy", "repost"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
			l.mustPost(l.editing("1", paidBy("6")))
			backup, newer, late := l.sap.Mark(), l.editing("3", changeTo("120")), lateOne(l, "2", changeTo("150"))
			l.mustPost(newer)
			l.mustPost(late)

			switch how {
			case "copy":
				l.mustPost(copyOf(late))
			case "repost":
				l.sap.Restore(backup)
				l.mustPost(l.repostOf(newer), l.repostOf(late))
			default:
				redelivered := parked(late)
				redelivered.Late = true
				l.mustPost(redelivered)
			}

			require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
		})
	}
}

func TestACopyOfAReleasedChangeStillNeedsItsOwnRelease(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", paidBy("6")))
	late := lateOne(l, "2", changeTo("150"))
	_, err := l.handle(late)
	released := replayOf(late)
	released.Late, released.Released = true, failure.Of(err).Release.Digest
	l.mustPost(released)

	_, err = l.handle(copyOf(late))

	require.Equal(t, "old-state", failure.Of(err).Code)
}

func TestALateEventThatIsDiscardedAndPublishedAgainUndoesNoNewerEventOfItsKey(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"imported", "recovered"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
			l.mustPost(l.editing("1", paidBy("6")))
			old := l.editing("2", changeTo("150"))
			l.mustPost(l.editing("3", changeTo("120")))
			late := recoveredAs(old, old.Time)
			if how == "imported" {
				late.Headers, late.Offset = nil, int64(journal.ImportedAt(7))
			} else {
				lift := l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "6")})
				l.mustFail(failure.Rejected, late)
				lift()
			}
			l.discard(late)

			l.mustPost(copyOf(old))

			require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
		})
	}
}

func TestTheReplayOfARecoveredEventsCopyUndoesNoNewerEventOfItsKey(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", paidBy("6")))
	old := l.editing("2", paidBy("7"))
	l.mustPost(l.editing("3", paidBy("8")))
	l.mustPost(recoveredAs(old, old.Time))
	copied := copyOf(old)
	lift := l.sap.Reject(fscdtest.Rejection{Objects: true, Match: fscdtest.Where("INSOBJECT", "P1")})
	l.mustFail(failure.Rejected, copied)
	lift()

	l.mustPost(replayOf(copied))

	require.Equal(t, "0000000008", l.payerOf("P1"))
}

func TestACopyOfARecoveredEventDoesNotUndoTheReplayThatItWaitedBehind(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", paidBy("6")))
	old, newer := l.editing("2", paidBy("7")), l.editing("3", paidBy("8"))
	lift := l.sap.Reject(refusingPayer("8"))
	l.mustFail(failure.Rejected, newer)
	l.mustPost(recoveredAs(old, old.Time)) // Its position is before the dead letter's.
	lift()

	l.mustPost(replayOf(newer), parked(copyOf(old)))

	require.Equal(t, "0000000008", l.payerOf("P1"))
}

func TestARecoveredEventKeepsWhatFollowsANewerEventOfItsKeyWhateverItsTimestamp(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", paidBy("6")))
	old, second, third := l.editing("2", paidBy("7")), l.editing("3", paidBy("8")), l.editing("4", paidBy("9"))
	third.Time = old.Time.Add(-time.Second) // Its producer's clock is behind.
	l.mustPost(second, third)

	l.mustPost(recoveredAs(old, old.Time))

	require.Equal(t, "0000000009", l.payerOf("P1"))
}

func TestAnImportWithObjectsUndoesNoNewerEventOfItsKey(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", paidBy("6")))
	newer := l.editing("3", paidBy("8"))
	l.mustPost(newer)
	imported := replayOf(l.editing("2", paidBy("7")))
	imported.Offset, imported.Time = int64(journal.ImportedAt(7)), newer.Time.Add(-48*time.Hour)

	l.mustPost(imported)
	l.mustPost(copyOf(newer))

	require.Equal(t, "0000000008", l.payerOf("P1"))
}

func TestReadingAgainFromBeforeTheLedgerUndoesNothingOfAKeyThatHasMoved(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", premium("1", "1", "200")))
	old, newer := l.change("2", "150"), l.change("3", "120")
	old.Time, newer.Partition = newer.Time.Add(-time.Hour), old.Partition+1
	l.mustPost(old)
	l.restart(func(options *adapter.Options) { options.Config.Kafka = l.newLedger() })
	l.mustPost(newer)

	l.mustPost(again(old))
	l.mustPost(again(newer))

	require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
}

func TestReadingAgainFromBeforeTheLedgerUndoesNoEventThatWasPostedAsACopy(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", premium("1", "1", "200")))
	old, newer := l.change("2", "150"), l.change("3", "120")
	old.Time = newer.Time.Add(-time.Hour)
	l.mustPost(old)
	l.restart(func(options *adapter.Options) { options.Config.Kafka = l.newLedger() })
	l.discard(newer)
	republished := copyOf(newer)
	l.mustPost(republished)

	l.mustPost(again(old), again(newer), again(republished))

	require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
}

func TestAnImportThatLeftOutItsChangeDoesNotStandInForAWholeSubject(t *testing.T) {
	t.Parallel()
	steps := strings.Replace(objectSteps, `tables: &partners {PARTNERS: {fields: {PARTNER: "${details.holder}", ALT_PARTNER: "${details.payer}"}}}`, `tables: {PARTNERS: {fields: {PARTNER: "${details.holder}"}}}`, 1)
	steps = strings.Replace(steps, `*partners`, `{PARTNERS: {fields: {PARTNER: "${details.holder}", ALT_PARTNER: "${details.payer}"}}}`, 1)
	text := fmt.Sprintf(editingMapping, `id: "${event.id}",`, "0100")
	l := start(t, fscdtest.Options{}, withMapping(t, text[:strings.Index(text, "    object:")]+steps+text[strings.Index(text, "    items:"):]))
	first := l.editing("1", paidBy("7"))
	l.mustPost(first)
	imported := lateOne(l, "2", paidBy("8"))
	imported.Offset = int64(journal.ImportedAt(7))
	l.mustPost(imported)
	require.Equal(t, "0000000007", l.payerOf("P1"))

	l.sap.Restore(fscdtest.Mark{})
	l.mustPost(l.repostOf(first), l.repostOf(imported))

	require.Equal(t, "0000000007", l.payerOf("P1"))
}

func TestARepostEndsInTheNewestStateWithoutKeysAndAfterAnErasure(t *testing.T) {
	gateways(t, func(t *testing.T, l *rig) {
		first, second, third := ofKey("", l.editing("1", paidBy("6"))), ofKey("", l.editing("2", changeTo("150"))), l.editing("3", changeTo("120"))
		for _, e := range []*stream.Event{first, second, third} {
			l.mustPost(e)
		}
		l.erase("P1")
		l.sap.Restore(fscdtest.Mark{})

		for range 2 {
			l.mustPost(l.repostOf(first))
			l.mustPost(l.repostOf(second))
		}

		require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
	})
}

func TestACopyDoesNotUndoAMendedReplayThatACrashCutOff(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"no crash", "crash"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
			first, second := l.editing("1", paidBy("6")), l.editing("2", paidBy("7"))
			l.mustPost(first, second)
			copied, requested := copyOf(second), time.Now()
			lift := l.sap.Reject(refusingPayer("7"))
			l.mustFail(failure.Rejected, copied)
			lift()
			mended := paidBy("7")
			mended.Payer, mended.Items = "8", append(mended.Items, item{Number: "8", Amount: "5"})
			l.describe("2", mended)
			replay := func() *stream.Event {
				replayed := replayOf(copied)
				replayed.Requested = requested
				return replayed
			}
			if how == "crash" {
				l.crash(1, true, replay())
			}
			l.mustPost(replay())
			require.Equal(t, "0000000008", l.payerOf("P1"))

			l.mustPost(copyOf(first))

			require.Equal(t, "0000000008", l.payerOf("P1"), "after the copy")
			l.checkBooks()
		})
	}
}

func TestAReplayTakesNothingFromAnOlderEventThatWasPostedWhileItWasDead(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"imported", "read again", "read again in the key's former partition"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
			l.mustPost(l.editing("1", premium("1", "1", "200")))
			old, newer := l.change("2", "150"), l.change("3", "120")
			old.Time = newer.Time.Add(-48 * time.Hour)
			switch how {
			case "imported":
				old = replayOf(old)
				old.Offset = int64(journal.ImportedAt(7))
			case "read again in the key's former partition":
				newer.Partition++
			}
			lift := l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "1")})
			l.mustFail(failure.Rejected, newer)
			lift()
			l.mustPost(old)

			l.mustPost(replayOf(newer))

			require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
		})
	}
}

func TestACopyOfAnEventFromBeforeTheLedgerDoesNotUndoTheReplayThatItWaitedBehind(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	old, newer := l.editing("2", paidBy("7")), l.editing("3", paidBy("8"))
	old.Time = newer.Time.Add(-time.Hour)
	l.mustPost(old)
	l.restart(func(options *adapter.Options) { options.Config.Kafka = l.newLedger() })
	lift := l.sap.Reject(refusingPayer("8"))
	l.mustFail(failure.Rejected, newer)
	reposted := parked(old)
	reposted.Reread = true // Its position is before the dead letter's.
	l.mustPost(reposted)
	lift()

	l.mustPost(replayOf(newer), parked(copyOf(old)))

	require.Equal(t, "0000000008", l.payerOf("P1"))
}

func TestReadingAgainFromBeforeTheLedgerUndoesNoEventWithTheSameTimestamp(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", premium("1", "1", "200")))
	old, newer := l.change("2", "150"), l.change("3", "120")
	old.Time = old.Time.Add(-time.Hour)
	newer.Time = old.Time
	l.mustPost(old)
	l.restart(func(options *adapter.Options) { options.Config.Kafka = l.newLedger() })
	l.mustPost(newer)

	l.mustPost(again(old), again(newer))

	require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
}

func TestAReplayTakesNothingFromAnOlderEventWithItsTimestampThatWasReadAgainWhileItWasDead(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", premium("1", "1", "200")))
	old, newer := l.change("2", "150"), l.change("3", "120")
	old.Time = old.Time.Add(-time.Hour)
	newer.Time = old.Time
	l.mustPost(old)
	l.restart(func(options *adapter.Options) { options.Config.Kafka = l.newLedger() })
	lift := l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "1")})
	l.mustFail(failure.Rejected, newer)
	lift()
	reposted := parked(old)
	reposted.Reread = true
	l.mustPost(reposted)

	l.mustPost(replayOf(newer))

	require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
}

func TestTheReplayOfACopyOfAnEventThatWasReadAgainUndoesNoNewerEventOfItsKey(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	old, newer := l.editing("2", paidBy("7")), l.editing("3", paidBy("8"))
	old.Time = newer.Time.Add(-time.Second)
	l.mustPost(old)
	l.restart(func(options *adapter.Options) { options.Config.Kafka = l.newLedger() })
	l.mustPost(newer)
	reposted := parked(old)
	reposted.Reread = true
	l.mustPost(reposted)
	require.Equal(t, "0000000008", l.payerOf("P1"))
	copied := copyOf(old)
	lift := l.sap.Reject(fscdtest.Rejection{Objects: true, Match: fscdtest.Where("INSOBJECT", "P1")})
	l.mustFail(failure.Rejected, copied)
	lift()

	l.mustPost(replayOf(copied))

	require.Equal(t, "0000000008", l.payerOf("P1"), "after the replay")
}

func TestAnEventThatIsDiscardedTwiceAndPublishedAgainUndoesNoNewerEvent(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"once", "twice"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
			l.mustPost(l.editing("1", paidBy("6")))
			old, newer := l.editing("2", changeTo("oops")), l.editing("3", changeTo("120"))
			l.mustFail(failure.Mapping, old)
			l.discard(old)
			l.mustPost(newer)
			if how == "twice" {
				copied := copyOf(old)
				l.mustFail(failure.Mapping, copied)
				l.discard(copied)
			}
			l.describe("2", changeTo("150"))

			l.mustPost(copyOf(old))

			require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
		})
	}
}

func TestAnEventThatIsReadAgainAfterAFailOverTakesNothingFromAnOlderOneWithItsTimestamp(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", premium("1", "1", "200")))
	old, newer := l.change("2", "150"), l.change("3", "120")
	old.Offset, newer.Time = old.Offset+1000, old.Time // The mirror's offsets are lower.
	l.mustPost(old)
	newer.Parked, newer.Reread, newer.Replaced = true, true, time.Now()

	l.mustPost(newer)

	require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
}

func TestACopyOfAnEventThatWasIgnoredUndoesNoNewerEvent(t *testing.T) {
	t.Parallel()
	text := fmt.Sprintf(editingMapping, `id: "${event.id}",`, "0100")
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", paidBy("6")))
	l.restart(withMapping(t, strings.NewReplacer("type: editing", "type: other", "events: {", "events: {ignore: [editing], ").Replace(text)))
	old := l.editing("2", changeTo("150"))
	l.mustPost(old)
	require.True(t, old.Report.Ignored)
	l.addToLedger(*l.Observe(stream.Outcome{Event: old, Result: stream.Ignored}))
	l.restart(withCompany(t, "0100"))
	l.mustPost(l.editing("3", changeTo("120")))

	l.mustPost(copyOf(old))

	require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
}

func TestACopyOfADeadLetterWithNoKeyUndoesNoNewerEvent(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", paidBy("6")))
	old := ofKey("", l.editing("2", changeTo("oops")))
	l.mustFail(failure.Mapping, old)
	l.addToLedger(*l.Observe(stream.Outcome{Event: old, Result: stream.Dead}))
	l.mustPost(ofKey("", l.editing("3", changeTo("120"))))
	l.describe("2", changeTo("150"))

	l.mustPost(copyOf(old))

	require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
}

func TestACopyOfAnIgnoredEventUndoesNoNewerOneOfItsProducersBatch(t *testing.T) {
	t.Parallel()
	text := fmt.Sprintf(editingMapping, `id: "${event.id}",`, "0100")
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", paidBy("6")))
	l.restart(withMapping(t, strings.Replace(text, "events: {", "events: {ignore: [other], ", 1)))
	old, newer := l.editing("2", changeTo("150")), l.editing("3", changeTo("120"))
	old.Value, newer.Time = []byte(`{"id": "2", "type": "other"}`), old.Time
	l.mustPost(old, newer)
	require.True(t, old.Report.Ignored)
	l.addToLedger(*l.Observe(stream.Outcome{Event: old, Result: stream.Ignored}))
	l.restart(withMapping(t, strings.Replace(text, "type: editing", "type: other", 1)))

	l.mustPost(copyOf(old))

	require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
}

func TestACopyOfARetryingEventWithNoKeyUndoesNoNewerEvent(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", paidBy("6")))
	old := ofKey("", l.editing("2", changeTo("150")))
	l.ipm.Fail(sourcetest.Status(http.StatusNotFound))
	_, err := l.handle(old)
	require.True(t, failure.Is(err, failure.Retry), "%v", err)
	l.addToLedger(*l.Observe(stream.Outcome{Event: old, Result: stream.Retrying}))
	l.ipm.Fail(sourcetest.Fault{})
	l.mustPost(ofKey("", l.editing("3", changeTo("120"))))

	l.mustPost(copyOf(old))
	l.mustPost(parked(old))

	require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
}

func TestOnlyTheFirstOfEqualIgnoredEventsIsIndexed(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	heartbeat := l.editing("1", paidBy("6"))

	for range 3 {
		l.addToLedger(*l.Observe(stream.Outcome{Event: copyOf(heartbeat), Result: stream.Ignored}))
	}

	entries := l.entries()
	require.Equal(t, []bool{true, false, false}, []bool{entries[0].TellsAge, entries[1].TellsAge, entries[2].TellsAge})
}

func TestTheSecondOfEqualIgnoredEventsWithNoIDUndoesNoNewerEventAfterAReset(t *testing.T) {
	t.Parallel()
	for _, count := range []int{1, 2} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			t.Parallel()
			text := fmt.Sprintf(editingMapping, "", "0100")
			l := start(t, fscdtest.Options{}, withMapping(t, strings.Replace(text, "events: {", "events: {ignore: [other], ", 1)))
			l.mustPost(l.editing("1", paidBy("6")))
			var ignored []*stream.Event
			for range count {
				old := l.editing("2", changeTo("150"))
				old.Value = []byte(`{"id": "2", "type": "other"}`)
				l.mustPost(old)
				require.True(t, old.Report.Ignored)
				l.addToLedger(*l.Observe(stream.Outcome{Event: old, Result: stream.Ignored}))
				ignored = append(ignored, old)
			}
			newer := l.editing("3", changeTo("120"))
			l.mustPost(newer)
			l.restart(withMapping(t, strings.Replace(text, "type: editing", "type: other", 1)))

			for _, e := range readAgain(time.Now(), append(ignored, newer)...) {
				l.mustPost(e)
			}

			require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
		})
	}
}
