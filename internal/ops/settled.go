package ops

import (
	"context"
	"errors"

	"github.com/fscd-adapter/fscd-adapter/adapter/wire"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// Settled is what is still known of an event that is not parked.
type Settled struct {
	ID journal.ID
	// Key is empty if the event had none, or neither the history nor the source topic has it.
	Key string
	// By is the replay or discard that ended it, if one did.
	By *Action
	// History is what operators did to it, newest first.
	History []Action
}

// Settled describes an event that Show does not find. If no event has the id, it returns a Refusal.
func (g *Group) Settled(ctx context.Context, id journal.ID) (settled Settled, err error) {
	err = g.with(ctx, needJournals|needHistory, func() error {
		past, err := g.actions(ctx, HistoryFilter{Event: &id, Since: g.replaced(id)}, Page{})
		if err != nil {
			return err
		}
		settled = Settled{ID: id, History: past.Actions}
		for i, action := range past.Actions {
			if settled.Key = action.Key; action.Outcome.Finished() || action.Verb == journal.Discard && action.Outcome == journal.Applied {
				settled.By = &past.Actions[i]
				break
			}
		}
		if len(past.Actions) > 0 {
			return nil
		}
		if g.viewOf(id) != nil && !id.Position.Imported() {
			err := recordsAt(ctx, g.client, id.Topic, id.Partition, []int64{id.Position.Offset()}, func(record *kafka.Record) error {
				settled.Key = string(wire.KeyText(record.Key))
				return nil
			})
			if !errors.Is(err, errGone) {
				return err
			}
		}
		message, _ := g.fate(id)
		return &Refusal{Message: message, NotFound: true}
	})
	return settled, err
}
