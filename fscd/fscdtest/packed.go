package fscdtest

import (
	"slices"
	"strings"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// separator is a control character, which no stored value has.
const separator = "\x1f"

// packedRow is a row as one string: its three key values, then each field and value.
// A ledger of fscd.Row would give the garbage collector millions of pointers to follow during a benchmark.
type packedRow string

func pack(row fscd.Row, key [3]string) packedRow {
	size := 48
	for _, cell := range row {
		size += len(cell.Field) + len(cell.Value) + 2
	}
	var text strings.Builder
	text.Grow(size)
	for _, field := range key {
		text.WriteString(row.Get(field))
		text.WriteString(separator)
	}
	for _, cell := range row {
		text.WriteString(cell.Field)
		text.WriteString(separator)
		text.WriteString(cell.Value)
		text.WriteString(separator)
	}
	return packedRow(text.String())
}

// relation is the partner and the insurance object, of an item and of an object alike.
func (p packedRow) relation() string { return p.prefix(2) }

func (p packedRow) identity() string { return p.prefix(3) }

func (p packedRow) prefix(values int) string {
	end := 0
	for range values {
		end += strings.Index(string(p[end:]), separator) + 1
	}
	return string(p[:end])
}

func (p packedRow) unpack() fscd.Row {
	parts := strings.Split(string(p[len(p.identity()):]), separator)
	row := make(fscd.Row, 0, len(parts)/2)
	for pair := range slices.Chunk(parts[:len(parts)-1], 2) {
		row = append(row, fscd.Cell{Field: pair[0], Value: pair[1]})
	}
	return row
}
