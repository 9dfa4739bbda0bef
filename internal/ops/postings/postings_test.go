package postings_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/postings"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

func item(posnr, amount string, more ...string) fscd.Row {
	return row(append([]string{"GPART", "0000004711", "VTREF", "P1", "POSNR", posnr, "AMOUNT_TOTAL", amount, "CURR", "EUR"}, more...)...)
}

func (b *books) stored(key string, items ...fscd.Row) *ledger.Entry {
	entry := b.attempt(key, items...)
	b.write(entry)
	for i := range items {
		entry.Results[i].Fate = ledger.Stored
	}
	return b.answer(entry, ledger.Posted)
}

func TestDaysAreThoseOfTheZoneAndAChangeCountsItsDifferenceOnItsOwn(t *testing.T) {
	t.Parallel()
	kafkatest.Both(t, func(t *testing.T, broker *kafkatest.Broker) {
		b := newBooks(t, broker)
		berlin, err := time.LoadLocation("Europe/Berlin")
		require.NoError(t, err)
		// The 30th has 23 hours there.
		for i, at := range []string{"29T22:59:58Z", "29T22:59:59Z", "30T21:59:58Z", "30T21:59:59Z"} {
			b.now, err = time.Parse(time.RFC3339, "2025-03-"+at)
			require.NoError(t, err)
			b.stored("P1", item(fmt.Sprint(i), "100.00"), item(fmt.Sprint(i, "c"), "-0.01"))
		}
		b.stored("P1", item("0", "80.50", "AKTYP", "02"))
		b.flush()

		period, err := postings.ParsePeriod("2025-03-30", "2025-03-31", berlin, time.Now())
		require.NoError(t, err)
		totals, notes := b.totals(period, postings.ByDay)

		require.Empty(t, notes)
		require.JSONEq(t, `[{"day": "2025-03-30", "CURR": "EUR", "items": 4, "amount": "199.98", "debit": "200.00", "credit": "-0.02"},
			{"day": "2025-03-31", "CURR": "EUR", "items": 2, "amount": "80.49", "debit": "80.50", "credit": "-0.01"}]`, totals)
	})
}

func TestWhatCannotBeKnownIsSaidAndNotCounted(t *testing.T) {
	t.Parallel()
	b := newBooks(t, kafkatest.Embedded(t))
	b.write(b.attempt("P1", item("crashed", "1.00")))
	b.answer(b.attempt("P1", item("partly", "2.00"), item("refused", "4.00"), item("stored", "8.00")), ledger.Refused, ledger.Unsure, ledger.NotStored, ledger.Stored)
	b.answer(b.attempt("P1", item("found", "16.00")), ledger.Posted, ledger.Duplicate)
	b.stored("P1", item("old", "1000.00", "AKTYP", "02"))
	b.stored("P1", item("old", "1032.00", "AKTYP", "02"))
	b.flush()

	totals, notes := b.totals(postings.Period{})

	require.JSONEq(t, `[{"CURR": "EUR", "items": 2, "amount": "56.00", "debit": "56.00", "credit": "0.00"}]`, totals)
	require.Len(t, notes, 3)
	require.Contains(t, notes[0], `not counted: 2 items (3.00 EUR debit) that FS-CD may have stored and has not confirmed, such as of the key "P1"`)
	require.Contains(t, notes[1], "not counted: 1 change of an amount that the ledger never saw")
	require.Contains(t, notes[2], "counted: 1 item (16.00 EUR debit) that FS-CD had already")
}

func TestAnItemThatANewEventCreatesAgainAfterARestoreCountsOnce(t *testing.T) {
	t.Parallel()
	b := newBooks(t, kafkatest.Embedded(t))
	b.stored("P1", item("same", "1.00"), item("other", "2.00"))
	b.now = b.now.Add(48 * time.Hour)
	b.stored("P1", item("same", "1.00"), item("other", "2.50"))
	b.flush()

	totals, _ := b.totals(postings.Period{}, postings.ByDay)

	require.JSONEq(t, `[{"day": "2025-03-28", "CURR": "EUR", "items": 2, "amount": "3.00", "debit": "3.00", "credit": "0.00"},
		{"day": "2025-03-30", "CURR": "EUR", "items": 0, "amount": "0.50", "debit": "0.50", "credit": "0.00"}]`, totals)
}

func TestAnItemThatAnotherKeyCreatesAgainCountsOnceOnItsFirstDay(t *testing.T) {
	t.Parallel()
	b := newBooks(t, kafkatest.Embedded(t))
	// Each key creates again an item of each key, so that no order of reading the partitions is right by chance.
	for round := range 2 {
		for n := range 64 {
			b.stored(fmt.Sprint("P", []int{n / 8, n % 8}[round]), item(fmt.Sprint(n), "1.00"))
		}
		b.now = b.now.Add(48 * time.Hour)
	}
	b.erase("P3", true)
	b.flush()

	totals, _ := b.totals(postings.Period{}, postings.ByDay)

	require.JSONEq(t, `[{"day": "2025-03-28", "CURR": "EUR", "items": 64, "amount": "64.00", "debit": "64.00", "credit": "0.00"}]`, totals)
	require.Len(t, b.list(postings.Selection{Partner: "4711"}), 64)
}

func TestAnItemCountsOnceIfTheAttemptThatBeganFirstCreatesItAgain(t *testing.T) {
	t.Parallel()
	b := newBooks(t, kafkatest.Embedded(t))
	slow := b.attempt("P1", item("same", "1.00"))
	b.write(slow)
	b.stored("P2", item("same", "1.00"))
	b.answer(slow, ledger.Posted, ledger.Stored)
	b.flush()

	require.Len(t, b.list(postings.Selection{}), 1)
}

func TestAnItemThatTheIndexLacksFailsTheTotalAndIsNotLeftOut(t *testing.T) {
	t.Parallel()
	b := newBooks(t, kafkatest.Embedded(t))
	b.stored("P1", item("other", "1.00"))
	b.answer(b.attempt("P1", item("found", "2.00")), ledger.Posted, ledger.Duplicate)
	b.records[2].Headers = b.records[1].Headers
	b.flush()

	_, err := postings.Fill(t.Context(), b.reader, postings.Period{}, &postings.Table{})

	require.ErrorContains(t, err, "its money cannot be counted")
}

func TestAnAnswerThatWaitedForKafkaOverMidnightBelongsToItsDay(t *testing.T) {
	t.Parallel()
	b := newBooks(t, kafkatest.Embedded(t))
	entry := b.attempt("P1", item("1", "1.00"))
	entry.Outcome, entry.Ended, entry.Results[0].Fate = ledger.Posted, b.now, ledger.Stored
	b.now = b.now.Add(20 * time.Hour)
	b.stored("P1", item("2", "2.00"))
	b.write(entry)
	b.flush()

	totals, _ := b.totals(postings.Period{To: start.Add(12 * time.Hour)})

	require.JSONEq(t, `[{"CURR": "EUR", "items": 1, "amount": "1.00", "debit": "1.00", "credit": "0.00"}]`, totals)
}

func TestListFindsByEachNumberAndShowsNothingErased(t *testing.T) {
	t.Parallel()
	b := newBooks(t, kafkatest.Embedded(t))
	b.stored("P1", item("1", "1.00", "GSFNR", "G1", "SGTXT", "Meier"), item("2", "2.00", "GSFNR", "G1"))
	b.stored("=P2", row("GPART", "0000000042", "VTREF", "P2", "POSNR", "1", "AMOUNT_TOTAL", "-3.00", "CURR", "EUR", "SGTXT", "Schulz"))
	b.erase("P1", false)
	b.flush()

	for count, selections := range map[int][]postings.Selection{
		0: {{Key: "P"}, {Key: "P1", Partner: "42"}, {Partner: "far too long for a partner"}, {Key: "P1", Period: postings.Period{To: start}}},
		1: {{Key: "=P2"}, {Partner: "42"}, {Key: "P1", POSNR: "2"}},
		2: {{Key: "P1"}, {Partner: "4711"}, {POSNR: "1"}, {GSFNR: "G1"}},
		3: {{}},
	} {
		for _, selection := range selections {
			require.Len(t, b.list(selection), count, "%+v", selection)
		}
	}
	write := func(format output.Format) string {
		var out bytes.Buffer
		writer := postings.NewItemWriter(&out, format)
		require.NoError(t, writer.Write(b.list(postings.Selection{POSNR: "1"})))
		require.NoError(t, writer.Close())
		return out.String()
	}
	require.JSONEq(t, `[
		{"key": "P1", "eventId": "e1", "sentAt": "2025-03-28T12:00:01Z", "mapping": "m1", "topic": "ipm", "answer": "stored", "erased": true,
		 "row": {"GPART": "0000004711", "VTREF": "P1", "POSNR": "1", "AMOUNT_TOTAL": "1.00", "CURR": "EUR", "GSFNR": "G1"}},
		{"key": "=P2", "eventId": "e2", "sentAt": "2025-03-28T12:00:02Z", "mapping": "m1", "topic": "ipm", "answer": "stored",
		 "row": {"GPART": "0000000042", "VTREF": "P2", "POSNR": "1", "AMOUNT_TOTAL": "-3.00", "CURR": "EUR", "SGTXT": "Schulz"}}]`, write(output.AsJSON))
	require.Contains(t, write(output.AsCSV), "Z,'=P2,e2,,0000000042,P2,1,,,,-3.00,EUR,")
}

func TestMistypedPeriodsAndGroupingsAreRefused(t *testing.T) {
	t.Parallel()
	by, err := postings.ParseGrouping("DAY, hvorg,CURR,ZZBRANCH,day")
	require.NoError(t, err)
	require.Equal(t, postings.Grouping{"day", "HVORG", "ZZBRANCH"}, by)
	_, err = postings.ParseGrouping("HVROG")
	require.ErrorContains(t, err, `did you mean "HVORG"?`)
	_, err = postings.ParsePeriod("2027-02-01", "2027-01-31", time.UTC, time.Now())
	require.ErrorContains(t, err, "the period is empty")
	_, err = postings.ParsePeriod("31.01.2027", "", time.UTC, time.Now())
	require.ErrorContains(t, err, `from: "31.01.2027" is not a time`)
}

func TestADayThatHasNoMidnightBeginsWhenTheClocksHaveChanged(t *testing.T) {
	t.Parallel()
	santiago, err := time.LoadLocation("America/Santiago")
	require.NoError(t, err)
	period, err := postings.ParsePeriod("2024-09-08", "", santiago, time.Now())
	require.NoError(t, err)
	require.Equal(t, "2024-09-08T01:00:00-03:00", period.Format(period.From))
}
