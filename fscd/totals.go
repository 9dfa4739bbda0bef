package fscd

import (
	"cmp"
	"errors"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/shopspring/decimal"
)

// Totals adds amounts up for each currency, with debits and credits apart, and counts those that are
// not known. The zero value is ready to use, and a copy is independent of its original.
type Totals struct {
	// sums is in the order of the currency codes. It is replaced, never changed.
	sums    []sum
	unknown int
}

// A million of the largest amounts would overflow an int64.
type sum struct {
	currency      Currency
	items         int
	debit, credit decimal.Decimal
}

// Total is the sum of one currency. Its amounts have the form of Amount.String, and any number of digits.
type Total struct {
	Currency Currency `json:"currency"`
	Items    int      `json:"items"`
	// Amount is Debit, the sum of the positive amounts, plus Credit, that of the negative ones.
	Amount string `json:"amount"`
	Debit  string `json:"debit"`
	Credit string `json:"credit"`
}

// Add counts one item.
func (t *Totals) Add(amount Amount) { t.add(sumOf(amount, 1)) }

// AddSum counts several items of one sign by their sum.
func (t *Totals) AddSum(amount Amount, items int) { t.add(sumOf(amount, items)) }

// Remove takes an item out, from the side on which Add counts it.
func (t *Totals) Remove(amount Amount) {
	s := sumOf(amount, -1)
	s.debit, s.credit = s.debit.Neg(), s.credit.Neg()
	t.add(s)
}

// AddDifference counts money that is no item of its own, such as what a change adds to one.
func (t *Totals) AddDifference(amount Amount) { t.add(sumOf(amount, 0)) }

// AddUnknown counts amounts that are not known, so that they do not pass for zero.
func (t *Totals) AddUnknown(count int) { t.unknown += count }

// AddItems counts the amount of each new item, up to the first that has no valid one.
// It leaves changes out: their amount replaces one that was counted when the item was created.
func (t *Totals) AddItems(items ...Row) error {
	for _, item := range items {
		if item.IsChange() {
			continue
		}
		amount, err := item.Amount()
		if err != nil {
			return err
		}
		t.Add(amount)
	}
	return nil
}

// Merge adds all that other has counted.
func (t *Totals) Merge(other Totals) {
	for _, s := range other.sums {
		t.add(s)
	}
	t.unknown += other.unknown
}

func sumOf(amount Amount, items int) sum {
	s, value := sum{currency: amount.Currency, items: items}, decimal.New(amount.Minor, -int32(amount.Currency.Decimals()))
	if amount.Minor < 0 {
		s.credit = value
	} else {
		s.debit = value
	}
	return s
}

func (t *Totals) add(s sum) {
	i, found := t.find(s.currency)
	if t.sums = slices.Clone(t.sums); !found {
		// The code may be cut from an event's details, which a dead letter's totals would keep in memory.
		t.sums = slices.Insert(t.sums, i, sum{currency: Currency(strings.Clone(string(s.currency)))})
	}
	total := &t.sums[i]
	total.items += s.items
	if !s.debit.IsZero() {
		total.debit = total.debit.Add(s.debit)
	}
	if !s.credit.IsZero() {
		total.credit = total.credit.Add(s.credit)
	}
}

func (t Totals) find(currency Currency) (int, bool) {
	return slices.BinarySearchFunc(t.sums, currency, func(s sum, currency Currency) int { return cmp.Compare(s.currency, currency) })
}

// Unknown returns how many amounts are not known.
func (t Totals) Unknown() int { return t.unknown }

// IsZero reports whether nothing was counted.
func (t Totals) IsZero() bool { return len(t.sums) == 0 && t.unknown == 0 }

// Absolute returns the sum of a currency's amounts without their signs, in minor units.
func (t Totals) Absolute(currency Currency) *big.Int {
	i, found := t.find(currency)
	if !found {
		return new(big.Int)
	}
	return t.sums[i].debit.Sub(t.sums[i].credit).Shift(int32(currency.Decimals())).BigInt()
}

// List returns the totals in the order of their currency codes. It is never nil.
func (t Totals) List() []Total {
	list := make([]Total, len(t.sums))
	for i, s := range t.sums {
		places := int32(s.currency.Decimals())
		list[i] = Total{
			Currency: s.currency, Items: s.items,
			Amount: s.debit.Add(s.credit).StringFixed(places), Debit: s.debit.StringFixed(places), Credit: s.credit.StringFixed(places),
		}
	}
	return list
}

// String gives "120.50 EUR, 1200 JPY, 3 unknown", or "" if nothing was counted.
func (t Totals) String() string {
	var parts []string
	for _, total := range t.List() {
		parts = append(parts, total.Amount+" "+string(total.Currency))
	}
	return t.join(parts)
}

// Sides is String with debits and credits apart, so that they cannot cancel out: "100.00 EUR debit, -30.00 EUR credit".
func (t Totals) Sides() string {
	var parts []string
	for i, total := range t.List() {
		if !t.sums[i].debit.IsZero() || t.sums[i].credit.IsZero() {
			parts = append(parts, total.Debit+" "+string(total.Currency)+" debit")
		}
		if !t.sums[i].credit.IsZero() {
			parts = append(parts, total.Credit+" "+string(total.Currency)+" credit")
		}
	}
	return t.join(parts)
}

// InWords is Sides, but never empty.
func (t Totals) InWords() string { return cmp.Or(t.Sides(), "no money") }

func (t Totals) join(parts []string) string {
	if t.unknown > 0 {
		parts = append(parts, strconv.Itoa(t.unknown)+" unknown")
	}
	return strings.Join(parts, ", ")
}

type totalsJSON struct {
	Totals  []Total `json:"totals"`
	Unknown int     `json:"unknown"`
}

// MarshalJSON gives {"totals": [Total, …], "unknown": 0}.
func (t Totals) MarshalJSON() ([]byte, error) { return json.Marshal(totalsJSON{t.List(), t.unknown}) }

// UnmarshalJSON reads what MarshalJSON gives.
func (t *Totals) UnmarshalJSON(data []byte) error {
	var stored totalsJSON
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*t = Totals{unknown: stored.Unknown}
	for _, total := range stored.Totals {
		debit, debitErr := decimal.NewFromString(total.Debit)
		credit, creditErr := decimal.NewFromString(total.Credit)
		if err := errors.Join(debitErr, creditErr); err != nil {
			return err
		}
		t.add(sum{currency: total.Currency, items: total.Items, debit: debit, credit: credit})
	}
	return nil
}
