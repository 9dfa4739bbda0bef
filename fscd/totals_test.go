package fscd_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

func TestTotalsKeepCurrenciesApart(t *testing.T) {
	t.Parallel()
	var totals fscd.Totals
	require.NoError(t, totals.AddItems(
		row("AMOUNT_TOTAL", "1200", "CURR", "JPY"), row("AMOUNT_TOTAL", "0.10", "CURR", "EUR"), row("AMOUNT_TOTAL", "-0.15", "CURR", "EUR")))
	require.Equal(t, []fscd.Total{{Currency: "EUR", Items: 2, Amount: "-0.05"}, {Currency: "JPY", Items: 1, Amount: "1200"}}, totals.List())
	require.Error(t, totals.AddItems(row("AMOUNT_TOTAL", "1.5", "CURR", "JPY")))
}

func TestTotalsDoNotOverflow(t *testing.T) {
	t.Parallel()
	var totals fscd.Totals
	for range 4 {
		totals.Add(fscd.Amount{Minor: 5e18, Currency: "EUR"})
	}
	require.Equal(t, "200000000000000000.00 EUR", totals.String())
}
