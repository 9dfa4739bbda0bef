package adapter_test

import (
	"fmt"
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

// heldAt starts an event, and keeps the first call that matches from SAP. The function returned lets it go on, and returns its error.
func (l *rig) heldAt(matches func(fscdtest.Call) bool, e *stream.Event) (goOn func() error) {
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
		_, err := l.handle(e)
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
	retry := ofKey("K1", l.editing("1", paidBy("7")))
	retry.Parked = true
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
			retry := again(lane[0])
			retry.Parked = true
			_, err := l.handle(retry)
			ended = ended || err == nil
		}
		return ended
	})
}

// withBareRoute adds a route that writes the object without its payer.
func withBareRoute(t testing.TB) func(*adapter.Options) {
	return withMapping(t, fmt.Sprintf(editingMapping, `id: "${event.id}",`, "0100")+`  bare:
    topic: events
    type: bare
    details: event
    object:
      fields: {INSOBJECT: P1, INSOBJECTTYP: "01", PARTNER: "1"}
`)
}

// postMany posts events of other keys by the bare route.
func (l *rig) postMany(count int) {
	var events []*stream.Event
	for n := range count {
		events = append(events, ofKey(fmt.Sprint("M", n%50), copyOf(event("events", fmt.Sprintf(`{"id": "m%d", "type": "bare"}`, offsets.Add(1))))))
	}
	l.postAll(events)()
}

func TestNoNumberOfOtherWritesHidesANewerField(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withBareRoute(t))
	retry := ofKey("K0", l.editing("0", paidBy("6")))
	retry.Parked = true
	first, _ := postedByTwoKeys(l)
	l.postMany(3000)

	for _, old := range []*stream.Event{retry, copyOf(first)} {
		l.mustPost(old)
		require.Equal(t, "0000000008", l.payerOf("P1"))
	}

	l.mustPost(ofKey("K3", l.editing("3", paidBy("9"))))
	l.postMany(300)
	l.mustPost(copyOf(first))
	require.Equal(t, "0000000009", l.payerOf("P1"))
}
