package landscape

import (
	"io"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

// WriteItems writes a postings CSV with a column for each field that the mapping fills.
func (l *Landscape) WriteItems(out io.Writer, items []fscd.Row) error {
	return output.List(out, output.AsCSV, items, l.Mapping.ItemColumns(), l.cells())
}

func (l *Landscape) cells() func(fscd.Row) []string {
	columns := l.Mapping.ItemColumns()
	cells := make([]string, len(columns))
	return func(item fscd.Row) []string {
		for i, column := range columns {
			cells[i] = item.Get(column)
		}
		return cells
	}
}
