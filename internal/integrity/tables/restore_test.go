package tables

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/receipt"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/postings"
	"github.com/fscd-adapter/fscd-adapter/mapping/input"
	"github.com/fscd-adapter/fscd-adapter/test/harness"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
	"github.com/fscd-adapter/fscd-adapter/test/ledgertest"
)

// insurer runs an adapter whose events create and change one item.
type insurer struct {
	*harness.Env

	t      *testing.T
	events int
}

func newInsurer(t *testing.T) *insurer {
	i := &insurer{Env: harness.Start(t, kafkatest.Embedded(t)), t: t}
	i.EditMapping("        BLART: CL\n", "        BLART: CL\n        AKTYP: ${event.action}\n")
	i.EditMapping("${-details.amount}", "${event.amount}")
	i.Run()
	return i
}

func (i *insurer) send(action string, euros int) {
	i.events++
	i.PublishLines(input.Line{
		Topic: harness.ICS, Key: []byte("C1"),
		Event:   fmt.Appendf(nil, `{"id":"e%d","type":"payment-released","claimNumber":"C1","positionNumber":1,"action":%q,"amount":%d}`, i.events, action, euros),
		Details: []byte(`{"policyholder":"4711","counterparty":"4711","product":"HOME","type":"PAYMENT","amount":1,"currency":"EUR","dueDate":"2027-02-01"}`),
	})
	i.AwaitIdle()
}

func (i *insurer) repost() { i.MustCall("repost", "--from", "1h", "--reason", "restore", "--yes") }

// witnessed returns a lake of the whole ledger.
func (i *insurer) witnessed() *site {
	var posted []lake.Posting
	var receipts []lake.Receipt
	for _, record := range i.Broker.ReadAll(i.Config().Kafka.Group + ".ledger") {
		entry, err := ledger.Decode(&record)
		require.NoError(i.t, err)
		row, err := receipt.Of(entry)
		require.NoError(i.t, err)
		if posted = append(posted, receipt.Postings(entry)...); row != nil {
			receipts = append(receipts, *row)
		}
	}
	s := newSite(i.t)
	round(s, lake.Receipts, receipts...)
	s.post(posted...)
	return s
}

// check compares FS-CD's amount with that of the tables, of a reconciliation and of the ledger. It returns the amounts in the changes.
func (i *insurer) check(want string) (changes []string) {
	i.t.Helper()
	s := i.witnessed()
	for _, row := range s.rows("changes", "posted_at", "amount_total") {
		changes = append(changes, row[strings.LastIndex(row, " ")+1:])
	}
	states := append(s.rows("postings", "amount_total"), changes...)
	var reconciled []string
	require.NoError(i.t, integrity.LakeItems(i.t.Context(), s.lake, postings.Period{From: time.Now().Add(-time.Hour), To: time.Now()})(func(_ postings.Origin, item fscd.Row) error {
		reconciled = append(reconciled, item.Get("AMOUNT_TOTAL"))
		return nil
	}))

	require.Equal(i.t, want, i.FSCD.Items()[0].Get("AMOUNT_TOTAL"))
	assert.Equal(i.t, want, decimal.RequireFromString(states[len(states)-1]).StringFixed(2), "the tables")
	assert.Equal(i.t, []string{want}, reconciled, "reconcile")
	ledgertest.CheckTotals(i.t, i.MustCall, i.FSCD.Items())
	return changes
}

func TestTheLakeFollowsAnItemThatIsCreatedAnewAndThenChangedByARepost(t *testing.T) {
	t.Parallel()
	i := newInsurer(t)
	i.send(fscd.ActionCreate, 100)
	i.send(fscd.ActionChange, 80)
	i.repost()
	assert.Equal(t, []string{"80"}, i.check("80.00"), "an ordinary repost adds no row")

	i.FSCD.Restore(fscdtest.Mark{})
	i.send(fscd.ActionCreate, 100)
	assert.Equal(t, []string{"80", "100"}, i.check("100.00"))

	i.repost()
	assert.Equal(t, []string{"80", "100", "80"}, i.check("80.00"))
}
