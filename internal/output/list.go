package output

import (
	"bufio"
	"bytes"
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
func JSON(out io.Writer, value any) error { return newEncoder(out, "").Encode(value) }

func newEncoder(out io.Writer, margin string) *json.Encoder {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(margin, "  ")
	return encoder
}

// jsonArray writes what JSON would, one item at a time, so that a long list is never in memory as text.
func jsonArray[T any](out io.Writer, items []T) error {
	if len(items) == 0 {
		return JSON(out, []T{})
	}
	var item bytes.Buffer
	buffered, encoder := bufio.NewWriterSize(out, 64<<10), newEncoder(&item, "  ")
	for i, before := 0, "[\n  "; i < len(items); i, before = i+1, ",\n  " {
		item.Reset()
		item.WriteString(before)
		if err := encoder.Encode(&items[i]); err != nil {
			return err
		}
		_, _ = buffered.Write(bytes.TrimSuffix(item.Bytes(), []byte("\n"))) // Flush reports it.
	}
	_, _ = buffered.WriteString("\n]\n")
	return buffered.Flush()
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
		return jsonArray(out, items)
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
