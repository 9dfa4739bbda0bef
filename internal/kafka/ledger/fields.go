package ledger

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// Totals read millions of entries, and need a few fields of each item. With a struct for the item, goccy/go-json takes half the
// time of the library that writes entries. Neither a struct with that library, nor a map or tokens with this one, gains anything.

// someFieldsOptions leave rows empty, but not nil.
var someFieldsOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true),
	json.WithUnmarshalers(json.UnmarshalFunc(func(value []byte, row *fscd.Row) error {
		if *row = (fscd.Row{}); jsontext.Value(value).Kind() != '{' {
			return errNoObject
		}
		return nil
	})))

// keeping decodes of each item, and of its Result.Before, only the given fields, its identity, its action and its amount.
// Other rows may be empty. Nil keeps the whole entry.
func keeping(fields []string) unmarshaler {
	if fields == nil {
		return whole
	}
	fields = slices.Concat(fields, []string{"GPART", "VTREF", "POSNR", "AKTYP", "AMOUNT_TOTAL", "CURR"})
	slices.Sort(fields)
	// No item has what is not a name, and a struct's tag could not hold it.
	fields = slices.DeleteFunc(slices.Compact(fields), func(field string) bool { return !fscd.IsName(field) })
	itemsType := reflect.SliceOf(structOf(fields))
	return func(value []byte, entry *Entry) error {
		items := reflect.New(itemsType)
		withStructs := struct {
			*Entry
			Items any `json:"items"`
		}{entry, items.Interface()}
		if err := json.Unmarshal(value, &withStructs, someFieldsOptions); err != nil {
			return err
		}
		entry.Items = rowsOf(items.Elem(), fields)
		if entry.hasOnlyNewItems() {
			return nil
		}
		*entry = Entry{}
		err := whole(value, entry)
		unwanted := func(cell fscd.Cell) bool { return !slices.Contains(fields, cell.Field) }
		for i := range min(len(entry.Items), len(entry.Results)) {
			entry.Items[i], entry.Results[i].Before = slices.DeleteFunc(entry.Items[i], unwanted), slices.DeleteFunc(entry.Results[i].Before, unwanted)
		}
		return err
	}
}

// hasOnlyNewItems reports whether structs can hold all that matters. They cannot tell a field that a change empties from one that it leaves alone.
func (e *Entry) hasOnlyNewItems() bool {
	return !slices.ContainsFunc(e.Items, func(item fscd.Row) bool { return len(item) == 0 || item.IsChange() }) &&
		!slices.ContainsFunc(e.Results, func(result Result) bool { return result.Before != nil })
}

func structOf(fields []string) reflect.Type {
	members := make([]reflect.StructField, len(fields))
	for i, field := range fields {
		members[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: reflect.TypeFor[string](), Tag: reflect.StructTag(`json:"` + field + `"`)}
	}
	return reflect.StructOf(members)
}

// rowsOf converts a slice of structOf(fields).
func rowsOf(items reflect.Value, fields []string) []fscd.Row {
	rows, cells := slices.Grow([]fscd.Row(nil), items.Len()), make([]fscd.Cell, 0, items.Len()*len(fields))
	for n := range items.Len() {
		for i, field := range fields {
			if value := items.Index(n).Field(i).String(); value != "" {
				cells = append(cells, fscd.Cell{Field: field, Value: value})
			}
		}
		rows, cells = append(rows, slices.Clip(cells)), cells[len(cells):]
	}
	return rows
}
