package adapter_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter"
	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
)

func oneItemACall(o *adapter.Options) { o.Config.FSCD.MaxItemsPerCall = 1 }

// heldAfter fails an event, and returns the money that it then holds.
func (l *rig) heldAfter(reason failure.Reason, e *stream.Event) string {
	l.t.Helper()
	l.mustFail(reason, e)
	return e.Report.Held.Sides()
}

func TestWhatAnEarlierAttemptHasPostedIsNotHeld(t *testing.T) {
	t.Parallel()
	const fee = `    steps:
      fee:
        {function: BAPI_SEPA_MANDATE_CREATE1, with: {MANDATE: {MNDID: M1}}, commit: true, subject: "fee ${details.policy}",
         repeat: {done: ZFSCD/031}, amount: "5", currency: EUR}
    items:`
	text := strings.Replace(fmt.Sprintf(editingMapping, `id: "${event.id}",`, "0100"), "    items:", fee, 1)
	l := start(t, fscdtest.Options{}, withMapping(t, text), oneItemACall)
	e := l.editing("1", details{Policy: "P1", Holder: "1", Items: []item{{Number: "1", Amount: "700"}, {Number: "2", Amount: "30"}}})
	l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "2")})
	require.Equal(t, "30.00 EUR debit", l.heldAfter(failure.Rejected, e))

	// The next attempts end before they get to the items, and then before the fee.
	l.sap.Reject(fscdtest.Rejection{Objects: true, Match: fscdtest.Where("INSOBJECT", "P1")})
	require.Equal(t, "30.00 EUR debit", l.heldAfter(failure.Rejected, again(e)))
	l.restart(withMapping(t, strings.Replace(text, "      fee:\n", `      first:
        {function: BAPI_INSOBJECT_CHANGE, with: {HEADER: {INSOBJECT: P9}}, commit: true, subject: "other ${details.policy}", repeat: harmless}
      fee:
`, 1)))
	require.Equal(t, "30.00 EUR debit", l.heldAfter(failure.Rejected, again(e)))

	require.Equal(t, "30.00 EUR debit", l.EstimateMoney(t.Context(), []*stream.Event{again(e)})[0].Sides())
}

func TestALetterWithNewIdentitiesHoldsWhatAcceptingThemWouldPost(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"), oneItemACall)
	e := l.editing("1", details{Policy: "P1", Holder: "1", Items: []item{{Number: "1", Amount: "90000"}, {Number: "2", Amount: "30"}}})
	l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "2"), Times: 1})
	require.Equal(t, "30.00 EUR debit", l.heldAfter(failure.Rejected, e))
	l.describe("1", details{Policy: "P1", Holder: "2", Items: []item{{Number: "1", Amount: "90000"}, {Number: "2", Amount: "40"}}})

	shown := again(e)
	require.Equal(t, "90040.00 EUR debit", l.heldAfter(failure.IdentityChanged, shown))

	accepted := replayOf(shown)
	accepted.AcceptNewIdentities = true
	l.mustPost(accepted)
	require.Equal(t, []string{"90000.00", "90000.00", "40.00"}, l.held("AMOUNT_TOTAL"))
}
