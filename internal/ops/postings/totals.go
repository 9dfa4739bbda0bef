package postings

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

// MaxGroups keeps a Table within about 100 MiB.
const MaxGroups = 250_000

// ErrTooManyGroups is for a grouping by a field that nearly each item has its own value in.
var ErrTooManyGroups = errors.New("there are more than 250,000 groups: choose a shorter period or other fields, or list the items with `postings list`")

// Table adds items up by a Grouping.
type Table struct {
	Period Period
	By     Grouping

	groups map[string]*group
}

// Add counts an item. Its amount must be valid.
func (t *Table) Add(origin Origin, item fscd.Row) error {
	amount, err := item.Amount()
	if err != nil {
		return err
	}
	return t.enter(origin, item, amount, (*group).add)
}

// AddTotals counts money that has no rows, such as that of steps. Its fields are empty.
func (t *Table) AddTotals(origin Origin, money fscd.Totals) error {
	if money.IsZero() {
		return nil
	}
	group, err := t.groupOf(origin, nil)
	if err == nil {
		group.Merge(money)
	}
	return err
}

func (t *Table) enter(origin Origin, item fscd.Row, amount fscd.Amount, count func(*group, fscd.Amount)) error {
	group, err := t.groupOf(origin, item)
	if err == nil {
		count(group, amount)
	}
	return err
}

func (t *Table) groupOf(origin Origin, item fscd.Row) (*group, error) {
	key := t.By.Key(t.Period, origin, item)
	g := t.groups[key]
	if g == nil {
		if len(t.groups) == MaxGroups {
			return nil, ErrTooManyGroups
		}
		if t.groups == nil {
			t.groups = map[string]*group{}
		}
		g = new(group)
		t.groups[key] = g
	}
	return g, nil
}

// Book counts a booking whose Difference is known. A change takes the item out as it was and puts it in
// as it is. So the tables of all periods add up to what FS-CD holds, also if a change moves it to another group.
func (t *Table) Book(b *Booking) error {
	after, err := b.After.Amount()
	if err != nil {
		return nil //nolint:nilerr // The change leaves an amount alone that the ledger never saw.
	}
	if b.Before != nil {
		before, err := b.Before.Amount()
		if err == nil {
			err = t.enter(b.origin(), b.Before, before, (*group).Remove)
		}
		if err != nil {
			return err
		}
	}
	return t.enter(b.origin(), b.After, after, (*group).add)
}

func (b *Booking) origin() Origin { return Origin{At: b.Attempt.Time(), Topic: b.Attempt.Event.Topic} }

func hasAmount(item fscd.Row) bool {
	_, err := item.Amount()
	return err == nil
}

// Known reports whether the booking's difference is known. It is not for the first change of an amount from before the ledger.
func (b *Booking) Known() bool {
	return b.Before == nil || hasAmount(b.Before) && hasAmount(b.After) || b.After.Get("AMOUNT_TOTAL") == ""
}

// Line is the total of one group and currency.
type Line struct {
	fscd.Total

	// Group has the columns of the Grouping, and Key is its Key.
	Group fscd.Row
	Key   string
}

// Lines returns the totals in the order of their groups, without those in which nothing is left. It is never nil.
func (t *Table) Lines() []Line {
	lines := make([]Line, 0, len(t.groups))
	for _, key := range slices.Sorted(maps.Keys(t.groups)) {
		for _, total := range t.groups[key].total().List() {
			if total.Items != 0 || strings.Trim(total.Debit+total.Credit, "0.") != "" {
				lines = append(lines, Line{Total: total, Group: t.By.Values(key), Key: key})
			}
		}
	}
	return lines
}

// Sum returns the total of all groups.
func (t *Table) Sum() (sum fscd.Totals) {
	for _, group := range t.groups {
		sum.Merge(group.total())
	}
	return sum
}

// MarshalJSON gives one object with the group's columns, CURR, items, amount, debit and credit.
func (l Line) MarshalJSON() ([]byte, error) {
	group, err := Fields(append(slices.Clip(l.Group), fscd.Cell{Field: "CURR", Value: string(l.Currency)})).MarshalJSON()
	if err != nil {
		return nil, err
	}
	sums, err := json.Marshal(struct {
		Items  int    `json:"items"`
		Amount string `json:"amount"`
		Debit  string `json:"debit"`
		Credit string `json:"credit"`
	}{l.Items, l.Amount, l.Debit, l.Credit})
	return slices.Concat(group[:len(group)-1], []byte(","), sums[1:]), err
}

// Header names the columns of Line.Cells.
func (g Grouping) Header() []string {
	return slices.Concat(g, []string{"CURR", "items", "debit", "credit", "amount"})
}

// Cells returns the line for a table or CSV.
func (l Line) Cells() (cells []string) {
	for _, cell := range l.Group {
		cells = append(cells, cell.Value)
	}
	return append(cells, string(l.Currency), strconv.Itoa(l.Items), l.Debit, l.Credit, l.Amount)
}

// WriteTotals writes lines as a table, JSON or CSV.
func WriteTotals(out io.Writer, format output.Format, by Grouping, lines []Line) error {
	return output.List(out, format, lines, by.Header(), Line.Cells)
}
