package lake

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/parquet-go/parquet-go"
)

// A check reads millions of flat rows. The library would put each together
// from its columns and then take it apart again, so they are filled column by column.

func isFlat(schema *parquet.Schema) bool {
	return !slices.ContainsFunc(schema.Fields(), func(field parquet.Field) bool { return !field.Leaf() || !field.Required() })
}

// column fills one field of the rows.
type column struct {
	field  parquet.Field
	values parquet.ColumnChunkValueReader
	// text is the last value. Equal neighbours share it.
	text string
}

func decodeFlat[T any](group parquet.RowGroup, schema *parquet.Schema, visit func([]T) error) error {
	var columns []*column
	for _, field := range schema.Fields() {
		// A column that was added after the file was written stays zero.
		if leaf, stored := group.Schema().Lookup(field.Name()); stored {
			values := parquet.NewColumnChunkValueReader(group.ColumnChunks()[leaf.ColumnIndex])
			defer values.Close()
			columns = append(columns, &column{field: field, values: values})
		}
	}
	batch := make([]T, min(batchRows, group.NumRows()))
	scratch := make([]parquet.Value, len(batch))
	for left := int(group.NumRows()); left > 0; left -= len(batch) {
		batch = batch[:min(len(batch), left)]
		clear(batch)
		for _, column := range columns {
			if err := column.fill(reflect.ValueOf(batch), scratch); err != nil {
				return fmt.Errorf("column %s: %w", column.field.Name(), err)
			}
		}
		if err := visit(batch); err != nil {
			return err
		}
	}
	return nil
}

func (c *column) fill(rows reflect.Value, scratch []parquet.Value) error {
	for at := 0; at < rows.Len(); {
		count, err := c.values.ReadValues(scratch[:rows.Len()-at])
		if err != nil {
			return err
		}
		for _, value := range scratch[:count] {
			switch target := c.field.Value(rows.Index(at)); target.Kind() {
			case reflect.String:
				if data := value.ByteArray(); string(data) != c.text {
					c.text = string(data)
				}
				target.SetString(c.text)
			case reflect.Bool:
				target.SetBool(value.Boolean())
			case reflect.Int32:
				target.SetInt(int64(value.Int32()))
			default:
				target.SetInt(value.Int64())
			}
			at++
		}
	}
	return nil
}
