package output

import (
	"bufio"
	"io"
	"strings"
	"unicode/utf8"
)

// Table aligns rows in columns. It holds them until Flush.
type Table struct {
	out    io.Writer
	rows   [][]string
	widths []int
	right  map[int]bool
}

// NewTable starts a table. It has no header line if no header is given.
func NewTable(out io.Writer, header ...string) *Table {
	table := &Table{out: out, right: map[int]bool{}}
	if len(header) > 0 {
		table.Row(header...)
	}
	return table
}

// AlignRight makes the given columns, counted from 0, suit numbers.
func (t *Table) AlignRight(columns ...int) *Table {
	for _, column := range columns {
		t.right[column] = true
	}
	return t
}

// Row adds a row.
func (t *Table) Row(cells ...string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = Line(cell)
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		t.widths[i] = max(t.widths[i], utf8.RuneCountInString(row[i]))
	}
	t.rows = append(t.rows, row)
}

// Flush writes the table.
func (t *Table) Flush() error {
	out := bufio.NewWriter(t.out)
	for _, row := range t.rows {
		// Padding is owed until text follows, so that no line ends in spaces.
		owed := 0
		for i, cell := range row {
			padding := t.widths[i] - utf8.RuneCountInString(cell)
			if t.right[i] {
				owed, padding = owed+padding, 0
			}
			if cell != "" {
				_, _ = out.WriteString(strings.Repeat(" ", owed) + cell) // Flush reports it.
				owed = 0
			}
			owed += padding + 2
		}
		_ = out.WriteByte('\n')
	}
	t.rows = nil
	return out.Flush()
}
