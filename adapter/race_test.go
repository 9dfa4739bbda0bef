package adapter_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

func ofKey(key string, e *stream.Event) *stream.Event {
	e.Key = []byte(key)
	return e
}

// whileItPays posts an event, and calls meanwhile between its last preparing step and its payment.
func (l *rig) whileItPays(e *stream.Event, meanwhile func()) {
	l.t.Helper()
	var calls atomic.Int32
	paying, goOn := make(chan struct{}), make(chan struct{})
	l.sap.OnCall(func(call fscdtest.Call) fscdtest.Fault {
		if !strings.HasPrefix(call.Function, "BAPI_INSOBJECT") || calls.Add(1) != 3 {
			return fscdtest.Fault{}
		}
		close(paying)
		return fscdtest.Fault{Until: goOn}
	})
	var payment errgroup.Group
	payment.Go(func() error {
		_, err := l.handle(e)
		return err
	})
	<-paying
	func() {
		defer close(goOn)
		meanwhile()
	}()
	require.NoError(l.t, payment.Wait())
}

func TestAnotherKeyLeavesASubjectAloneWhileAPaymentReliesOnIt(t *testing.T) {
	t.Parallel()
	l := startPreparedPayments(t)
	second := ofKey("C2", l.editing("2", paidBy("8")))

	l.whileItPays(ofKey("C1", l.editing("1", paidBy("7"))), func() {
		for key, instance := range map[string]*rig{"C2": l, "C3": l.secondInstance()} {
			_, err := instance.handle(ofKey(key, again(second)))
			require.Equal(t, failure.Wait, failure.Of(err).Kind)
			require.ErrorContains(t, err, `another key's event is writing "object P1"`)
		}
		recorded := len(l.entries())
		l.mustFail(failure.Unclassified, again(second))
		require.Len(t, l.entries(), recorded)
		require.Equal(t, "0000000007", l.payerOf("P1"))
	})

	l.mustPost(again(second))
	require.Equal(t, []string{"PAY7", "PAY8"}, l.payments())
}

func TestAnAttemptThatACrashCutOffHoldsItsSubjectUntilItsEventHasGoneOn(t *testing.T) {
	t.Parallel()
	l := startPreparedPayments(t)
	first, second := ofKey("C1", l.editing("1", paidBy("7"))), ofKey("C2", l.editing("2", paidBy("8")))
	l.crash(3, false, first)

	l.mustFail(failure.Unclassified, second)
	l.mustPost(again(first))
	l.mustPost(again(second))

	require.Equal(t, []string{"PAY7", "PAY8"}, l.payments())
}

func TestTwoKeysThatACrashCutOffDoNotWaitForEachOther(t *testing.T) {
	t.Parallel()
	l := startPreparedPayments(t)
	first, second := ofKey("C1", l.editing("1", paidBy("7"))), ofKey("C2", l.editing("2", paidBy("8")))
	l.crash(3, false, first)
	l.mustFail(failure.Unclassified, second)
	// The second was killed too, before it could be withdrawn.
	cutOff := l.entries()[slices.IndexFunc(l.entries(), func(e *ledger.Entry) bool { return e.Event.ID == "2" })]
	cutOff.ID, cutOff.Stamp = "cut off", cutOff.Stamp+1
	l.addToLedger(cutOff.Record(l.options.Config.Kafka.Group))

	for round := 0; len(l.held("POSNR")) < 2; round++ {
		require.Less(t, round, 3)
		for _, e := range []*stream.Event{again(first), again(second)} {
			_, _ = l.handle(e) // one may have to wait
		}
	}
}
