package adapter

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/limits"
)

// Survey reads and maps the backlog of the survey's topic, and adds each event to it. It sends and stores nothing.
func (a *Adapter) Survey(ctx context.Context, survey *limits.Survey) error {
	if !slices.Contains(a.mapping().Topics(), survey.Topic) {
		return fmt.Errorf("the mapping posts nothing from %s", survey.Topic)
	}
	client, err := kafka.Connect(a.config.Kafka, nil)
	if err != nil {
		return err
	}
	defer client.Close()
	state := groupstate.New(client, a.config.Kafka.Group)
	if err := state.Refresh(ctx); err != nil {
		return err
	}
	s := &surveyor{adapter: a, rules: a.rules(), survey: survey, seen: map[ledger.Digest]bool{}, created: map[uint64]fscd.Amount{}, changed: map[uint64]fscd.Amount{}}
	if a.ledger != nil {
		s.ledger = a.ledger.Ledger
	} else {
		s.ledger = ledger.New(a.config.Kafka, a.config.Ledger)
		defer s.ledger.Close()
	}
	if err := s.ledger.Sync(ctx); err != nil {
		return err
	}
	readers, reading := errgroup.WithContext(ctx)
	readers.SetLimit(defaultReads + 1)
	readers.Go(func() (err error) {
		counted := make(chan struct{})
		close(counted)
		survey.Ends, err = stream.Backlog(reading, client, a.config.Kafka, state, survey.Topic, func(next *stream.Event) error {
			// Events are read side by side and counted in order, since a change counts by its difference to those before it.
			turn, done := counted, make(chan struct{})
			counted = done
			readers.Go(func() error {
				defer close(done)
				e, histories, err := s.read(reading, next)
				if <-turn; err == nil {
					s.count(e, histories)
				}
				return err
			})
			return reading.Err()
		})
		return err
	})
	return readers.Wait()
}

// surveyor takes events the way of a job, up to where the limits would be asked.
type surveyor struct {
	adapter *Adapter
	rules   *rules
	ledger  *ledger.Ledger

	// What follows belongs to count.
	survey *limits.Survey
	// seen has the events with an id, whose copies post nothing.
	seen map[ledger.Digest]bool
	// created and changed have, by a hash of the item, the amounts that the backlog gives it.
	created, changed map[uint64]fscd.Amount
}

// read maps an event, and returns what the ledger has of its items.
func (s *surveyor) read(ctx context.Context, next *stream.Event) (*event, []ledger.ItemHistory, error) {
	e := new(routeEvent(s.rules, next, s.adapter.decode(ctx, s.rules, next)))
	if s.ledger.MayKnow(&e.origin) {
		pasts, err := s.ledger.Pasts(ctx, []*ledger.Event{&e.origin}, func(*ledger.Entry) error { return nil })
		if err != nil {
			return nil, nil, err
		}
		e.takePast(pasts[0])
	}
	if !e.isFresh() {
		return e, nil, nil
	}
	if err := s.adapter.mapPatiently(ctx, s.rules, next, func(posting fscd.Posting, err error) { e.posting, e.err = posting, err }); err != nil {
		return nil, nil, err
	}
	histories, err := historiesOf(ctx, s.ledger, []*event{e})
	if err != nil {
		return nil, nil, err
	}
	return e, histories[0], nil
}

func (s *surveyor) count(e *event, histories []ledger.ItemHistory) {
	switch {
	case e.err != nil:
		s.survey.AddUnmapped()
	case !e.isFresh() || s.seen[e.origin.Digest]:
		s.survey.AddNothing()
	default:
		if e.origin.ID != "" {
			s.seen[e.origin.Digest] = true
		}
		for i, item := range e.posting.Items {
			s.follow(item, &histories[i])
		}
		s.survey.Add(e.forLimits(), chargesOf(e.posting, histories, nil), chargesOf(e.posting, histories, e.past.Last))
	}
}

var itemSeed = maphash.MakeSeed()

// follow adds to an item's history what the backlog has done with it so far.
func (s *surveyor) follow(item fscd.Row, history *ledger.ItemHistory) {
	hash := maphash.Comparable(itemSeed, item.Identity())
	latest := func(amounts map[uint64]fscd.Amount, recorded []fscd.Row) []fscd.Row {
		if amount, known := amounts[hash]; known {
			return []fscd.Row{{{Field: "AMOUNT_TOTAL", Value: amount.String()}, {Field: "CURR", Value: string(amount.Currency)}}}
		}
		return recorded
	}
	history.Holders, history.Changes = latest(s.created, history.Holders), latest(s.changed, history.Changes)
	switch amount, has := firstAmount([]fscd.Row{item}); {
	case has && item.IsChange():
		s.changed[hash] = amount
	case has && len(history.Holders) == 0: // otherwise it is a duplicate
		s.created[hash] = amount
	}
}
