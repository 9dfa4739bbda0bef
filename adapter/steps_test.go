package adapter_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter"
	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// objectSteps write the insurance object by BAPIs, and a mandate for each payer.
const objectSteps = `    steps:
      create:
        function: BAPI_INSOBJECT_CREATE
        with: &header {HEADER: {INSOBJECT: "${details.policy}", INSOBJECTTYP: "01"}}
        tables: &partners {PARTNERS: {fields: {PARTNER: "${details.holder}", ALT_PARTNER: "${details.payer}"}}}
        commit: true
        subject: object ${details.policy}
        repeat: {done: ZFSCD/013}
        amount: none
      change: {function: BAPI_INSOBJECT_CHANGE, with: *header, tables: *partners, commit: true, subject: "object ${details.policy}", repeat: harmless}
      mandate:
        function: BAPI_SEPA_MANDATE_CREATE1
        run: after
        with: {MANDATE: {MNDID: "M${details.payer}"}}
        commit: true
        subject: mandate M${details.payer}
        repeat: {done: ZFSCD/031}
        amount: none
`

// withSteps is withCompany with objectSteps in place of the object.
func withSteps(t testing.TB, code string) func(*adapter.Options) {
	text := fmt.Sprintf(editingMapping, `id: "${event.id}",`, code)
	return withMapping(t, text[:strings.Index(text, "    object:")]+objectSteps+text[strings.Index(text, "    items:"):])
}

func paidBy(payer string) details {
	d := premium("1", payer, "10")
	d.Payer = payer
	return d
}

func (l *rig) payers() (written []string) {
	for _, write := range l.sap.ObjectLog() {
		written = append(written, strings.TrimLeft(write.Row.Get("ALT_PARTNER"), "0"))
	}
	return slices.Compact(written)
}

func (l *rig) mandates() (ids []string) {
	for _, mandate := range l.sap.Mandates() {
		ids = append(ids, mandate.Get("MNDID"))
	}
	return ids
}

func TestACorrectionsMoneyIncludesThatOfSteps(t *testing.T) {
	t.Parallel()
	const pay = `    steps:
      pay: {function: Z_PAY, commit: true, subject: "payment ${details.policy}", repeat: {done: ZFSCD/031}, amount: "250", currency: EUR}
    items:`
	text := fmt.Sprintf(editingMapping, `id: "${event.id}",`, "0100")
	l := start(t, fscdtest.Options{}, withMapping(t, strings.Replace(text, "    items:", pay, 1)))

	money := l.MoneyOfCorrection(t.Context(), l.editing("1", paidBy("7")).Record)

	require.Equal(t, "260.00 EUR debit", money.Sides())
}

func TestARefusedEventMovesItsStepsMoneyOnce(t *testing.T) {
	t.Parallel()
	// The simulator has no function that pays, and a mandate is made once as a payment is.
	const pay = `    steps:
      pay:
        function: BAPI_SEPA_MANDATE_CREATE1
        with: {MANDATE: {MNDID: "M${details.holder}"}}
        commit: true
        subject: payment to ${details.holder}
        repeat: {done: ZFSCD/031}
        amount: ${details.payer}
        currency: EUR
    items:`
	text := fmt.Sprintf(editingMapping, `id: "${event.id}",`, "0100")
	l := start(t, fscdtest.Options{}, withMapping(t, strings.Replace(text, "    items:", pay, 1)))
	paying := func(holder, amount string) details {
		d := premium(holder, "1", "10")
		d.Payer = amount
		return d
	}
	lift := l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "1")})
	e := l.editing("1", paying("1", "250"))
	l.mustFail(failure.Rejected, e)
	lift()
	// An attempt that does not get the step through must not forget the payment.
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	l.sap.OnCall(func(fscdtest.Call) fscdtest.Fault {
		stop()
		return fscdtest.Status(http.StatusUnauthorized)
	})
	done, _ := stream.Deliver(ctx, l, []*stream.Event{again(e)})
	require.Zero(t, done)
	l.sap.OnCall(nil)

	l.describe("1", paying("2", "250"))
	l.mustFail(failure.IdentityChanged, replayOf(e))
	l.describe("1", paying("1", "300"))
	l.mustFail(failure.IdentityChanged, replayOf(e))
	l.describe("1", paying("1", "250"))
	l.mustPost(replayOf(e))

	require.Equal(t, []string{"M1"}, l.mandates())
}

// withPayments pays by making an insurance object, which a restore loses, and gives all steps of a policy one subject.
func withPayments(t testing.TB, steps string) func(*adapter.Options) {
	return withMapping(t, paymentsMapping(steps))
}

func paymentsMapping(steps string) string {
	const pay = `      pay:
        function: BAPI_INSOBJECT_CREATE
        with: {HEADER: {INSOBJECT: "PAY${details.payer}", INSOBJECTTYP: "01"}}
        tables: {PARTNERS: {fields: {PARTNER: "${details.holder}"}}}
        commit: true
        subject: object ${details.policy}
        repeat: {done: ZFSCD/013}
        amount: "250"
        currency: EUR
    items:`
	text := fmt.Sprintf(editingMapping, `id: "${event.id}",`, "0100")
	if strings.Contains(steps, "INSOBJECT") {
		text = text[:strings.Index(text, "    object:")] + text[strings.Index(text, "    items:"):]
	}
	return strings.Replace(text, "    items:", steps+pay, 1)
}

func (l *rig) payments() (made []string) {
	for _, write := range l.sap.ObjectLog() {
		if name := write.Row.Get("INSOBJECT"); strings.HasPrefix(name, "PAY") {
			made = append(made, name)
		}
	}
	return made
}

func TestARefusedEventPaysNoSecondPayeeUnderItsSubject(t *testing.T) {
	t.Parallel()
	for name, ledgerIsLost := range map[string]bool{"by the ledger": false, "by its memo": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := start(t, fscdtest.Options{}, withPayments(t, "    steps:\n"))
			lift := l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "7")})
			e := l.editing("1", paidBy("7"))
			l.mustFail(failure.Rejected, e)
			lift()
			if ledgerIsLost {
				l.restart(func(o *adapter.Options) { o.Config.Kafka = l.newLedger() })
			}

			l.describe("1", paidBy("8"))
			require.Contains(t, l.mustFail(failure.IdentityChanged, replayOf(e)), "Look for the payment")
			l.describe("1", paidBy("7"))
			l.mustPost(replayOf(e))

			require.Equal(t, []string{"PAY7"}, l.payments())
			require.Equal(t, []string{"7"}, l.held("POSNR"))
		})
	}
}

// startPreparedPayments has each event set its payer and then pay.
func startPreparedPayments(t *testing.T) *rig {
	object, _, _ := strings.Cut(objectSteps, "      mandate:")
	return start(t, fscdtest.Options{}, withPayments(t, object))
}

func refusingPayer(payer string) fscdtest.Rejection {
	return fscdtest.Rejection{Objects: true, Match: fscdtest.Where("ALT_PARTNER", fmt.Sprintf("%010s", payer))}
}

// restoredAfterTwoPayments sets payer 7 and pays, does the same for payer 8, and empties SAP. It returns the first event.
func restoredAfterTwoPayments(t *testing.T) (*rig, *stream.Event) {
	l := startPreparedPayments(t)
	first, second := l.editing("1", paidBy("7")), l.editing("2", paidBy("8"))
	l.mustPost(first, second)
	l.sap.Restore(fscdtest.Mark{})
	return l, first
}

func TestTheNewestStateFollowsAnOldPaymentThatFails(t *testing.T) {
	t.Parallel()
	l, first := restoredAfterTwoPayments(t)
	l.sap.Reject(fscdtest.Rejection{Objects: true, Match: fscdtest.Where("INSOBJECT", "PAY7")})

	require.Contains(t, l.mustFail(failure.Rejected, copyOf(first)), "in the step pay")

	require.Equal(t, []string{"7", "8"}, l.payers())
	require.Empty(t, l.held("POSNR"))
}

func TestAnOldPaymentThatFailsWaitsWhileALockKeepsTheNewestStateOut(t *testing.T) {
	t.Parallel()
	l, first := restoredAfterTwoPayments(t)
	l.sap.Reject(fscdtest.Rejection{Objects: true, Match: fscdtest.Where("INSOBJECT", "PAY7")})
	lock := refusingPayer("8")
	lock.Message.Type, lock.Message.ID, lock.Message.Number = "E", "MC", "601"
	unlock := l.sap.Reject(lock)

	_, err := l.handle(copyOf(first))
	require.Equal(t, failure.Wait, failure.Of(err).Kind)
	require.ErrorContains(t, err, "SAP is left in this event's state")
	unlock()
	_, err = l.handle(copyOf(first))

	require.Equal(t, failure.Retry, failure.Of(err).Kind)
	require.Equal(t, []string{"7", "8"}, l.payers())
}

func TestTheNewestStateFollowsAlsoIfAnEarlierAttemptHasSetItBack(t *testing.T) {
	t.Parallel()
	l := startPreparedPayments(t)
	first := l.editing("1", paidBy("7"))
	l.mustPost(first, l.editing("2", paidBy("8")))
	copied := copyOf(first)
	l.crash(3, true, copied)
	l.sap.Reject(refusingPayer("7"))

	l.mustFail(failure.Rejected, again(copied))

	require.Equal(t, "0000000008", l.payerOf("P1"))
}

func TestANewerPaymentNeverStandsInForAnOlderOne(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withPayments(t, "    steps:\n"))
	first, second := l.editing("1", paidBy("7")), l.editing("2", paidBy("8"))
	l.mustPost(first, second)
	l.sap.Restore(fscdtest.Mark{})

	l.mustPost(copyOf(first))
	require.Equal(t, []string{"PAY7"}, l.payments())
	l.mustPost(copyOf(second), copyOf(first))
	require.Equal(t, []string{"PAY7", "PAY8"}, l.payments())
}

func TestAnOldPaymentKeepsTheStepsBeforeItAndTheNewestStateFollows(t *testing.T) {
	t.Parallel()
	l, first := restoredAfterTwoPayments(t)

	l.mustPost(copyOf(first))
	l.mustPost(copyOf(first))

	require.Equal(t, []string{"PAY7"}, l.payments())
	entries := l.entries()
	var sent []string
	for _, step := range entries[len(entries)-1].Steps {
		sent = append(sent, step.Name)
	}
	require.Equal(t, []string{"create", "change", "pay", "create", "change"}, sent)
	payers := l.payers()
	require.Equal(t, "8", payers[len(payers)-1])
}

func TestOldEventsStepsGiveWayToTheNewest(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withSteps(t, "0100"))
	first, second := l.editing("1", paidBy("7")), l.editing("2", paidBy("8"))
	l.mustPost(first, second, copyOf(first))
	l.restart()
	l.mustPost(replayOf(first))
	require.Equal(t, []string{"7", "8"}, l.payers())

	// A restored SAP gets the object back, as the newest event left it.
	l.sap.Restore(fscdtest.Mark{})
	l.ipm.Unplug()
	l.mustPost(copyOf(first))
	require.Equal(t, []string{"8"}, l.payers())
	require.Equal(t, []string{"7"}, l.held("POSNR"))
	require.Equal(t, []string{"M7", "M8"}, l.mandates())
}

func TestStepIsRecordedBeforeItLeavesAndRepeatedAsRecorded(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withSteps(t, "0100"))
	e := l.editing("1", details{Policy: "P1", Holder: "1", Payer: "7"})
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	mend := make(chan func(), 1)
	l.sap.OnCall(func(call fscdtest.Call) fscdtest.Fault {
		if call.Function != "BAPI_SEPA_MANDATE_CREATE1" {
			return fscdtest.Fault{}
		}
		mend <- l.breakLedger()
		kill()
		return fscdtest.CommitThenDropReply()
	})
	done, _ := stream.Deliver(ctx, l, []*stream.Event{e})
	require.Zero(t, done)
	l.sap.OnCall(nil)
	(<-mend)()
	l.restart()
	l.describe("1", details{Policy: "P1", Holder: "1", Payer: "9"})

	l.mustPost(again(e))

	require.Equal(t, []string{"M7"}, l.mandates())
	entries := l.entries()
	var fates []ledger.Fate
	for _, step := range entries[len(entries)-1].Steps {
		fates = append(fates, step.Fate)
	}
	require.Equal(t, []ledger.Fate{ledger.Duplicate, ledger.Stored, ledger.Duplicate}, fates)
}

func TestRefusedStepStopsItsEventAndCountsForNoOther(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withSteps(t, "0100"))
	l.sap.Reject(refusingPayer("8"))
	first, second := l.editing("1", paidBy("7")), l.editing("2", paidBy("8"))
	l.mustPost(first)

	require.Contains(t, l.mustFail(failure.Rejected, second), "in the step change (BAPI_INSOBJECT_CHANGE)")
	require.Equal(t, []string{"7"}, l.held("POSNR"))

	// The event is given up, and the first comes again. Then a third is refused, and mended.
	l.mustPost(copyOf(first))
	third := l.editing("3", paidBy("8"))
	l.mustFail(failure.Rejected, third)
	l.describe("3", paidBy("9"))
	l.mustPost(again(third))
	require.Equal(t, []string{"7", "9"}, l.payers())
	require.Equal(t, []string{"M7", "M9"}, l.mandates())
}

func TestNothingIsDoubledLostOrUndoneWithSteps(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*modelSeeds / 3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			b := &book{random: rand.New(rand.NewPCG(seed, 17)), started: time.Now(), backups: []fscdtest.Mark{{}}, bySteps: true,
				rig: start(t, fscdtest.Options{NoLookUp: seed%2 == 1}, withSteps(t, "0100"), func(o *adapter.Options) {
					o.Config.FSCD.Timeout, o.Config.FSCD.SkipUnchangedObjects = 30*time.Second, seed%2 == 0
				})}
			for n := range 3 {
				b.policies = append(b.policies, &policy{name: fmt.Sprint("P", n), holder: "1", ended: map[string]bool{}})
			}
			for range 60 {
				b.step()
			}
			b.deliver()
			b.check()
			require.Len(t, b.mandates(), b.payers)
		})
	}
}

func TestAmountThatSAPCouldNotHoldStopsItsEventBeforeAnyCall(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withMapping(t, strings.ReplaceAll(fmt.Sprintf(editingMapping, "", "0100"), "EUR", "TWD")))
	_, err := l.handle(l.editing("1", details{Policy: "P1", Holder: "1", Payer: "7", Items: []item{{Number: "1", Amount: "10.50"}}}))
	require.Equal(t, failure.Mapping, failure.Of(err).Reason)
	require.ErrorContains(t, err, "fscd.currency_decimals.TWD")
	require.ErrorAs(t, err, new(*fscd.FieldError))
	require.Zero(t, l.sap.Stats().Calls)
}
