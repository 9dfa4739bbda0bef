package tables

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
)

func TestFieldsHaveTheirTypes(t *testing.T) {
	t.Parallel()
	s := newSite(t)

	s.post(
		s.posting("1", "AMOUNT_TOTAL=-120.51", "BUDAT=2027-01-31", "PMEND=9999-12-31", "HVORG=0100"),
		s.posting("2", "AMOUNT_TOTAL=9999999999999", "CURR=JPY", "BUDAT=0001-01-01", "HVORG="),
	)

	assert.Equal(t, []string{"1 -120.51 EUR 2027-01-31 9999-12-31 0100", "2 9999999999999 JPY 0001-01-01 (null) (null)"},
		s.rows("postings", "posnr", "amount_total", "curr", "budat", "pmend", "hvorg"))
}

// Rows are written by the place of their columns, so other columns need another format version and a migration.
func TestColumnsAreThoseOfFormatOne(t *testing.T) {
	t.Parallel()
	var columns strings.Builder
	for _, definition := range definitions {
		for _, field := range definition.fields {
			fmt.Fprintln(&columns, definition.name, field.Name, field.Type)
		}
	}
	want, err := os.ReadFile("testdata/columns-1.txt")
	require.NoError(t, err)
	assert.Equal(t, string(want), columns.String())
}

func TestAnItemIsThereOnceHoweverItComesAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.at = s.at.Add(-300 * day)
	old := s.posting("old")
	s.post(old)
	s.at = s.at.Add(300 * day)
	first := s.posting("new")
	duplicate := func(posnr string) lake.Posting {
		posting := s.posting(posnr)
		posting.Stored = false
		return posting
	}

	s.post(first, first, duplicate("new"), duplicate("lost reply"))
	s.post(first)
	s.post(duplicate("old"))
	s.post(old)
	s.post(s.posting("new", "GPART=0000004712"))

	assert.Equal(t, []string{"lost reply 0000004711", "new 0000004711", "new 0000004712", "old 0000004711"}, s.rows("postings", "posnr", "gpart"))
	assert.Subset(t, s.rows("postings", "ledger_id"), []string{old.Entry, first.Entry})
	assert.Empty(t, s.rows("changes", "posnr"))
}

func TestChangesAndItemsCreatedAnewLieBesideThePostings(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.post(s.posting("1"), s.posting("2"))
	change, afterRestore := s.posting("1", "AKTYP=02", "AMOUNT_TOTAL=5.00"), s.posting("2", "AMOUNT_TOTAL=7.00")

	s.post(change, afterRestore, s.posting("3"))
	s.post(change, afterRestore)

	assert.Equal(t, []string{"1 1", "2 1", "3 1"}, s.rows("postings", "posnr", "amount_total"))
	assert.Equal(t, []string{"1 02 5", "2 (null) 7"}, s.rows("changes", "posnr", "aktyp", "amount_total"))
}

func TestAnItemThatIsCreatedAnewMonthsLaterIsAChange(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.at = s.at.Add(-300 * day)
	s.post(s.posting("1"))
	s.at = s.at.Add(300 * day)

	s.post(s.posting("1", "AMOUNT_TOTAL=7.00"), s.posting("2"))

	assert.Equal(t, []string{"1 1", "2 1"}, s.rows("postings", "posnr", "amount_total"))
	assert.Equal(t, []string{"1 7"}, s.rows("changes", "posnr", "amount_total"))
}

func TestOfTwoPostingsOfAnItemTheEarlierCountsAndNotTheFirstStored(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	created, duplicate := s.posting("1"), s.posting("1")
	duplicate.Stored = false

	s.post(duplicate, created)

	assert.Equal(t, []string{created.Entry}, s.rows("postings", "ledger_id"))
	assert.Empty(t, s.rows("changes", "posnr"))
}

func TestRowsThatAKilledWitnessStoresAgainAreThereOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	seen := lake.Sighting{Event: lake.Event{Topic: "t", Key: "k", ID: "e"}, HappenedAt: s.at}
	receipt := func(result string) lake.Receipt {
		return lake.Receipt{Outcome: lake.Outcome{Sighting: seen, Result: result}}
	}

	for range 2 {
		// The last of these has no time, and the one before is a copy.
		round(s, lake.Kafka, lake.Record{Sighting: seen}, lake.Record{Sighting: seen, Position: lake.Position{Offset: 1}}, lake.Record{Position: lake.Position{Offset: 2}})
		round(s, lake.Outbox, lake.Commit{Sighting: seen}, lake.Commit{Sighting: seen, Place: 1})
		round(s, lake.Receipts, receipt("retrying"), receipt("posted"), receipt("posted"))
		s.update()
	}

	assert.Equal(t, []string{"0", "1", "2"}, s.rows("kafka", "kafka_offset"))
	assert.Equal(t, []string{"0", "1"}, s.rows("outbox", "place"))
	assert.Equal(t, []string{"posted", "retrying"}, s.rows("receipts", "result"))
}

func TestABacklogIsTakenInSeveralCommits(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	rows := make([]lake.Record, batchRows/2+1)
	for file := range 3 {
		for i := range rows {
			rows[i].Offset = int64(file*(len(rows)-1) + i)
		}
		round(s, lake.Kafka, rows...)
	}

	s.update()

	offsets := s.rows("kafka", "kafka_offset")
	assert.Equal(t, 3*len(rows)-2, len(offsets), "each file but the first begins with the last row of the one before")
	assert.Equal(t, len(offsets), len(slices.Compact(offsets)))
	assert.Len(t, s.table("kafka").current.Metadata().Snapshots(), 2)
}

func TestALakeOfTheFirstReleaseIsTakenWhole(t *testing.T) {
	t.Parallel()
	archive, err := zip.OpenReader("../../../test/upgrade/testdata/release-22f51a8.zip")
	require.NoError(t, err)
	defer archive.Close()
	s := newSite(t, func(cfg *config.Integrity, _ *config.S3) {
		stored, err := fs.Sub(archive, "lake")
		require.NoError(t, err)
		require.NoError(t, os.CopyFS(cfg.Lake, stored))
		cfg.Retention, cfg.Tables.Retention = 100*365*day, 100*365*day
	})
	var records, receipts, items []string
	var again []lake.Posting
	everything := lake.Span{Through: lake.At(time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC))}
	require.NoError(t, lake.Read(t.Context(), s.lake, lake.Kafka, everything, func(r *lake.Record) error {
		records = append(records, fmt.Sprint(r.ID, " ", r.Offset))
		return nil
	}))
	require.NoError(t, lake.Read(t.Context(), s.lake, lake.Receipts, everything, func(r *lake.Receipt) error {
		receipts = append(receipts, r.ID+" "+r.Result)
		for _, item := range r.Items {
			items = append(items, fmt.Sprint(item.GPART, " ", item.VTREF, " ", item.POSNR, " ", item.CCODE, " ", item.Currency, " ", item.Amount/10000))
			duplicate := s.posting(item.POSNR, "GPART="+item.GPART, "VTREF="+item.VTREF)
			duplicate.Stored = false
			again = append(again, duplicate)
		}
		return nil
	}))
	require.NotEmpty(t, items)

	s.post(again...)

	assert.ElementsMatch(t, records, s.rows("kafka", "event_id", "kafka_offset"))
	assert.ElementsMatch(t, receipts, s.rows("receipts", "event_id", "result"))
	assert.ElementsMatch(t, items, s.rows("postings", "gpart", "vtref", "posnr", "ccode", "curr", "amount_total"))
	assert.Contains(t, s.rows("receipts", "event_id", "insobjects"), `POSTED-1 ["POSTED"]`)
}
