package tables

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
)

const (
	// batchRows bounds the rows of one commit, and so the memory. A commit goes on to the end of a witness's file.
	batchRows = 100_000
	// arrowRows is how many rows the library reads or is given at a time.
	arrowRows = 8192
)

// rowKey is the same for all that tell of one fact, and for nothing else.
type rowKey [16]byte

func keyOf(parts ...string) rowKey { return lake.FingerprintOf(parts...).Bytes() }

// row is one row of a table.
type row[T any] struct {
	value T
	key   rowKey
	// earliest is the least time that a row with the same key can have in the table.
	earliest lake.Micros
}

// source is a feed of any type.
type source interface {
	// takeIn copies the rows that the table lacks, through each witness's given SeenAt.
	takeIn(ctx context.Context, t *openTable, through map[lake.Witness]lake.Micros) error
}

// feed copies a witness's rows, of type W, into a table whose rows are of type T.
type feed[W any, P lake.Row[W], T any] struct {
	witness lake.Witness
	columns []column[T]
	rowsOf  func(*W) ([]row[T], error)
	// narrow, if set, chooses among the rows of a commit, or puts them in order.
	narrow func(context.Context, *Keeper, []row[T], lake.Micros) ([]row[T], error)
}

// takenProperty has the SeenAt through which a table has a witness's rows. It changes in the commit that adds them.
func takenProperty(witness lake.Witness) string { return "fscd-adapter.taken." + string(witness) }

func (t *openTable) taken(witness lake.Witness) (lake.Micros, error) {
	taken, err := strconv.ParseInt(t.current.Properties().Get(takenProperty(witness), "0"), 10, 64)
	return lake.Micros(taken), err
}

func (f feed[W, P, T]) takeIn(ctx context.Context, t *openTable, through map[lake.Witness]lake.Micros) error {
	taken, err := t.taken(f.witness)
	if err != nil || taken >= through[f.witness] {
		return err
	}
	var batch []row[T]
	var last lake.Micros
	err = lake.Read[W, P](ctx, t.lake, f.witness, lake.Span{After: taken, Through: through[f.witness]}, func(witnessed *W) error {
		seen := P(witnessed).Seen()
		if seen != last && len(batch) >= batchRows {
			if err := f.commit(ctx, t, batch, last); err != nil {
				return err
			}
			batch = nil
		}
		rows, err := f.rowsOf(witnessed)
		batch, last = append(batch, rows...), seen
		return err
	})
	if err != nil {
		return err
	}
	return f.commit(ctx, t, batch, through[f.witness])
}

// commit adds the rows that the table lacks, and notes how far it has the witness's files.
func (f feed[W, P, T]) commit(ctx context.Context, t *openTable, rows []row[T], through lake.Micros) (err error) {
	if f.narrow != nil {
		if rows, err = f.narrow(ctx, t.Keeper, rows, through); err != nil {
			return err
		}
	}
	if rows, err = withoutKnown(ctx, t, rows); err != nil {
		return err
	}
	err = t.commit(ctx, func(transaction *table.Transaction) error {
		if len(rows) > 0 {
			records, err := recordsOf(t.current.Schema(), f.columns, rows)
			if err != nil {
				return err
			}
			defer records.Release()
			if err := transaction.Append(ctx, records, nil); err != nil {
				return err
			}
		}
		return transaction.SetProperties(iceberg.Properties{takenProperty(f.witness): fmt.Sprint(through)})
	})
	if err == nil && len(rows) > 0 {
		t.log.Info("added rows", zap.String("table", t.name), zap.Int("rows", len(rows)))
	}
	return err
}

// withoutKnown leaves the first row of each key that the table does not have.
func withoutKnown[T any](ctx context.Context, t *openTable, rows []row[T]) ([]row[T], error) {
	if len(rows) == 0 {
		return nil, nil
	}
	lacking, earliest := make(map[rowKey]bool, len(rows)), lake.Micros(math.MaxInt64)
	for i := range rows {
		lacking[rows[i].key], earliest = true, min(earliest, rows[i].earliest)
	}
	err := t.scan(ctx, earliest, []string{keyColumn}, func(batch arrow.RecordBatch) {
		keys := batch.Column(0).(*array.Binary)
		for i := range keys.Len() {
			delete(lacking, rowKey(keys.Value(i)))
		}
	})
	return slices.DeleteFunc(rows, func(r row[T]) bool {
		first := lacking[r.key]
		delete(lacking, r.key)
		return !first
	}), err
}

// scan visits some columns, in the table's order, of the rows from the earliest time on. It opens no file of only older ones.
func (t *openTable) scan(ctx context.Context, earliest lake.Micros, columns []string, visit func(arrow.RecordBatch)) error {
	_, batches, err := t.current.Scan(
		table.WithSelectedFields(columns...), table.WithMaxConcurrency(1), table.WithArrowBatchSize(arrowRows),
		table.WithRowFilter(iceberg.GreaterThanEqual(iceberg.Reference(t.timeColumn), iceberg.Timestamp(earliest))),
	).ToArrowRecords(ctx)
	if err != nil {
		return err
	}
	for batch, err := range batches {
		if err != nil {
			return err
		}
		visit(batch)
		batch.Release()
	}
	// A scan that ctx cut short must not pass for a whole one.
	return ctx.Err()
}
