package integrity

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/postings"
)

// clockSlack is far more than the clock that dates a receipt is ahead of the one that stores it.
const clockSlack = 24 * time.Hour

// LakeGrouping is all that the lake's receipts can be grouped by.
var LakeGrouping = postings.Grouping{postings.ByDay, "CCODE"}

// Total is a Compared of the LakeGrouping.
type Total struct {
	Day         string `json:"day"`
	CompanyCode string `json:"companyCode"`
	Currency    string `json:"currency"`
	Items       int    `json:"items"`
	Amount      string `json:"amount"`
	// FSCD is nil where there is no look-up.
	FSCD *Held `json:"fscd"`
}

// Totals converts the result of a reconciliation by the LakeGrouping.
func Totals(compared []Compared) []Total {
	totals := make([]Total, len(compared))
	for i, c := range compared {
		totals[i] = Total{c.Group.Get(postings.ByDay), c.Group.Get("CCODE"), string(c.Currency), c.Items, c.Amount, c.FSCD}
	}
	return totals
}

// LakeItems are those of the lake's receipts, which outlast the ledger. An item belongs to the time of its first receipt.
//
// Any file may have that receipt, or a change. So that memory grows only with the period, it notes which
// items the period has, then follows those through the whole lake, and then reads the period again for their rows.
func LakeItems(ctx context.Context, l *lake.Lake, period postings.Period) Items {
	return func(visit func(postings.Origin, fscd.Row) error) error {
		from, to := lake.At(period.From), lake.At(period.To)
		span := lake.Span{After: from.Add(-clockSlack), Through: lake.Now().Add(clockSlack), HappenedBefore: to}
		inPeriod := func(at lake.Micros) bool { return from <= at && at < to }
		lives := itemLives{}
		err := lake.Read(ctx, l, lake.Receipts, span, func(row *briefReceipt) error {
			if inPeriod(row.HappenedAt) {
				lives.add(row)
			}
			return nil
		})
		if err != nil || len(lives) == 0 {
			return err
		}
		if err := lake.Read(ctx, l, lake.Receipts, lake.Span{Through: span.Through}, lives.follow); err != nil {
			return err
		}
		if err := lake.Read(ctx, l, lake.Postings, lake.Span{After: span.After, Through: span.Through}, lives.followPosting); err != nil {
			return err
		}
		return lake.Read(ctx, l, lake.Receipts, span, func(row *lake.Receipt) error {
			if !inPeriod(row.HappenedAt) || row.Repeat {
				return nil
			}
			for _, item := range row.Items {
				identity := lake.FingerprintOf(item.GPART, item.VTREF, item.POSNR)
				life, uncounted := lives[identity]
				if !uncounted || life.first != row.HappenedAt {
					continue
				}
				delete(lives, identity) // A witness that was killed stores a receipt again.
				life.changes.applyTo(&item)
				if err := visit(postings.Origin{At: row.HappenedAt.Time(), Topic: row.Topic}, rowOf(item)); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

func rowOf(item lake.Item) fscd.Row {
	return fscd.Row{
		{Field: "GPART", Value: item.GPART}, {Field: "VTREF", Value: item.VTREF}, {Field: "POSNR", Value: item.POSNR},
		{Field: "CCODE", Value: item.CCODE}, {Field: "CURR", Value: item.Currency}, {Field: "AMOUNT_TOTAL", Value: item.Money().String()},
	}
}

// briefReceipt has the columns of a lake.Receipt that itemLives needs, which are quicker to read.
type briefReceipt struct {
	lake.Sighting

	Repeat bool `parquet:"repeat"`
	Items  []struct {
		GPART string `parquet:"gpart"`
		VTREF string `parquet:"vtref"`
		POSNR string `parquet:"posnr"`
	} `parquet:"items,list"`
	Changes []lake.Change `parquet:"changes,list"`
}

// itemLife has the time of an item's first receipt, and its changes or nil.
type itemLife struct {
	first   lake.Micros
	changes *itemChanges
}

type itemChanges struct {
	amount                latest[int64]
	companyCode, currency latest[string]
}

// latest is a field's newest value, and when it was written.
type latest[T any] struct {
	value T
	at    lake.Micros
}

func (l *latest[T]) set(value T, at lake.Micros) {
	if at >= l.at {
		l.value, l.at = value, at
	}
}

func (c *itemChanges) applyTo(item *lake.Item) {
	if c == nil {
		return
	}
	if c.amount.at != 0 {
		item.Amount = c.amount.value
	}
	item.CCODE, item.Currency = cmp.Or(c.companyCode.value, item.CCODE), cmp.Or(c.currency.value, item.Currency)
}

type itemLives map[lake.Fingerprint]itemLife

func (lives itemLives) add(row *briefReceipt) {
	if row.Repeat {
		return
	}
	for _, item := range row.Items {
		lives[lake.FingerprintOf(item.GPART, item.VTREF, item.POSNR)] = itemLife{first: row.HappenedAt}
	}
}

// follow notes what a receipt tells of the items that were added. The lake does not have receipts in the order of their times.
func (lives itemLives) follow(row *briefReceipt) error {
	for _, item := range row.Items {
		identity := lake.FingerprintOf(item.GPART, item.VTREF, item.POSNR)
		if life, added := lives[identity]; added && !row.Repeat && row.HappenedAt < life.first {
			life.first = row.HappenedAt
			lives[identity] = life
		}
	}
	// The change of a repeat counts too: it was sent with the newest amount.
	for _, change := range row.Changes {
		identity := lake.FingerprintOf(change.GPART, change.VTREF, change.POSNR)
		if _, added := lives[identity]; added {
			lives.changesOf(identity).amount.set(change.Amount, row.HappenedAt)
		}
	}
	return nil
}

// followPosting notes what receipts do not tell: that FS-CD created an item anew, or took a change of an event that then failed.
func (lives itemLives) followPosting(posting *lake.Posting) error {
	if !posting.Stored {
		return nil
	}
	var row struct {
		AKTYP, GPART, VTREF, POSNR, CCODE, CURR string

		Amount string `json:"AMOUNT_TOTAL"`
	}
	if err := json.Unmarshal([]byte(posting.Fields), &row); err != nil {
		return fmt.Errorf("the fields of entry %s of the ledger: %w", posting.Entry, err)
	}
	identity, at := lake.FingerprintOf(row.GPART, row.VTREF, row.POSNR), posting.HappenedAt
	if life, added := lives[identity]; !added || row.AKTYP != fscd.ActionChange && at <= life.first {
		return nil
	}
	changes := lives.changesOf(identity)
	if row.CCODE != "" {
		changes.companyCode.set(row.CCODE, at)
	}
	if row.CURR != "" {
		changes.currency.set(row.CURR, at)
	}
	if row.Amount != "" {
		amount, err := lake.ParseAmount(row.Amount)
		if err != nil {
			return fmt.Errorf("entry %s of the ledger: amount %w", posting.Entry, err)
		}
		changes.amount.set(amount, at)
	}
	return nil
}

func (lives itemLives) changesOf(identity lake.Fingerprint) *itemChanges {
	life := lives[identity]
	if life.changes == nil {
		life.changes = &itemChanges{}
		lives[identity] = life
	}
	return life.changes
}
