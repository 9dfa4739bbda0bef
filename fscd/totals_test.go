package fscd_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

func TestTotalsKeepCurrenciesApart(t *testing.T) {
	t.Parallel()
	var totals fscd.Totals
	require.NoError(t, totals.AddItems(
		row("AMOUNT_TOTAL", "1200", "CURR", "JPY"), row("AMOUNT_TOTAL", "0.10", "CURR", "EUR"), row("AMOUNT_TOTAL", "-0.15", "CURR", "EUR")))
	require.Equal(t, []fscd.Total{
		{Currency: "EUR", Items: 2, Amount: "-0.05", Debit: "0.10", Credit: "-0.15"}, {Currency: "JPY", Items: 1, Amount: "1200", Debit: "1200", Credit: "0"},
	}, totals.List())
	require.Error(t, totals.AddItems(row("AMOUNT_TOTAL", "1.5", "CURR", "JPY")))
}

func TestTotalsKeepNoPartOfADocument(t *testing.T) {
	t.Parallel()
	details := `{"currency": "EUR"}`
	code := fscd.Currency(details[14:17])
	var totals fscd.Totals
	totals.Add(fscd.Amount{Minor: 1, Currency: code})

	kept := totals.List()[0].Currency
	require.Equal(t, fscd.Currency("EUR"), kept)
	require.NotEqual(t, reflect.ValueOf(code).Pointer(), reflect.ValueOf(kept).Pointer())
}

func TestTotalsDoNotOverflow(t *testing.T) {
	t.Parallel()
	var totals fscd.Totals
	for range 4 {
		totals.Add(fscd.Amount{Minor: 5e18, Currency: "EUR"})
	}
	require.Equal(t, "200000000000000000.00 EUR", totals.String())
}

func TestTotalsAreCopiedMergedAndStoredWhole(t *testing.T) {
	t.Parallel()
	var totals fscd.Totals
	require.True(t, totals.IsZero())
	totals.Add(fscd.Amount{Minor: 10000, Currency: "EUR"})
	copied := totals
	totals.AddDifference(fscd.Amount{Minor: -3000, Currency: "EUR"})
	totals.AddUnknown(2)
	require.Equal(t, "100.00 EUR", copied.String())
	require.Equal(t, "70.00 EUR, 2 unknown", totals.String())
	require.Equal(t, "13000", totals.Absolute("EUR").String())

	stored, err := json.Marshal(totals)
	require.NoError(t, err)
	require.JSONEq(t, `{"totals": [{"currency": "EUR", "items": 1, "amount": "70.00", "debit": "100.00", "credit": "-30.00"}], "unknown": 2}`, string(stored))
	var read fscd.Totals
	require.NoError(t, json.Unmarshal(stored, &read))
	read.Merge(copied)
	require.Equal(t, "200.00 EUR debit, -30.00 EUR credit, 2 unknown", read.Sides())
}
