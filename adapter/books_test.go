package adapter_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake/laketest"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/receipt"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/postings"
)

func sums(table *postings.Table) (lines []fscd.Total) {
	for _, line := range table.Lines() {
		lines = append(lines, line.Total)
	}
	return lines
}

func (l *rig) withReader(use func(ledger.Reader)) {
	client, err := kafka.Connect(l.options.Config.Kafka, nil)
	require.NoError(l.t, err)
	defer client.Close()
	use(ledger.Reader{Client: client, Group: l.options.Config.Kafka.Group})
}

// totals is `postings totals`.
func (l *rig) totals(period postings.Period) (lines []fscd.Total, notes []string) {
	var table postings.Table
	l.withReader(func(reader ledger.Reader) {
		var err error
		notes, err = postings.Fill(l.t.Context(), reader, period, &table)
		require.NoError(l.t, err)
	})
	return sums(&table), notes
}

func (l *rig) sumOf(items integrity.Items) []fscd.Total {
	var table postings.Table
	require.NoError(l.t, items(table.Add))
	return sums(&table)
}

// reconciled is the adapter's side of `integrity reconcile`.
func (l *rig) reconciled(period postings.Period) []fscd.Total {
	var receipts []lake.Receipt
	var posted []lake.Posting
	for _, entry := range l.entries() {
		row, err := receipt.Of(entry)
		require.NoError(l.t, err)
		if posted = append(posted, receipt.Postings(entry)...); row != nil {
			receipts = append(receipts, *row)
		}
	}
	t := l.t.(*testing.T)
	files := laketest.At(t, t.TempDir())
	laketest.Round(t, files, lake.Receipts, lake.Now(), receipts...)
	laketest.Round(t, files, lake.Postings, lake.Now(), posted...)
	return l.sumOf(integrity.LakeItems(t.Context(), files, period))
}

func (l *rig) inSAP() []fscd.Total {
	var table postings.Table
	for _, item := range l.sap.Items() {
		require.NoError(l.t, table.Add(postings.Origin{}, item))
	}
	return sums(&table)
}

func (l *rig) checkBooks() {
	l.t.Helper()
	all := postings.Period{From: time.Now().Add(-time.Hour), To: time.Now()}
	totals, _ := l.totals(all)
	assert.Equal(l.t, l.inSAP(), totals, "postings totals")
	assert.Equal(l.t, l.inSAP(), l.reconciled(all), "integrity reconcile")
	l.withReader(func(reader ledger.Reader) {
		assert.Equal(l.t, l.inSAP(), l.sumOf(func(visit func(postings.Origin, fscd.Row) error) error {
			_, err := postings.Current(l.t.Context(), reader, all, []string{}, visit)
			return err
		}), "integrity reconcile --by")
	})
}

func TestReconcileHasTheStoredItemsOfADeadLetter(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	d := details{Policy: "P1", Holder: "1"}
	for n := range 101 {
		d.Items = append(d.Items, item{Number: strconv.Itoa(n + 1), Amount: "10"})
	}
	l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "101")})
	l.mustFail(failure.Rejected, l.editing("1", d))

	require.Equal(t, 100, l.sap.ItemCount())
	l.checkBooks()
}

func TestAnOvertakenRepostHoldsNoMoney(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	first := ofKey("K1", l.editing("1", paidBy("7")))
	l.mustPost(first)
	entries := l.entries()
	repost := func() *stream.Event {
		e := parked(first)
		e.Recorded, e.Value = true, entries[len(entries)-1].Record("g").Value
		return e
	}
	overtaken := repost()
	goOn := l.heldAt(anyWrite, overtaken)
	l.secondInstance().mustPost(ofKey("K3", l.editing("3", objectOnly("9"))))
	require.Equal(t, failure.Wait, failure.Of(goOn()).Kind)

	require.True(t, overtaken.Report.Held.IsZero(), "status")
	estimate := l.EstimateMoney(t.Context(), []*stream.Event{repost()})[0]
	require.True(t, estimate.IsZero(), "totals --held has %s", estimate.InWords())
}

func TestAnotherKeysDuplicateAfterACrashLeavesNoNoteWhenOlderEntriesExpire(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", premium("1", "1", "100")))
	topic := ledger.Topic(l.options.Config.Kafka.Group)
	period, ends := postings.Period{From: time.Now()}, l.broker.EndOffsets(topic)
	duplicate := ofKey(keyIn((ledger.PartitionOf([]byte("P1"))+1)%3, "K"), l.editing("2", premium("1", "1", "100")))
	l.crash(2, false, duplicate)
	l.mustPost(again(duplicate))

	for partition, end := range ends {
		l.broker.DeleteRecords(topic, int32(partition), end)
	}

	_, notes := l.totals(period)
	require.Empty(t, notes)
}

func TestAnOvertakenEventIsReconciledInThePeriodOfItsTotals(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	old := ofKey("K1", l.editing("1", paidBy("7")))
	goOn := l.heldAt(anyWrite, parked(old))
	l.secondInstance().mustPost(ofKey("K3", l.editing("3", objectOnly("9"))))
	require.Equal(t, failure.Wait, failure.Of(goOn()).Kind)
	january := postings.Period{From: time.Now().Add(-time.Hour), To: time.Now()}
	l.mustPost(parked(old))

	l.checkBooks()
	totals, _ := l.totals(january)
	require.Equal(t, totals, l.reconciled(january))
}

func TestOfTwoKeysChangesTheOneThatWasAnsweredLastCounts(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", premium("1", "1", "100")))
	slow := ofKey("K2", l.changing("2", "150"))
	goOn := l.heldAt(anyWrite, slow)
	l.secondInstance().mustPost(ofKey("K3", l.changing("3", "120")))
	require.NoError(t, goOn())

	require.Equal(t, []string{"150.00"}, l.held("AMOUNT_TOTAL"))
	l.checkBooks()

	// A copy goes by the order in which the two were recorded, and what that alters counts too.
	check := l.beginPeriod()
	l.mustPost(copyOf(slow))
	l.checkBooks()
	check(0, "-30.00")
}

func TestAnOvertakenChangeCountsOnlyItsLastDifference(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", premium("1", "1", "100")))
	check := l.beginPeriod()
	old := ofKey("K2", l.changing("2", "150"))
	goOn := l.heldAt(withItems, parked(old))
	l.secondInstance().mustPost(ofKey("K3", l.changing("3", "120")))
	l.retryUntilPosted(old, goOn())

	l.checkBooks()
	check(0, "20.00")
}

func TestACopyOfAChangeAddsNoRowToTheLake(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	change := l.changing("2", "80")
	l.mustPost(l.editing("1", premium("1", "1", "100")), change)
	l.mustPost(copyOf(change))

	var rows []string
	for _, entry := range l.entries() {
		for _, posting := range receipt.Postings(entry) {
			rows = append(rows, posting.Fields)
		}
	}
	require.Len(t, rows, 2)
}

// withTexts has the payer in OPTXT of new items and of endings, and the currency in a new item's holder.
func withTexts(t *testing.T) *rig {
	text := strings.NewReplacer(`CURR: EUR, CCODE`, `CURR: '${item.holder == "" ? "EUR" : item.holder}', OPTXT: '${details.payer ?? ""}', CCODE`,
		`PMEND: "2027-06-30"}`, `PMEND: "2027-06-30"}`+"\n        clear: [OPTXT]").Replace(fmt.Sprintf(editingMapping, `id: "${event.id}",`, "0100"))
	return start(t, fscdtest.Options{}, withMapping(t, text))
}

func (l *rig) checkBy(by ...string) {
	l.t.Helper()
	books, sap := postings.Table{By: by}, postings.Table{By: by}
	l.withReader(func(reader ledger.Reader) {
		_, err := postings.Fill(l.t.Context(), reader, postings.Period{}, &books)
		require.NoError(l.t, err)
	})
	for _, item := range l.sap.Items() {
		require.NoError(l.t, sap.Add(postings.Origin{}, item))
	}
	assert.Equal(l.t, sap.Lines(), books.Lines())
}

func TestTotalsHoldMixedAmountsAndFollowAFieldThatAChangeEmpties(t *testing.T) {
	t.Parallel()
	l := withTexts(t)
	d := details{Policy: "P1", Holder: "1", Payer: "7"}
	for n := range 200 {
		d.Items = append(d.Items, item{Number: fmt.Sprint(n + 1), Amount: "99999999999.99"})
	}
	d.Items = append(d.Items, item{"", "201", "0"}, item{"", "202", "-0.01"}, item{"", "203", "0"}, item{"JPY", "204", "-5"}, item{"KWD", "205", "1.23"}, item{"", "206", "3"})
	l.mustPost(l.editing("1", d))
	l.mustPost(l.editing("2", details{Policy: "P1", Holder: "1", Endings: []item{{Holder: "1", Number: "1"}, {Holder: "1", Number: "204"}}}))
	l.mustPost(l.changing("3", "-4"))
	l.mustPost(l.changing("4", "0"))
	l.checkBy("OPTXT")
	l.checkBooks()
	l.erase("P1")
	l.checkBooks()
	for _, entry := range l.entries() {
		if entry.IsErased() {
			assert.NotContains(t, fmt.Sprint(entry.Items, entry.Results), "OPTXT")
		}
	}
}
