package adapter_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fscd-adapter/fscd-adapter/adapter"
	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

var rowsAndSteps = map[string]func(testing.TB, string) func(*adapter.Options){"rows": withCompany, "steps": withSteps}

func parked(e *stream.Event) *stream.Event {
	retry := again(e)
	retry.Parked = true
	return retry
}

func objectOnly(payer string) details { return details{Policy: "P1", Holder: "1", Payer: payer} }

// heldAt starts a job, and keeps the first call that matches from SAP. The function returned lets it go on, and returns its error.
func (l *rig) heldAt(matches func(fscdtest.Call) bool, events ...*stream.Event) (goOn func() error) {
	var held atomic.Bool
	arrived, released := make(chan struct{}), make(chan struct{})
	l.sap.OnCall(func(call fscdtest.Call) fscdtest.Fault {
		if !matches(call) || held.Swap(true) {
			return fscdtest.Fault{}
		}
		close(arrived)
		return fscdtest.Fault{Until: released}
	})
	var delivery errgroup.Group
	delivery.Go(func() error {
		_, err := l.handle(events...)
		return err
	})
	<-arrived
	return func() error {
		close(released)
		return delivery.Wait()
	}
}

func anyWrite(call fscdtest.Call) bool { return len(call.Rows) > 0 || call.Function != "" }

func withItems(call fscdtest.Call) bool { return len(call.Rows) > 0 && call.Rows[0].Get("POSNR") != "" }

// retryUntilPosted does for an event what the engine would after its error.
func (l *rig) retryUntilPosted(e *stream.Event, err error) {
	l.t.Helper()
	kafkatest.Eventually(l.t, "the event to be posted", func() bool {
		if err != nil {
			require.Equal(l.t, failure.Wait, failure.Of(err).Kind, "%v", err)
			retry := readAgain(e.Rewound, e)[0]
			retry.Parked = true
			_, err = l.handle(retry)
		}
		return err == nil
	})
}

func TestACopyDoesNotUndoWhatAnotherKeyWritesAtTheSameTime(t *testing.T) {
	t.Parallel()
	for name, mapping := range rowsAndSteps {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := start(t, fscdtest.Options{}, mapping(t, "0100"))
			first, _ := postedByTwoKeys(l)
			copied := copyOf(first)

			goOn := l.heldAt(anyWrite, copied)
			l.secondInstance().mustPost(ofKey("K3", l.editing("3", paidBy("9"))))
			l.retryUntilPosted(copied, goOn())

			require.Equal(t, "0000000009", l.payerOf("P1"))
		})
	}
}

func TestACopyDoesNotUndoWhatAnotherKeyChangesAtTheSameTime(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	events := readAgain(time.Now(), l.editing("1", paidBy("6")), l.editing("2", changeTo("150")))
	l.mustPost(events...)
	copied := readAgain(events[1].Rewound, copyOf(events[1]))[0]

	goOn := l.heldAt(withItems, copied)
	l.secondInstance().mustPost(ofKey("K3", l.editing("3", changeTo("120"))))
	l.retryUntilPosted(copied, goOn())

	require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
}

func TestARefusedCopyDoesNotLeaveAnObjectBehindAnotherKeysWrite(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	first, _ := postedByTwoKeys(l)
	copied := copyOf(first)
	goOn := l.heldAt(anyWrite, copied)
	l.secondInstance().mustPost(ofKey("K3", l.editing("3", paidBy("9"))))
	l.sap.Restore(fscdtest.Mark{})
	l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("VTREF", "P1")})

	require.Equal(t, failure.Wait, failure.Of(goOn()).Kind)
	l.mustFail(failure.Rejected, again(copied))

	require.Equal(t, "0000000009", l.payerOf("P1"))
}

func TestARetryOutlastsAnotherKeysWriteThatHasNoAnswerYet(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	retry := parked(ofKey("K1", l.editing("1", paidBy("7"))))
	newer := premium("1", "2", "10")
	newer.Payer = "8"
	goOn := l.secondInstance().heldAt(withItems, ofKey("K2", l.editing("2", newer)))

	_, err := l.handle(retry)
	require.NoError(t, goOn())
	l.retryUntilPosted(retry, err)

	require.Equal(t, "0000000008", l.payerOf("P1"))
	require.Equal(t, 2, l.sap.ItemCount())
}

func TestACopyGoesOnceIfAnotherKeyWritesTheSameMeanwhile(t *testing.T) {
	t.Parallel()
	for name, mapping := range rowsAndSteps {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := start(t, fscdtest.Options{}, mapping(t, "0100"))
			first, _ := postedByTwoKeys(l)

			goOn := l.heldAt(anyWrite, copyOf(first))
			l.secondInstance().mustPost(ofKey("K3", l.editing("3", paidBy("8"))))

			require.NoError(t, goOn())
		})
	}
}

func TestRetriesDoNotWaitForEachOthersWritesThatACrashCutOff(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	first, second := postedByTwoKeys(l)
	lanes := [][]*stream.Event{{first, ofKey("K1", l.editing("3", paidBy("5")))}, {second, ofKey("K2", l.editing("4", paidBy("6")))}}
	for _, lane := range lanes {
		l.crash(1, false, lane[1])
	}

	kafkatest.Eventually(t, "the first event of a key to end", func() (ended bool) {
		for _, lane := range lanes {
			_, err := l.handle(parked(lane[0]))
			ended = ended || err == nil
		}
		return ended
	})
}

func TestAnObjectThatACrashCutOffIsWrittenAgainAndHoldsUpNoRetry(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	older, newer := ofKey("K1", l.editing("1", paidBy("7"))), ofKey("K2", l.editing("2", objectOnly("8")))
	l.crash(1, true, newer)
	l.describe("2", premium("1", "1", "no amount"))

	l.mustPost(again(newer))
	l.mustPost(parked(older))

	require.Equal(t, "0000000008", l.payerOf("P1"))
}

func TestAnEventBehindARefusedOneLeavesNoOldState(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"P1", "P2"} {
		l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
		refused := paidBy("9")
		refused.Policy = policy
		first, second := ofKey("K1", l.editing("1", refused)), ofKey("K1", l.editing("2", paidBy("7")))
		l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "9")})
		goOn := l.heldAt(anyWrite, parked(first), parked(second))
		l.secondInstance().mustPost(ofKey("K3", l.editing("3", objectOnly("9"))))

		if failure.Is(goOn(), failure.Wait) {
			l.mustFail(failure.Rejected, parked(first))
		}

		require.Equal(t, "0000000009", l.payerOf("P1"), "the refused event writes %s", policy)
	}
}

func TestAnOvertakenEventIsSentAgainWithoutItsSource(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	old := ofKey("K1", l.editing("1", objectOnly("7")))
	goOn := l.heldAt(anyWrite, parked(old))
	l.secondInstance().mustPost(ofKey("K3", l.editing("3", paidBy("9"))))
	require.Equal(t, failure.Wait, failure.Of(goOn()).Kind)
	l.ipm.Remove("/editings/1")

	l.mustPost(parked(old))

	require.Equal(t, "0000000009", l.payerOf("P1"))
}

func TestAnEventThatIsOvertakenOnItsObjectKeepsItsChange(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	oldest := l.editing("2", changeTo("150"))
	l.mustPost(l.editing("1", paidBy("6")), oldest)
	newer := ofKey("K2", l.editing("3", changeTo("120")))
	goOn := l.heldAt(anyWrite, parked(newer))
	l.secondInstance().mustPost(ofKey("K3", l.editing("4", objectOnly("9"))))
	require.Equal(t, failure.Wait, failure.Of(goOn()).Kind)
	require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))

	l.mustPost(copyOf(oldest))

	require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"), "after the copy")
}
