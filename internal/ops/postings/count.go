// Package postings tells from the ledger what FS-CD took: each item once, however often it was sent, and each change by its difference.
package postings

import (
	"context"
	"fmt"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// Booking is a row that made a difference in FS-CD or, if its Result is ledger.Unsure, may have.
// It belongs to the time at which FS-CD first confirmed it, so a period's bookings do not change once it is over.
type Booking ledger.Effect

// Unsure reports whether the row was sent and FS-CD has never said what became of it.
func (b *Booking) Unsure() bool { return b.Result.Fate == ledger.Unsure }

// lookUpAtOnce bounds the items whose history is in memory.
const lookUpAtOnce = 20_000

// Count calls visit for each booking of the attempts that the query selects: one call at a time, in no order.
// The next call may overwrite the Booking, but not what it refers to.
func Count(ctx context.Context, reader ledger.Reader, query ledger.Query, visit func(*Booking) error) error {
	return count(ctx, reader, query, visit, func(ledger.Attempt) {})
}

// count also shows each attempt that may have made a difference.
func count(ctx context.Context, reader ledger.Reader, query ledger.Query, visit func(*Booking) error, show func(ledger.Attempt)) (err error) {
	var records int64
	if query.Term == (ledger.Term{}) {
		if records, err = reader.Records(ctx, query.From, query.To); err != nil {
			return err
		}
	}
	c := &counter{reader: reader, fields: query.Fields, visit: visit, seen: newSeen(records), doubtful: map[fscd.Identity][]sighting{}}
	err = reader.Attempts(ctx, query, func(attempt ledger.Attempt) error {
		if !attempt.RepeatsPosted() {
			show(attempt)
		}
		return c.take(ctx, attempt)
	})
	if err != nil {
		return err
	}
	return c.lookUp(ctx)
}

// counter books at once the items that are plainly new, which are nearly all. For the others it asks for their history.
// It needs the attempts in the order of time, so that of two that create an item it books the first.
type counter struct {
	reader   ledger.Reader
	fields   []string
	visit    func(*Booking) error
	seen     seen
	doubtful map[fscd.Identity][]sighting
	// plain is the booking of each item that is plainly new.
	plain Booking
}

// sighting is a record in which the query met an item.
type sighting struct {
	attempt string
	offset  int64
	erased  bool
}

// is tells a record from its double, since Kafka may have stored an entry twice.
func (s sighting) is(attempt ledger.Attempt) bool {
	return s.attempt == attempt.ID && (s.erased || s.offset == attempt.Offset)
}

func (c *counter) take(ctx context.Context, attempt ledger.Attempt) error {
	for i, row := range attempt.Items {
		write, erased := attempt.Write(i), !attempt.Erased.IsZero()
		if !write.MayHaveEffect() {
			continue
		}
		// After a restore of SAP, a new event of any key can create an item again. Erased entries are out of order.
		if identity := row.Identity(); c.seen.add(identity) || erased || write.Result.Before != nil || !write.IsPlainlyNew() {
			c.doubtful[identity] = append(c.doubtful[identity], sighting{attempt.ID, attempt.Offset, erased})
			continue
		}
		c.plain = Booking{Write: write, After: row}
		if err := c.visit(&c.plain); err != nil {
			return err
		}
	}
	if len(c.doubtful) < lookUpAtOnce {
		return nil
	}
	return c.lookUp(ctx)
}

func (c *counter) lookUp(ctx context.Context) error {
	if len(c.doubtful) == 0 {
		return nil
	}
	items := make([]fscd.Identity, 0, len(c.doubtful))
	for item := range c.doubtful {
		items = append(items, item)
	}
	writes, err := c.reader.WritesOf(ctx, items, c.fields)
	if err != nil {
		return err
	}
	for item, sightings := range c.doubtful {
		for _, s := range sightings {
			if !slices.ContainsFunc(writes[item], func(w ledger.Write) bool { return w.Attempt.ID == s.attempt }) {
				return fmt.Errorf("the ledger's entry %s has just expired, or %s lacks it, so its money cannot be counted. "+
					"If that happens again, delete that topic: the next start rebuilds it", s.attempt, ledger.CheckpointTopic(c.reader.Group))
			}
		}
		for _, effect := range ledger.Effects(writes[item]) {
			if slices.ContainsFunc(sightings, func(s sighting) bool { return s.is(effect.Attempt) }) {
				if err := c.visit((*Booking)(effect)); err != nil {
					return err
				}
			}
		}
	}
	clear(c.doubtful)
	return nil
}
