package adapter

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/limits"
)

// chargedRows makes rows of one item from texts such as "100 EUR", "change 80 EUR" and "change".
func chargedRows(texts ...string) (rows []fscd.Row) {
	for _, text := range texts {
		row := fscd.Row{{Field: "POSNR", Value: "1"}}
		if rest, isChange := strings.CutPrefix(text, "change"); isChange {
			row, text = append(row, fscd.Cell{Field: "AKTYP", Value: fscd.ActionChange}), rest
		}
		if money := strings.Fields(text); len(money) > 0 {
			row = append(row, fscd.Cell{Field: "AMOUNT_TOTAL", Value: money[0]}, fscd.Cell{Field: "CURR", Value: money[1]})
		}
		rows = append(rows, row)
	}
	return rows
}

func TestAnItemCountsOnceAndAChangeItsDifference(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		row                     string
		holders, changes, tried []string
		euros, items            int64
	}{
		"new":                              {row: "-100 EUR", euros: 100, items: 1},
		"sent again by another event":      {row: "100 EUR", holders: []string{"100 EUR"}},
		"refused or stopped, and retried":  {row: "100 EUR", tried: []string{"100 EUR"}},
		"retried with more":                {row: "-10000 EUR", tried: []string{"-100 EUR"}, euros: 9900},
		"retried with less":                {row: "100 EUR", tried: []string{"10000 EUR"}},
		"retried with the other sign":      {row: "-100 EUR", tried: []string{"100 EUR"}, euros: 100},
		"retried in another currency":      {row: "100 EUR", tried: []string{"100 USD"}, euros: 100},
		"changed down":                     {row: "change 80 EUR", holders: []string{"100 EUR"}, euros: 20},
		"changed again":                    {row: "change 95 EUR", holders: []string{"100 EUR"}, changes: []string{"change", "change 80 EUR", "change 1 EUR"}, euros: 15},
		"changed, but not its amount":      {row: "change", holders: []string{"100 EUR"}},
		"changed, and older than the book": {row: "change 80 EUR", euros: 80},
		"a change that is retried":         {row: "change 150 EUR", holders: []string{"100 EUR"}, tried: []string{"change 150 EUR"}},
		"a change retried with more":       {row: "change 500 EUR", holders: []string{"100 EUR"}, tried: []string{"change 150 EUR"}, euros: 350},
	} {
		history := ledger.ItemHistory{Holders: chargedRows(c.holders...), Changes: chargedRows(c.changes...)}
		charges := chargesOf(fscd.Posting{Items: chargedRows(c.row)}, []ledger.ItemHistory{history}, &ledger.Entry{Items: chargedRows(c.tried...), Results: make([]ledger.Result, len(c.tried))})
		assert.Equal(t, 100*c.euros, limits.Limit{Currency: "EUR"}.Cost("t", charges...), name)
		assert.Equal(t, c.items, limits.Limit{}.Cost("t", charges...), name)
	}
}

func TestAStepCountsTheAmountThatItNames(t *testing.T) {
	t.Parallel()
	pay := fscd.Step{Name: "pay", Subject: "C1", Amount: "-70.00", Currency: "EUR"}
	posting := fscd.Posting{Steps: []fscd.Step{{Name: "lock"}, pay, pay}}
	euros := limits.Limit{Currency: "EUR"}

	assert.EqualValues(t, 14000, euros.Cost("t", chargesOf(posting, nil, nil)...))
	assert.EqualValues(t, 7000, euros.Cost("t", chargesOf(posting, nil, &ledger.Entry{Steps: ledger.NewSteps([]fscd.Step{pay})})...))
}
