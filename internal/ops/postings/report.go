package postings

import (
	"context"
	"fmt"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

// Fill books a period in tables, and returns in words what they cannot show.
func Fill(ctx context.Context, reader ledger.Reader, period Period, tables ...*Table) (notes []string, err error) {
	fields := []string{}
	for _, table := range tables {
		table.Period, fields = period, append(fields, table.By.Fields()...)
	}
	losesByErasure := slices.ContainsFunc(fields, func(field string) bool { return !fscd.IsAccounting(field) })
	var doubts doubts
	err = Count(ctx, reader, ledger.Query{From: period.From, To: period.To, Fields: fields}, func(b *Booking) error {
		if doubts.note(b); b.Unsure() {
			return nil
		}
		if !b.Known() {
			doubts.unknown++
			return nil
		}
		if losesByErasure && !b.Attempt.Erased.IsZero() {
			doubts.erased++
		}
		for _, table := range tables {
			if err := table.Book(b); err != nil {
				return err
			}
		}
		return nil
	})
	return doubts.notes(), err
}

// OfKey returns what FS-CD took for a policy or claim, with what its steps have moved.
func OfKey(ctx context.Context, reader ledger.Reader, key string) (sum fscd.Totals, err error) {
	var table Table
	query := ledger.Query{Term: ledger.Term{Field: ledger.Key, Value: key}, Fields: []string{}}
	err = CountWithSteps(ctx, reader, query, func(b *Booking) error {
		if string(b.Attempt.Event.Key) != key {
			return nil
		}
		if b.Unsure() || !b.Known() {
			sum.AddUnknown(1)
			return nil
		}
		return table.Book(b)
	}, func(attempt ledger.Attempt, amount fscd.Amount) {
		if string(attempt.Event.Key) == key {
			sum.AddDifference(amount)
		}
	})
	sum.Merge(table.Sum())
	return sum, err
}

// doubts are the bookings that a reader must be told of.
type doubts struct {
	unsure, found                          fscd.Totals
	unsureRows, foundRows, unknown, erased int
	// unsureKey is an example.
	unsureKey string
}

func (d *doubts) note(b *Booking) {
	switch {
	case b.Unsure():
		d.unsureRows, d.unsureKey = d.unsureRows+1, max(d.unsureKey, string(b.Attempt.Event.Key))
		if b.Row.IsChange() || d.unsure.AddItems(b.Row) != nil {
			d.unsure.AddUnknown(1)
		}
	case b.Found:
		if d.foundRows++; d.found.AddItems(b.Row) != nil {
			d.found.AddUnknown(1)
		}
	}
}

func (d *doubts) notes() (notes []string) {
	add := func(count int, noun, format string, args ...any) {
		if count > 0 {
			notes = append(notes, fmt.Sprintf(format, append([]any{output.Count(count, noun)}, args...)...))
		}
	}
	add(d.unsureRows, "item", "not counted: %s (%s) that FS-CD may have stored and has not confirmed, such as of the key %q", d.unsure.Sides(), d.unsureKey)
	add(d.unknown, "change", "not counted: %s of an amount that the ledger never saw, so that the difference is unknown")
	add(d.foundRows, "item", "counted: %s (%s) that FS-CD had already, either after a lost reply or from before the ledger", d.found.Sides())
	add(d.erased, "item", "counted with empty values, except in accounting fields: %s whose personal data was erased")
	return notes
}
