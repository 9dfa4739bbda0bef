package output

import (
	"encoding/json"
	"io"
	"strings"
)

// Format is a value of --output.
type Format string

// The formats of a list.
const (
	AsTable Format = "table"
	AsJSON  Format = "json"
	AsCSV   Format = "csv"
)

// JSON writes value indented, with a final line break.
func JSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// List writes items as one JSON array, or as a table or CSV of the cells of
// each. A table shows the header in capitals.
func List[T any](out io.Writer, format Format, items []T, header []string, cells func(T) []string) error {
	var rows interface {
		Row(cells ...string)
		Flush() error
	}
	switch format {
	case AsJSON:
		if items == nil {
			items = []T{}
		}
		return JSON(out, items)
	case AsCSV:
		rows = NewCSV(out, header...)
	default:
		capitals := make([]string, len(header))
		for i, name := range header {
			capitals[i] = strings.ToUpper(name)
		}
		rows = NewTable(out, capitals...)
	}
	for _, item := range items {
		rows.Row(cells(item)...)
	}
	return rows.Flush()
}
