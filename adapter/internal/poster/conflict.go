package poster

import (
	"fmt"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// descriptive are the only fields of an item that do not decide where its money goes.
var descriptive = []string{"AKTYP", "SGTXT", "OPTXT", "CRUSER"}

// conflictWithLedger returns a conflict if the ledger shows that a different item was, or may have been, stored
// under the same identity.
func conflictWithLedger(item fscd.Row, history ledger.ItemHistory) error {
	for _, holder := range history.Holders {
		for _, cell := range slices.Concat(item, holder) {
			field := cell.Field
			if !slices.Contains(descriptive, field) && item.Get(field) != holder.Get(field) {
				return conflict(item, field, holder.Get(field), "the ledger shows that ")
			}
		}
	}
	return nil
}

// conflictWithLookUp returns a conflict unless FS-CD's item is the one that was to be sent, or what recorded changes made of it.
// A field that the look-up leaves out is left to the ledger.
func conflictWithLookUp(item, held fscd.Row, history ledger.ItemHistory) error {
	var vouched fscd.Row
	for _, cell := range held {
		field := cell.Field
		if slices.Contains(descriptive, field) || !item.Has(field) && field != "GSFNR" {
			continue // SAP may have filled it in
		}
		value := fscd.ItemFields().Normal(held, field)
		changedTo := func(change fscd.Row) bool { return change.Has(field) && change.Get(field) == value }
		switch changed := slices.ContainsFunc(history.Changes, changedTo); {
		case changed && len(history.Holders) > 0:
			// The look-up no longer shows what was created, so that is left to the ledger.
		case value == item.Get(field):
			vouched = append(vouched, fscd.Cell{Field: field})
		case changed:
			return conflict(item, field, held.Get(field), "the ledger lacks its creation, and since a change ")
		default:
			return conflict(item, field, held.Get(field), "")
		}
	}
	// Of several items that may have been sent, the look-up has ruled out those that differ from what it shows.
	history.Holders = slices.DeleteFunc(slices.Clone(history.Holders), func(holder fscd.Row) bool {
		return slices.ContainsFunc(vouched, func(cell fscd.Cell) bool { return holder.Get(cell.Field) != item.Get(cell.Field) })
	})
	return conflictWithLedger(item, history)
}

func conflict(item fscd.Row, field, held, source string) error {
	return &failure.Error{
		Kind: failure.Permanent, Reason: failure.Conflict, Code: field, System: fscd.System,
		Err: fmt.Errorf("FS-CD already holds an item with %s, but %sits %s is %.160q and this event's is %.160q",
			item.Identity(), source, field, held, item.Get(field)),
	}
}
