package fscd

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
)

// Held returns the money of one event's items that are not posted. The event counts as one unknown if an amount is
// not valid, or if it changes an item's amount: the difference depends on the events before it.
func Held(items []Row) (held Totals) {
	for _, item := range items {
		switch amount, err := item.Amount(); {
		case item.IsChange() && item.Get("AMOUNT_TOTAL") == "":
		case item.IsChange() || err != nil:
			held.unknown = 1
		default:
			held.Add(amount)
		}
	}
	return held
}

// Held is that of the posting's items, with the amounts that its steps move.
func (p Posting) Held() Totals {
	held := Held(p.Items)
	for i := range p.Steps {
		if amount, moves := p.Steps[i].Money(); moves {
			held.AddDifference(amount)
		}
	}
	return held
}

// MoneyDigest stands for the posting's identities, amounts and payees: what an operator vouches for who lets it through.
func (p Posting) MoneyDigest() string {
	// A source may list an event's postings in any order.
	var money []string
	for _, item := range p.Items {
		money = append(money, fmt.Sprintf("%q", []string{
			item.Get("GPART"), item.Get("VTREF"), item.Get("POSNR"), item.Get("AMOUNT_TOTAL"), item.Get("CURR"), item.Get("EMGPA"), item.Get("CPD_IBAN"),
		}))
	}
	paying := p.PayingSteps()
	for i, step := range p.Steps {
		var parameters Parameters
		if i < paying {
			parameters = step.Parameters // any of them may name the payee
		}
		money = append(money, fmt.Sprintf("%q %q", []string{step.Name, step.Subject, step.Amount, string(step.Currency)}, parameters))
	}
	slices.Sort(money)
	sum := sha256.Sum256(fmt.Append(nil, money))
	return hex.EncodeToString(sum[:16])
}

// PayingSteps counts the steps up to the last with an amount. Those before it may prepare its payment.
func (p Posting) PayingSteps() int {
	count := len(p.Steps)
	for count > 0 && p.Steps[count-1].Amount == "" {
		count--
	}
	return count
}

// UnknownAmounts returns Totals that count so many unknown amounts.
func UnknownAmounts(count int) Totals { return Totals{unknown: count} }

// Subtract takes out what Merge has added.
func (t *Totals) Subtract(other Totals) {
	for _, s := range other.sums {
		t.add(sum{currency: s.currency, items: -s.items, debit: s.debit.Neg(), credit: s.credit.Neg()})
	}
	t.unknown -= other.unknown
}
