package integrity

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake/laketest"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/postings"
)

// receipts is a lake whose times are days of 2025, counted from 1.
type receipts struct {
	t    *testing.T
	lake *lake.Lake
}

func newReceipts(t *testing.T) receipts { return receipts{t, laketest.At(t, t.TempDir())} }

func dayOfYear(n int) time.Time { return time.Date(2025, 1, n, 0, 0, 0, 0, time.UTC) }

func postedOn(day int, posnr string, euros int64) lake.Receipt {
	row := lake.Receipt{Items: []lake.Item{{POSNR: posnr, CCODE: "0100", Currency: "EUR", Amount: euros * 1_0000}}}
	row.HappenedAt = lake.At(dayOfYear(day))
	return row
}

func changedOn(day int, posnr string, euros int64) lake.Receipt {
	row := lake.Receipt{Changes: []lake.Change{{POSNR: posnr, Amount: euros * 1_0000}}}
	row.HappenedAt = lake.At(dayOfYear(day))
	return row
}

func (r receipts) storeOn(day int, rows ...lake.Receipt) {
	laketest.Round(r.t, r.lake, lake.Receipts, lake.At(dayOfYear(day)), rows...)
}

// items returns those from one day until before another.
func (r receipts) items(from, to int) (items []string) {
	period := postings.Period{From: dayOfYear(from), To: dayOfYear(to)}
	require.NoError(r.t, LakeItems(r.t.Context(), r.lake, period)(func(origin postings.Origin, item fscd.Row) error {
		items = append(items, origin.At.Format("Jan 2 ")+item.Get("POSNR")+" "+item.Get("AMOUNT_TOTAL"))
		return nil
	}))
	return items
}

func TestASecondReceiptAddsNothingHoweverLateItComes(t *testing.T) {
	t.Parallel()
	r := newReceipts(t)
	r.storeOn(1, postedOn(1, "a", 10))
	r.storeOn(300, postedOn(300, "a", 10), postedOn(300, "b", 20))

	assert.Equal(t, []string{"Jan 1 a 10.00"}, r.items(1, 300))
	assert.Equal(t, []string{"Oct 27 b 20.00"}, r.items(300, 301))
}

func TestTheFirstReceiptIsTheEarliestAndNotTheFirstStored(t *testing.T) {
	t.Parallel()
	r := newReceipts(t)
	// A witness that catches up reads one partition of the ledger ahead of another.
	r.storeOn(20, postedOn(12, "a", 11))
	r.storeOn(21, postedOn(10, "a", 10), postedOn(10, "a", 10))

	assert.Equal(t, []string{"Jan 10 a 10.00"}, r.items(10, 11))
	assert.Empty(t, r.items(11, 13))
	assert.Equal(t, []string{"Jan 10 a 10.00"}, r.items(10, 13))
}

func TestTheLatestChangeCountsWhereverItIsStored(t *testing.T) {
	t.Parallel()
	r := newReceipts(t)
	// The item is older than the lake, and FS-CD answers a copy with "duplicate".
	r.storeOn(1, changedOn(1, "old", 8))
	r.storeOn(30, postedOn(30, "old", 10), postedOn(30, "new", 20))
	r.storeOn(200, changedOn(199, "new", 17), changedOn(199, "new", 16))
	r.storeOn(201, changedOn(198, "new", 18))

	assert.Equal(t, []string{"Jan 30 old 8.00", "Jan 30 new 16.00"}, r.items(30, 31))
}

func TestAReceiptCountsThatAFastClockDatesAfterItsStoring(t *testing.T) {
	t.Parallel()
	r := newReceipts(t)
	laketest.Round(t, r.lake, lake.Receipts, lake.At(dayOfYear(10).Add(-time.Minute)), postedOn(10, "a", 10))

	assert.Empty(t, r.items(9, 10))
	assert.Equal(t, []string{"Jan 10 a 10.00"}, r.items(10, 11))
}

// storedOn is a row that FS-CD took, which its event's receipt may not tell of.
func storedOn(day int, fields string) lake.Posting {
	row := lake.Posting{Stored: true, Fields: fields}
	row.HappenedAt = lake.At(dayOfYear(day))
	return row
}

func TestAnItemCountsAsFSCDLastTookIt(t *testing.T) {
	t.Parallel()
	r := newReceipts(t)
	r.storeOn(1, postedOn(1, "anew", 10), postedOn(1, "duplicate", 20), postedOn(1, "refused event", 30), postedOn(1, "moved", 40))
	r.storeOn(2, changedOn(2, "anew", 9), changedOn(2, "duplicate", 19))
	duplicate := storedOn(3, `{"POSNR":"duplicate","AMOUNT_TOTAL":"20.00"}`)
	duplicate.Stored = false
	laketest.Round(t, r.lake, lake.Postings, lake.At(dayOfYear(5)), duplicate,
		storedOn(3, `{"POSNR":"anew","AMOUNT_TOTAL":"11.00"}`),
		storedOn(3, `{"POSNR":"refused event","AKTYP":"02","AMOUNT_TOTAL":"29.00"}`),
		storedOn(4, `{"POSNR":"moved","AKTYP":"02","PMEND":"2027-06-30"}`),
		storedOn(3, `{"POSNR":"moved","AMOUNT_TOTAL":"4100","CURR":"JPY","CCODE":"0200"}`))

	assert.Equal(t, []string{"Jan 1 anew 11.00", "Jan 1 duplicate 19.00", "Jan 1 refused event 29.00", "Jan 1 moved 4100"}, r.items(1, 2))
}
