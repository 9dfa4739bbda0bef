package output

import (
	"encoding/csv"
	"io"
	"regexp"
	"strings"
)

var (
	number = regexp.MustCompile(`^-\d+([.,]\d+)?$`)
	// A spreadsheet set to German splits at semicolons, so a cell can begin there too.
	formula = regexp.MustCompile(`(^|;)([\s"]*[=+\-@])`)
)

// CSV streams rows that a spreadsheet can open safely: text that it would run
// as a formula gets an apostrophe in front. Negative numbers stay numbers.
type CSV struct {
	out *csv.Writer
	row []string
}

// NewCSV starts a file with the given header.
func NewCSV(out io.Writer, header ...string) *CSV {
	file := &CSV{out: csv.NewWriter(out)}
	file.Row(header...)
	return file
}

// Row writes a row. Flush reports what could not be written.
func (c *CSV) Row(cells ...string) {
	c.row = c.row[:0]
	for _, cell := range cells {
		cell = escape(cell, "\n\r\t")
		if strings.ContainsAny(cell, "=+-@") && !number.MatchString(cell) {
			cell = formula.ReplaceAllString(cell, "$1'$2")
		}
		c.row = append(c.row, cell)
	}
	_ = c.out.Write(c.row)
}

// Flush writes what is buffered.
func (c *CSV) Flush() error {
	c.out.Flush()
	return c.out.Error()
}
