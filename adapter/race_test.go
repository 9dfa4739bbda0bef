package adapter_test

import (
	"fmt"
	"strings"
	"sync"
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

func ofKey(key string, e *stream.Event) *stream.Event {
	e.Key = []byte(key)
	return e
}

// startClaims is startPreparedPayments with payments that are named by their event, so that events can share a payer.
func startClaims(t *testing.T, adjust ...func(*adapter.Options)) *rig {
	const account = `    steps:
      create:
        function: BAPI_INSOBJECT_CREATE
        with: &header {HEADER: {INSOBJECT: P1, INSOBJECTTYP: "01"}}
        tables: {PARTNERS: {fields: {PARTNER: "1"}}}
        commit: true
        subject: creation of ${details.policy}
        repeat: {done: ZFSCD/013}
        amount: none
      change:
        function: BAPI_INSOBJECT_CHANGE
        with: *header
        tables: {PARTNERS: {fields: {PARTNER: "1", ALT_PARTNER: "${details.payer}"}}}
        commit: true
        subject: object ${details.policy}
        repeat: harmless
`
	text := strings.NewReplacer("PAY${details.payer}", "PAY${event.id}", "object ${details.policy}\n        repeat: {", "payment ${event.id}\n        repeat: {").Replace(paymentsMapping(account))
	return start(t, fscdtest.Options{}, append(adjust, withMapping(t, text))...)
}

func (l *rig) claim(key, id, payer string) *stream.Event {
	d := premium("1", id, "10")
	d.Payer = payer
	return ofKey(key, l.editing(id, d))
}

// paidTo returns, by event, the payer that was set when it paid.
func (l *rig) paidTo() map[string]string {
	payers, payer := map[string]string{}, ""
	for _, write := range l.sap.ObjectLog() {
		if id, pays := strings.CutPrefix(write.Row.Get("INSOBJECT"), "PAY"); pays {
			payers[id] = payer
		} else {
			payer = strings.TrimLeft(write.Row.Get("ALT_PARTNER"), "0")
		}
	}
	return payers
}

func (l *rig) mustWait(e *stream.Event) {
	l.t.Helper()
	_, err := l.handle(e)
	require.ErrorContains(l.t, err, `is writing "object P1"`)
	require.Equal(l.t, failure.Wait, failure.Of(err).Kind)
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
	l := startClaims(t)
	second := l.claim("C2", "2", "8")

	l.whileItPays(l.claim("C1", "1", "7"), func() {
		l.mustWait(second)
		l.secondInstance().mustWait(l.claim("C3", "3", "8"))
		recorded := len(l.entries())
		l.mustWait(again(second))
		require.Len(t, l.entries(), recorded)
		l.mustPost(l.claim("C4", "4", "7"))
	})

	l.mustPost(again(second))
	require.Equal(t, map[string]string{"1": "7", "2": "8", "4": "7"}, l.paidTo())
}

func TestNoNumberOfWaitingEventsHidesThePaymentThatIsUnderWay(t *testing.T) {
	t.Parallel()
	l := startClaims(t, withTimeout(time.Hour))

	l.whileItPays(l.claim("C1", "1", "7"), func() {
		var waiting sync.WaitGroup
		for n := range 1000 {
			e := l.claim(fmt.Sprint("K", n), fmt.Sprint(100+n), "8")
			waiting.Go(func() { _, _ = l.handle(e) })
		}
		waiting.Wait()
		l.mustWait(l.claim("C2", "2", "8"))
	})

	require.Equal(t, map[string]string{"1": "7"}, l.paidTo())
}

func TestOldPaymentsWithEqualStepsDoNotRunAtOnce(t *testing.T) {
	t.Parallel()
	l := startClaims(t)
	first, second := l.claim("C1", "1", "7"), l.claim("C2", "2", "7")
	for _, e := range []*stream.Event{first, second, l.claim("C3", "3", "8")} {
		l.mustPost(e)
	}
	l.sap.Restore(fscdtest.Mark{})
	second = copyOf(second)
	second.Parked = true

	l.whileItPays(copyOf(first), func() { l.mustWait(second) })

	require.Equal(t, map[string]string{"1": "7"}, l.paidTo())
}

func TestAnotherInstanceWaitsForALateWriteOnASharedSubject(t *testing.T) {
	t.Parallel()
	l := startClaims(t, withTimeout(time.Hour))
	other := l.secondInstance()
	other.mustPostAsOwner(l.claim("C2", "5", "8"))
	first := l.claim("C1", "1", "7")
	l.crash(2, false, first)
	other.mustWait(l.claim("C2", "2", "8"))
	l.HoldUnansweredFor(time.Hour)
	l.mustPost(again(first))

	_, err := stream.Deliver(t.Context(), other, []*stream.Event{l.claim("C3", "3", "8")})

	require.ErrorContains(t, err, `an event of "C1" is writing`)
}

func TestKeysThatACrashCutOffDoNotWaitForEachOther(t *testing.T) {
	t.Parallel()
	l := startClaims(t)
	lanes := [][]*stream.Event{{l.claim("C1", "1", "7"), l.claim("C1", "3", "8")}, {l.claim("C2", "2", "7"), l.claim("C2", "4", "8")}}
	for _, lane := range lanes {
		l.mustPost(lane[0])
	}
	for _, lane := range lanes {
		l.crash(1, false, lane[1])
	}

	// No offset was committed, so each key begins with its first event.
	kafkatest.Eventually(t, "both keys to end", func() bool {
		for n, lane := range lanes {
			done, _ := l.handle(readAgain(time.Time{}, lane...)...)
			lanes[n] = lane[done:]
		}
		return len(lanes[0])+len(lanes[1]) == 0
	})

	require.Equal(t, map[string]string{"1": "7", "2": "7", "3": "8", "4": "8"}, l.paidTo())
}

func TestAStepThatActsOnceMayPrepareAPaymentToo(t *testing.T) {
	t.Parallel()
	object, _, _ := strings.Cut(objectSteps, "      mandate:")
	// The first event sets its payer only by the creation.
	object = strings.Replace(object, "change: {", `change: {when: 'details.payer == "8"', `, 1) +
		`      other: {function: BAPI_INSOBJECT_CREATE, with: {HEADER: {INSOBJECT: "PAYX", INSOBJECTTYP: "01"}}, tables: *partners, commit: true, subject: "other ${event.id}", repeat: {done: ZFSCD/013}, amount: none}` + "\n"
	l := start(t, fscdtest.Options{}, withPayments(t, object))

	l.whileItPays(l.claim("C1", "1", "7"), func() { l.mustWait(l.claim("C2", "2", "8")) })

	require.Equal(t, "7", l.paidTo()["7"])
}

func TestAPaymentWithNoAnswerHoldsTheStateThatItReliesOn(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	l := startClaims(t, withTimeout(timeout))
	first := l.claim("C1", "1", "7")
	l.mustPost(first, l.claim("C1", "2", "8"))
	l.sap.Restore(fscdtest.Mark{})
	l.sap.Reject(fscdtest.Rejection{Objects: true, Match: fscdtest.Where("INSOBJECT", "PAY1")})
	var calls atomic.Int32
	l.sap.OnCall(func(call fscdtest.Call) fscdtest.Fault {
		if strings.Contains(fmt.Sprint(call.Parameters), "PAY1") && calls.Add(1) == 1 {
			return fscdtest.Fault{Until: t.Context().Done()}
		}
		return fscdtest.Fault{}
	})
	began := time.Now()

	l.mustFail(failure.Rejected, copyOf(first))

	writes := l.sap.ObjectLog()
	require.Equal(t, "0000000008", l.payerOf("P1"))
	require.True(t, writes[len(writes)-1].At.After(began.Add(2*timeout)), "SAP may execute the payment for one more time-out")
}

func TestAnEventThatPaysNothingWaitsForAPaymentThatReliesOnItsSubject(t *testing.T) {
	t.Parallel()
	l := startPreparedPayments(t)
	other := l.secondInstance(withSteps(t, "0100"))

	l.whileItPays(l.claim("C1", "1", "7"), func() { other.mustWait(l.claim("C2", "2", "8")) })

	require.Equal(t, "7", l.paidTo()["7"])
}
