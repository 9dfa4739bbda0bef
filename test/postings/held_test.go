package postings

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/mapping/input"
	"github.com/fscd-adapter/fscd-adapter/test/harness"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

const paymentRoute, paymentPath = "    type: payment-released\n", "/claims/C1/payments/1"

func payment(partner string, euros int) input.Line {
	return input.Line{
		Topic: harness.ICS, Key: []byte("C1"), Event: []byte(`{"id":"e1","type":"payment-released","claimNumber":"C1","positionNumber":1}`),
		Details: fmt.Appendf(nil, `{"policyholder":%q,"counterparty":%[1]q,"product":"HOME","type":"PAYMENT","amount":%d,"currency":"EUR","dueDate":"2027-02-01"}`,
			partner, euros),
	}
}

// requireHeld checks that the one dead letter and `postings totals --held` have the same money.
func requireHeld(t *testing.T, env *harness.Env, reason failure.Reason, amount string) {
	t.Helper()
	letters := harness.CallJSON[[]ops.Event](env, "dlq", "list")
	require.Len(t, letters, 1)
	require.Equal(t, []any{reason, amount + " EUR"}, []any{letters[0].Reason, letters[0].Held.String()})
	totals := harness.CallJSON[[]fscd.Total](env, "postings", "totals", "--held")
	require.Len(t, totals, 1)
	totals[0].Currency = "EUR" // The line calls it CURR.
	require.Equal(t, letters[0].Held.List(), totals)
}

func TestHeldTotalsAreThoseOfStatusForChangedIdentities(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Embedded(t))
	env.FSCD.OnCall(func(call fscdtest.Call) fscdtest.Fault {
		if call.Operation != fscdtest.CreateItems || len(call.Rows) == 0 {
			return fscdtest.Fault{}
		}
		return fscdtest.CommitThenDropReply()
	})
	env.Set("fscd.skip_lookup", "true")
	env.Run()
	env.PublishLines(payment("4711", 100))
	env.AwaitIdle()
	env.ICS.Add(paymentPath, payment("4712", 250).Details)
	env.Call("dlq", "replay", "--all", "--yes")

	requireHeld(t, env, failure.IdentityChanged, "-250.00")
	require.Contains(t, env.MustCall("postings", "totals", "--held", "--by", "GPART"), "0000004712")
	require.Empty(t, env.Call("postings", "totals", "--held").Stderr)

	env.ICS.Add(paymentPath, payment("4712", 300).Details)
	require.Contains(t, env.Call("postings", "totals", "--held").Stderr, "counted otherwise than in `status`: 1 event")

	env.ICS.Add(paymentPath, []byte("{}"))
	requireHeld(t, env, failure.IdentityChanged, "-250.00")
}

func TestHeldTotalsAreThoseOfStatusForStepsAndRequirements(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Embedded(t))
	env.EditMapping(paymentRoute, paymentRoute+`    require: [{that: details.amount <= 100000}]
    steps:
      fee:
        {function: BAPI_SEPA_MANDATE_CREATE1, with: {MANDATE: {MNDID: M1}}, commit: true, subject: "fee ${claim-number}",
         run: after, repeat: {done: ZFSCD/031}, amount: "5", currency: EUR}
`)
	env.FSCD.Reject(fscdtest.Rejection{Objects: true, Match: fscdtest.Where("INSOBJECT", "C1-P")})
	env.Run()
	env.PublishLines(payment("4711", 100))
	env.AwaitIdle()
	requireHeld(t, env, failure.Rejected, "-95.00")

	env.ICS.Add(paymentPath, payment("4711", 200_000).Details)
	env.Call("dlq", "replay", "--all", "--yes")
	requireHeld(t, env, failure.Mapping, "-199995.00")
}
