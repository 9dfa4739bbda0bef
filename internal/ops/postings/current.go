package postings

import (
	"context"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// Current shows each item that was created in a period as its latest change left it, also one after
// the period. The rows have at least the given fields. It returns what the reader must be told.
func Current(ctx context.Context, reader ledger.Reader, period Period, fields []string, visit func(Origin, fscd.Row) error) (notes []string, err error) {
	type state struct {
		place int
		item  fscd.Row
	}
	changed := map[fscd.Identity]state{}
	err = Count(ctx, reader, ledger.Query{From: period.From, Fields: fields}, func(b *Booking) error {
		if identity := b.Row.Identity(); b.Before != nil && !b.Unsure() && b.Place >= changed[identity].place {
			changed[identity] = state{b.Place, b.After}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var doubts doubts
	err = Count(ctx, reader, ledger.Query{From: period.From, To: period.To, Fields: fields}, func(b *Booking) error {
		if doubts.note(b); b.Before != nil || b.Unsure() {
			return nil
		}
		if latest, has := changed[b.Row.Identity()]; has {
			return visit(b.origin(), latest.item)
		}
		return visit(b.origin(), b.After)
	})
	return doubts.notes(), err
}
