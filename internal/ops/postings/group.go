package postings

import "github.com/fscd-adapter/fscd-adapter/fscd"

// runItems of the largest amounts still fit an int64.
const runItems = 64

// group adds a run of like items up in integers first, since a decimal takes new memory for each.
type group struct {
	fscd.Totals

	run   fscd.Amount
	items int
}

func (g *group) add(amount fscd.Amount) {
	if g.items == runItems || amount.Currency != g.run.Currency || (amount.Minor < 0) != (g.run.Minor < 0) {
		g.Totals, g.run, g.items = g.total(), fscd.Amount{Currency: amount.Currency}, 0
	}
	g.run.Minor, g.items = g.run.Minor+amount.Minor, g.items+1
}

func (g *group) total() fscd.Totals {
	total := g.Totals
	if g.items > 0 {
		total.AddSum(g.run, g.items)
	}
	return total
}
