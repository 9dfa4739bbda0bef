package integrity

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
)

// itemWrite is what a receipt or a posting tells of one item. A change has only the fields that it set.
type itemWrite struct {
	lake.Item

	at    lake.Micros
	topic string
	// stored says that FS-CD took it then, and did not have it already.
	creates, stored, hasAmount bool
}

func (w *itemWrite) identity() lake.Fingerprint { return lake.FingerprintOf(w.GPART, w.VTREF, w.POSNR) }

// briefReceipt has the columns of a lake.Receipt that readWrites needs, which are quicker to read.
type briefReceipt struct {
	lake.Sighting

	Repeat  bool          `parquet:"repeat"`
	Items   []lake.Item   `parquet:"items,list"`
	Changes []lake.Change `parquet:"changes,list"`
}

// readWrites visits a span's writes in no order, and most of them twice. Only receipts have those of the first
// release. Only postings have those of an event that has not ended as posted, and tell an item that was created anew.
func readWrites(ctx context.Context, l *lake.Lake, span lake.Span, visit func(*itemWrite) error) error {
	var w itemWrite
	err := lake.Read(ctx, l, lake.Receipts, span, func(row *briefReceipt) (err error) {
		for i := 0; i < len(row.Items) && !row.Repeat && err == nil; i++ {
			w = itemWrite{Item: row.Items[i], at: row.HappenedAt, topic: row.Topic, creates: true, hasAmount: true}
			err = visit(&w)
		}
		// The change of a repeat counts too: it was sent with the newest amount.
		for i := 0; i < len(row.Changes) && err == nil; i++ {
			change := &row.Changes[i]
			w = itemWrite{Item: lake.Item{GPART: change.GPART, VTREF: change.VTREF, POSNR: change.POSNR, Amount: change.Amount}, at: row.HappenedAt, stored: true, hasAmount: true}
			err = visit(&w)
		}
		return err
	})
	if err != nil {
		return err
	}
	return lake.Read(ctx, l, lake.Postings, span, func(posting *lake.Posting) (err error) {
		if w, err = writeOf(posting); err != nil {
			return fmt.Errorf("the fields of entry %s of the ledger: %w", posting.Entry, err)
		}
		return visit(&w)
	})
}

func writeOf(posting *lake.Posting) (itemWrite, error) {
	var row struct {
		AKTYP, GPART, VTREF, POSNR, CCODE, CURR string

		Amount string `json:"AMOUNT_TOTAL"`
	}
	if err := json.Unmarshal([]byte(posting.Fields), &row); err != nil {
		return itemWrite{}, err
	}
	amount, err := lake.ParseAmount(cmp.Or(row.Amount, "0"))
	return itemWrite{
		Item: lake.Item{GPART: row.GPART, VTREF: row.VTREF, POSNR: row.POSNR, CCODE: row.CCODE, Currency: row.CURR, Amount: amount},
		at:   posting.HappenedAt, topic: posting.Topic, creates: row.AKTYP != fscd.ActionChange, stored: posting.Stored, hasAmount: row.Amount != "",
	}, err
}
