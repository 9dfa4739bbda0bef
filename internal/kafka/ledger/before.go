package ledger

import (
	"context"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// enoughWrites keeps a change from reading all of a long history. The newest recorded state alone could lack a concurrent change.
const enoughWrites = 8

// NeedsBefore reports whether the attempt has a row whose effect may depend on older entries, and is not yet recorded.
func (e *Entry) NeedsBefore() bool {
	for i := range e.Items {
		if e.needsBefore(i) {
			return true
		}
	}
	return false
}

func (e *Entry) needsBefore(i int) bool {
	write := Attempt{Entry: e}.Write(i)
	switch {
	case write.Result.Before != nil || e.RepeatsPosted() && !write.Row.IsChange():
		return false
	case e.Results[i].Fate == NotStored:
		return write.mayHavePast() || write.Result.Reused
	default:
		// Only the answer shows that another key, or an event beyond the index in memory, has sent the item.
		return e.Results[i].Fate == Duplicate && !write.mayHavePast()
	}
}

// NoteBefore gives the rows that need it their Result.Before. Call it after a Sync.
func (l *Ledger) NoteBefore(ctx context.Context, attempts []*Entry) error {
	type row struct {
		attempt *Entry
		place   int
	}
	var searches []*search
	var rows []row
	for _, attempt := range attempts {
		for i, item := range attempt.Items {
			if attempt.needsBefore(i) {
				searches, rows = append(searches, &search{hash: itemHash(item.Identity()), limit: 4}), append(rows, row{attempt, i})
			}
		}
	}
	var places placeCache
	return l.searchUntil(ctx, searches, func(i int) bool { return rows[i].attempt.noteBefore(rows[i].place, searches[i].found, &places) })
}

// NoteBeforeFrom is NoteBefore for one who has the entries, in the order of their stamps.
func (e *Entry) NoteBeforeFrom(entries []*Entry) {
	var places placeCache
	for i := range e.Items {
		if e.needsBefore(i) {
			e.noteBefore(i, entries, &places)
		}
	}
}

// noteBefore records the item at index i as the entries have left it, and reports whether older ones are not needed.
func (e *Entry) noteBefore(i int, entries []*Entry, places *placeCache) (enough bool) {
	var writes []Write
	identity := e.Items[i].Identity()
	for _, entry := range entries {
		if at, has := places.of(entry, identity); has && entry.Stamp < e.Stamp {
			writes = append(writes, Attempt{Entry: entry}.Write(at))
		}
	}
	c, result := follow(writes), &e.Results[i]
	result.Before, result.Follows = nil, 0
	if c.item != nil {
		result.Follows = c.last
		result.Before = slices.DeleteFunc(slices.Clone(c.item), func(cell fscd.Cell) bool { return c.created && cell.Field == "AKTYP" })
	}
	if own := (Attempt{Entry: e}).Write(i); len(writes) == 0 {
		return result.Fate == NotStored && !own.mayHavePast() // It only shares a hash with another item.
	}
	return c.creation >= 0 && writes[c.creation].IsPlainlyNew() || c.created && len(writes) >= enoughWrites
}
