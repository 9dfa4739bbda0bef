package postings

import (
	"slices"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// mayBook is false of a row that cannot have made a difference. A repeated change may follow an item that another event has created anew.
func mayBook(w ledger.Write) bool {
	if w.Attempt.RepeatsPosted() {
		return w.Row.IsChange() && w.Result.Fate == ledger.Stored
	}
	return w.Result.Fate != ledger.NotStored
}

// plainlyNew reports whether FS-CD created the item in this attempt, and nothing points to an earlier one.
func plainlyNew(w ledger.Write) bool {
	return w.Result.Fate == ledger.Stored && !w.Result.Earlier && !w.Row.IsChange() && !w.Attempt.PostedBefore && !w.Attempt.NewIdentities && !w.Attempt.Alike
}

func creates(w ledger.Write) bool { return !w.Row.IsChange() && w.Result.Fate.InFSCD() }

// bookingsOf goes through all that was sent under one identity, oldest first.
func bookingsOf(writes []ledger.Write) (bookings []*Booking) {
	writes = slices.DeleteFunc(writes, func(w ledger.Write) bool { return !mayBook(w) })
	// Two keys may send one item at once, and then the later stamp can be the one that FS-CD stored.
	creation := -1
	for i, write := range writes {
		if plainlyNew(write) && (creation < 0 || write.Attempt.Time().Before(writes[creation].Attempt.Time())) {
			creation = i
		}
	}
	if creation < 0 {
		creation = slices.IndexFunc(writes, creates)
	}
	var item fscd.Row
	if creation >= 0 {
		first := writes[creation]
		item = first.Row
		bookings = append(bookings, &Booking{Write: first, After: item, Found: first.Result.Fate == ledger.Duplicate && !first.Result.Earlier && creation == 0})
	}
	var unsure *Booking
	createdAnew := false
	for i, write := range writes {
		after := write.Row
		switch {
		case write.Attempt.RepeatsPosted() && !createdAnew:
			continue
		case write.Row.IsChange():
			after = item.Overlay(write.Row)
		case creation < 0: // It is unsure, or it would be the creation.
		case i <= creation || write.Result.Fate != ledger.Stored || write.Attempt.Repeat:
			continue // Only an item that FS-CD has lost and then created anew can differ from the first.
		}
		booking := &Booking{Write: write, Before: item, After: after}
		if write.Row.IsChange() && item == nil {
			booking.Before = fscd.Row{}
		}
		if booking.Unsure() {
			if !same(item, after) {
				unsure = booking
			}
			continue
		}
		if unsure != nil && unsure.Attempt.Event.First == write.Attempt.Event.First {
			unsure = nil
		}
		if !same(item, after) {
			bookings, item, createdAnew = append(bookings, booking), after, createdAnew || !write.Row.IsChange()
		}
	}
	if unsure != nil {
		bookings = append(bookings, unsure)
	}
	return bookings
}

// same compares two states of an item.
func same(a, b fscd.Row) bool {
	return a != nil && !slices.ContainsFunc(slices.Concat(a, b), func(cell fscd.Cell) bool {
		return cell.Field != "AKTYP" && a.Get(cell.Field) != b.Get(cell.Field)
	})
}
