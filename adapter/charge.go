package adapter

import (
	"context"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/limits"
)

// isFresh reports whether the event was mapped and is no repost. Only such an event counts towards limits, or can be set aside.
func (e *event) isFresh() bool {
	return !e.Report.Ignored && !e.repeat && !e.Reread && e.err == nil
}

func (e *event) forLimits() *limits.Event {
	return &limits.Event{
		ID:   journal.ID{Topic: e.Topic, Partition: e.Partition, Position: journal.Position(e.Position())},
		Time: e.Time, Key: string(e.KeyText()), Route: e.routed.Route, Requested: e.Requested, Posting: e.posting,
	}
}

// historiesOf returns, for each event, what the ledger has under the identity of each of its items. The index must be up to date.
func historiesOf(ctx context.Context, from *ledger.Ledger, events []*event) ([][]ledger.ItemHistory, error) {
	var items []ledger.ItemRef
	for _, e := range events {
		for _, item := range e.posting.Items {
			// Nearly every creation is new. One that was recorded long ago, by another event, then counts again.
			items = append(items, ledger.ItemRef{Identity: item.Identity(), Recent: !item.IsChange()})
		}
	}
	all, err := from.ItemHistories(ctx, items)
	if err != nil {
		return nil, err
	}
	histories := make([][]ledger.ItemHistory, len(events))
	for i, e := range events {
		histories[i], all = all[:len(e.posting.Items)], all[len(e.posting.Items):]
	}
	return histories, nil
}

// chargesOf returns what a posting adds to the limits. Whatever was recorded before is not counted again: under an
// item's identity by any event, or in the event's last attempt, which may be nil, and may have been refused or stopped.
func chargesOf(posting fscd.Posting, histories []ledger.ItemHistory, last *ledger.Entry) []limits.Charge {
	if last == nil {
		return chargesBeyond(posting, histories, fscd.Posting{})
	}
	charges := chargesBeyond(posting, histories, last.Posting())
	for i, whole := range chargesBeyond(posting, histories, last.MayHaveMoved()) {
		if whole != charges[i] {
			charges[i].Refused = &limits.Refused{Charge: whole, At: last.At}
		}
	}
	return charges
}

// chargesBeyond returns a charge for each item and step with an amount.
func chargesBeyond(posting fscd.Posting, histories []ledger.ItemHistory, counted fscd.Posting) (charges []limits.Charge) {
	tried, triedSteps := map[fscd.Identity]fscd.Row{}, counted.Steps
	for _, item := range counted.Items {
		tried[item.Identity()] = item
	}
	for i, item := range posting.Items {
		amount, err := item.Amount()
		if err != nil {
			continue // a change that leaves the amount as it is
		}
		history, own := histories[i], []fscd.Row{tried[item.Identity()]}
		if !item.IsChange() {
			earlier, known := firstAmount(own, history.Holders)
			charges = append(charges, limits.Charge{Amount: beyond(amount, earlier), Item: !known})
			continue
		}
		// A change to an item that the ledger does not have counts in full.
		stored, _ := firstAmount(history.Changes, history.Holders)
		change := difference(amount, stored)
		if earlier, known := firstAmount(own); known {
			change = beyond(change, difference(earlier, stored))
		}
		charges = append(charges, limits.Charge{Amount: change})
	}
	for _, step := range posting.Steps {
		amount, moves := step.Money()
		if !moves {
			continue
		}
		charge := limits.Charge{Amount: amount, Item: true}
		if i := slices.IndexFunc(triedSteps, func(s fscd.Step) bool { return s.Name == step.Name && s.Subject == step.Subject }); i >= 0 {
			earlier, known := triedSteps[i].Money()
			charge, triedSteps = limits.Charge{Amount: beyond(amount, earlier), Item: !known}, slices.Delete(triedSteps, i, i+1)
		}
		charges = append(charges, charge)
	}
	return charges
}

// firstAmount returns that of the first row that has one.
func firstAmount(lists ...[]fscd.Row) (fscd.Amount, bool) {
	for _, rows := range lists {
		for _, row := range rows {
			if row.Get("AMOUNT_TOTAL") != "" {
				amount, err := row.Amount()
				return amount, err == nil
			}
		}
	}
	return fscd.Amount{}, false
}

func difference(amount, earlier fscd.Amount) fscd.Amount {
	if amount.Currency == earlier.Currency {
		amount.Minor -= earlier.Minor
	}
	return amount
}

// beyond returns the part of an amount that was not counted with an earlier one, which it replaces.
func beyond(amount, earlier fscd.Amount) fscd.Amount {
	if amount.Minor < 0 {
		earlier.Minor = min(max(earlier.Minor, amount.Minor), 0)
	} else {
		earlier.Minor = max(min(earlier.Minor, amount.Minor), 0)
	}
	return difference(amount, earlier)
}
