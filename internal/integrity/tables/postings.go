package tables

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
)

const (
	postedColumn = "posted_at"
	entryColumn  = "ledger_id"
)

// item is a posting with its fields decoded.
type item struct {
	lake.Posting

	row fscd.Row
	// anew says that FS-CD created the item a second time.
	anew bool
}

func decodeItem(posting *lake.Posting) (decoded item, err error) {
	decoded.Posting = *posting
	decoded.Fields = "" // It would take as much memory again.
	decoded.row, err = posting.Row()
	return decoded, err
}

func (i *item) identity() rowKey {
	id := i.row.Identity()
	return keyOf(id.GPART, id.VTREF, id.POSNR)
}

func itemColumns() []column[item] {
	columns := append(sightingColumns(postedColumn, func(i *item) *lake.Sighting { return &i.Sighting }),
		text("mapping", func(i *item) string { return i.Mapping }),
		text(entryColumn, func(i *item) string { return i.Entry }),
	)
	for _, field := range fscd.ItemFields().All() {
		if fscd.IsAccounting(field.Name) {
			columns = append(columns, sapField(field))
		}
	}
	return columns
}

type postingFeed = feed[lake.Posting, *lake.Posting, item]

// postingsTable has each item once, as it was first created.
func postingsTable() *definition {
	columns := itemColumns()
	return &definition{name: "postings", fields: fieldsOf(columns), timeColumn: postedColumn, books: true, sources: []source{
		// These are the older, so they go first.
		feed[lake.Receipt, *lake.Receipt, item]{witness: lake.Receipts, columns: columns, narrow: oldestFirst, rowsOf: itemsBeforeLedger},
		postingFeed{witness: lake.Postings, columns: columns, narrow: oldestFirst, rowsOf: func(posting *lake.Posting) ([]row[item], error) {
			decoded, err := decodeItem(posting)
			if err != nil || decoded.row.IsChange() {
				return nil, err
			}
			return []row[item]{creation(decoded)}, nil
		}},
	}}
}

// creation has no earliest time. Even an item that FS-CD has just stored may be in
// the table from any time before: a restore lost it, and it was sent again much later.
func creation(i item) row[item] { return row[item]{value: i, key: i.identity()} }

// oldestFirst lets the earliest of an item's rows into the table. The witness reads the ledger's partitions in no order.
func oldestFirst(_ context.Context, _ *Keeper, rows []row[item], _ lake.Micros) ([]row[item], error) {
	slices.SortStableFunc(rows, func(a, b row[item]) int { return cmp.Compare(a.value.HappenedAt, b.value.HappenedAt) })
	return rows, nil
}

// itemsBeforeLedger returns the items of a receipt of the first release, with the six fields that it kept.
func itemsBeforeLedger(receipt *lake.Receipt) (rows []row[item], _ error) {
	if receipt.Entry != "" {
		return nil, nil
	}
	for _, kept := range receipt.Items {
		rows = append(rows, creation(item{Posting: lake.Posting{Sighting: receipt.Sighting, Mapping: receipt.Mapping}, row: fscd.Row{
			{Field: "GPART", Value: kept.GPART}, {Field: "VTREF", Value: kept.VTREF}, {Field: "POSNR", Value: kept.POSNR},
			{Field: "CCODE", Value: kept.CCODE}, {Field: "CURR", Value: kept.Currency}, {Field: "AMOUNT_TOTAL", Value: kept.Money().String()},
		}}))
	}
	return rows, nil
}

// changesTable has each change of an item, with the fields that it gave. An item that
// a restore lost and FS-CD then created anew is one too, since it may differ from the first.
func changesTable() *definition {
	columns := append(itemColumns(), number("place", func(i *item) int64 { return int64(i.Place) }))
	return &definition{name: "changes", fields: fieldsOf(columns), timeColumn: postedColumn, books: true, sources: []source{
		postingFeed{witness: lake.Postings, columns: columns, narrow: withoutFirstCreations, rowsOf: func(posting *lake.Posting) ([]row[item], error) {
			decoded, err := decodeItem(posting)
			if err != nil || !decoded.Stored {
				return nil, err
			}
			return []row[item]{{value: decoded, key: keyOf(posting.Entry, fmt.Sprint(posting.Place)), earliest: posting.HappenedAt}}, nil
		}},
	}}
}

// withoutFirstCreations leaves the changes, and the items that the postings table has from another entry of the ledger.
func withoutFirstCreations(ctx context.Context, k *Keeper, rows []row[item], through lake.Micros) ([]row[item], error) {
	creations, earliest := map[rowKey][]*item{}, lake.Micros(math.MaxInt64)
	for i := range rows {
		if created := &rows[i].value; !created.row.IsChange() {
			key := created.identity()
			creations[key], earliest = append(creations[key], created), min(earliest, created.HappenedAt)
		}
	}
	if len(creations) == 0 {
		return rows, nil
	}
	postings := &openTable{Keeper: k, definition: postingsTable()}
	if _, err := postings.LoadTable(ctx, nil); err != nil {
		return nil, err
	}
	if taken, err := postings.taken(lake.Postings); err != nil || taken < through {
		return nil, errors.Join(errors.New("waits for the table postings"), err)
	}
	compare := func(batch arrow.RecordBatch) {
		entries, keys := batch.Column(0).(*array.String), batch.Column(1).(*array.Binary)
		for i := range keys.Len() {
			key := rowKey(keys.Value(i))
			for _, created := range creations[key] {
				created.anew = created.Entry != entries.Value(i)
			}
			delete(creations, key)
		}
	}
	// First creations are in the table with their own times, so only one that is anew needs the older files.
	err := postings.scan(ctx, earliest, []string{entryColumn, keyColumn}, compare)
	if err == nil && len(creations) > 0 {
		err = postings.scan(ctx, 0, []string{entryColumn, keyColumn}, compare)
	}
	return slices.DeleteFunc(rows, func(r row[item]) bool { return !r.value.row.IsChange() && !r.value.anew }), err
}
