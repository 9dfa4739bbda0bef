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

// someFieldsOptions leave the rows of objects and steps empty.
var someFieldsOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true),
	json.WithUnmarshalers(json.UnmarshalFunc(func(value []byte, _ *fscd.Row) error {
		if jsontext.Value(value).Kind() != '{' {
			return errNoObject
		}
		return nil
	})))

// keeping decodes of each item, and of its Result.Before, only the given fields, its identity, its action and its amount.
// Other rows are left empty. Nil keeps the whole entry.
func keeping(fields []string) unmarshaler {
	if fields == nil {
		return whole
	}
	fields = slices.Concat(fields, []string{"GPART", "VTREF", "POSNR", "AKTYP", "AMOUNT_TOTAL", "CURR"})
	slices.Sort(fields)
	// No item has what is not a name, and a struct's tag could not hold it.
	fields = slices.DeleteFunc(slices.Compact(fields), func(field string) bool { return !fscd.IsName(field) })
	itemsType := reflect.SliceOf(reflect.PointerTo(structOf(fields)))
	return func(value []byte, entry *Entry) (err error) {
		items := reflect.New(itemsType)
		withStructs := struct {
			*Entry
			Items   any          `json:"items"`
			Results []lazyResult `json:"results"`
		}{Entry: entry, Items: items.Interface()}
		if err := json.Unmarshal(value, &withStructs, someFieldsOptions); err != nil {
			return err
		}
		entry.Items = slices.Grow(entry.Items, items.Elem().Len())
		for i := range items.Elem().Len() {
			item := items.Elem().Index(i)
			if item.IsNil() {
				return errNoObject
			}
			entry.Items = append(entry.Items, rowOf(item.Elem(), fields))
		}
		entry.Results, err = resultsOf(withStructs.Results, fields)
		return err
	}
}

// lazyResult leaves Before to the slower library, since few results have one.
type lazyResult struct {
	Result

	Before jsontext.Value `json:"before"`
}

func resultsOf(lazy []lazyResult, fields []string) ([]Result, error) {
	results := slices.Grow([]Result(nil), len(lazy))
	for i := range lazy {
		if results = append(results, lazy[i].Result); lazy[i].Before == nil {
			continue
		}
		row, err := wholeRow(lazy[i].Before)
		if err != nil {
			return nil, err
		}
		results[i].Before = slices.DeleteFunc(row, func(cell fscd.Cell) bool { return !slices.Contains(fields, cell.Field) })
	}
	return results, nil
}

// structOf has a pointer for each field, since a change that empties a field differs from one that leaves it alone.
func structOf(fields []string) reflect.Type {
	members := make([]reflect.StructField, len(fields))
	for i, field := range fields {
		members[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: reflect.TypeFor[*string](), Tag: reflect.StructTag(`json:"` + field + `"`)}
	}
	return reflect.StructOf(members)
}

// rowOf converts a value of structOf(fields).
func rowOf(item reflect.Value, fields []string) fscd.Row {
	row := make(fscd.Row, 0, len(fields))
	for i, field := range fields {
		if value := item.Field(i); !value.IsNil() {
			row = append(row, fscd.Cell{Field: field, Value: value.Elem().String()})
		}
	}
	return row
}
