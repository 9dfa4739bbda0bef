package identity

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fscd-adapter/fscd-adapter/mapping/internal/table"
)

// Table is one column of a look-up table that an identity depends on.
type Table struct {
	Name   string   `json:"name"`
	Column string   `json:"column"`
	Keys   []string `json:"keys"`
	// Optional says that the rule goes on when it finds no row, so that a new row is a change too.
	Optional bool  `json:"optional,omitempty"`
	Rows     []Row `json:"rows"`
}

// Row is a table's row, with the cell of the one column.
type Row struct {
	Keys  []string `json:"k"`
	From  string   `json:"f,omitempty"`
	To    string   `json:"t,omitempty"`
	Value string   `json:"v"`
}

func (t Table) same(other Table) bool {
	return t.Name == other.Name && table.Fold(t.Column) == table.Fold(other.Column) && t.Optional == other.Optional && len(t.Keys) == len(other.Keys)
}

func (t Table) index() *table.Table {
	rows := make([]table.Row, len(t.Rows))
	for i, row := range t.Rows {
		rows[i] = table.Row{Keys: row.Keys, From: row.From, To: row.To, Cells: []table.Cell{{Text: row.Value}}}
	}
	return table.New(t.Name, t.Keys, nil, rows)
}

// changes looks for keys and a date for which the two tables give different
// results. Where only one of them has a row, the event is a dead letter under
// the other, and so has no identity there.
func (t Table) changes(next Table) []string {
	before, after := t.index(), next.index()
	var changes []string
	for _, keys := range witnesses(t.Rows, next.Rows) {
		// An empty key equals no row's, so it stands for every value that only Any matches.
		probe := slices.Clone(keys)
		for i := range probe {
			if probe[i] == table.Any {
				probe[i] = ""
			}
		}
		dates := []string{""}
		for _, row := range append(before.Matching(probe), after.Matching(probe)...) {
			dates = append(dates, row.From)
			if row.To != "" {
				dates = append(dates, row.To+"+") // It sorts between that day and the next.
			}
		}
		slices.Sort(dates)
		for _, date := range slices.Compact(dates) {
			was, is := before.Find(probe, date), after.Find(probe, date)
			if result(was) != result(is) && (t.Optional || was != nil && is != nil) {
				changes = append(changes, fmt.Sprintf("table %s: %s for %s%s was %s and is now %s",
					t.Name, next.Column, after.Describe(keys), period(date), result(was), result(is)))
				break
			}
		}
	}
	return changes
}

func result(row *table.Row) string {
	if row == nil {
		return "not listed"
	}
	return strconv.Quote(row.Cells[0].Text)
}

func period(date string) string {
	if day, after := strings.CutSuffix(date, "+"); after {
		return " after " + day
	} else if day != "" {
		return " from " + day
	}
	return ""
}

// witnesses returns keys that between them meet every pair of rows that can answer the same look-up.
func witnesses(before, after []Row) [][]string {
	var all [][]string
	for _, row := range slices.Concat(before, after) {
		all = append(all, row.Keys)
	}
	fallbacks := slices.DeleteFunc(slices.Clone(after), func(row Row) bool { return !row.fallback() })
	for _, a := range before {
		if !a.fallback() {
			continue
		}
		for _, b := range fallbacks {
			if both := unify(a.Keys, b.Keys); both != nil {
				all = append(all, both)
			}
		}
	}
	slices.SortFunc(all, slices.Compare)
	return slices.CompactFunc(all, slices.Equal)
}

func (r Row) fallback() bool { return slices.Contains(r.Keys, table.Any) }

// unify returns the keys that both patterns match, or nil.
func unify(a, b []string) []string {
	for i := range a {
		if a[i] != b[i] && a[i] != table.Any && b[i] != table.Any {
			return nil
		}
	}
	both := slices.Clone(a)
	for i, key := range b {
		if key != table.Any {
			both[i] = key
		}
	}
	return both
}

// adopt returns next with those of t's rows that it has dropped and does not contradict.
func (t Table) adopt(next Table) Table {
	if t.Optional {
		return next
	}
	changed, after := len(t.changes(next)) > 0, next.index()
	next.Rows = slices.Clone(next.Rows)
	for _, old := range t.Rows {
		matching := after.Matching(old.Keys)
		kept := slices.ContainsFunc(matching, func(row *table.Row) bool {
			return slices.Equal(row.Keys, old.Keys) && row.From == old.From && row.To == old.To
		})
		if !kept && (!changed || len(matching) == 0 && !old.fallback()) {
			next.Rows = append(next.Rows, old)
		}
	}
	return next
}
