package integrity

import (
	"cmp"
	"context"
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

// LakeItems are those of the lake, which outlasts the ledger. An item belongs to the time at which FS-CD first confirmed it.
//
// Any file may tell of that, or of a change. So that memory grows only with the period, it notes which
// items the period has, then follows those through the whole lake, and then reads the period again for their rows.
func LakeItems(ctx context.Context, l *lake.Lake, period postings.Period) Items {
	return func(visit func(postings.Origin, fscd.Row) error) error {
		from, to := lake.At(period.From), lake.At(period.To)
		span := lake.Span{After: from.Add(-clockSlack), Through: lake.Now().Add(clockSlack), HappenedBefore: to}
		lives := map[lake.Fingerprint]itemLife{}
		err := readWrites(ctx, l, span, func(w *itemWrite) error {
			if life, known := lives[w.identity()]; w.creates && from <= w.at && w.at < to && (!known || w.at < life.first) {
				lives[w.identity()] = itemLife{first: w.at}
			}
			return nil
		})
		if err != nil || len(lives) == 0 {
			return err
		}
		err = readWrites(ctx, l, lake.Span{Through: span.Through}, func(w *itemWrite) error {
			identity := w.identity()
			switch life, known := lives[identity]; {
			case !known:
			case w.creates && w.at < life.first:
				delete(lives, identity) // It belongs to an earlier period.
			case w.stored && (!w.creates || w.at > life.first):
				life.changes = cmp.Or(life.changes, new(itemChanges))
				life.changes.add(w)
				lives[identity] = life
			}
			return nil
		})
		if err != nil {
			return err
		}
		return readWrites(ctx, l, span, func(w *itemWrite) error {
			life, uncounted := lives[w.identity()]
			if !uncounted || !w.creates || w.at != life.first {
				return nil
			}
			delete(lives, w.identity()) // It is in a receipt and a posting, and a witness that was killed stores those again.
			life.changes.applyTo(&w.Item)
			return visit(postings.Origin{At: w.at.Time(), Topic: w.topic}, rowOf(w.Item))
		})
	}
}

func rowOf(item lake.Item) fscd.Row {
	return fscd.Row{
		{Field: "GPART", Value: item.GPART}, {Field: "VTREF", Value: item.VTREF}, {Field: "POSNR", Value: item.POSNR},
		{Field: "CCODE", Value: item.CCODE}, {Field: "CURR", Value: item.Currency}, {Field: "AMOUNT_TOTAL", Value: item.Money().String()},
	}
}

// itemLife has the time at which FS-CD first confirmed an item, and its changes or nil.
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

func (c *itemChanges) add(w *itemWrite) {
	if w.CCODE != "" {
		c.companyCode.set(w.CCODE, w.at)
	}
	if w.Currency != "" {
		c.currency.set(w.Currency, w.at)
	}
	if w.hasAmount {
		c.amount.set(w.Amount, w.at)
	}
}
