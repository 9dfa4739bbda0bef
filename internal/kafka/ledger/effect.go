package ledger

import (
	"slices"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// Effect is a write that made a difference in FS-CD or, if its Result is Unsure, may have.
type Effect struct {
	Write

	// Before and After are the item. Before is nil for a new one. Of an item that
	// was created without the ledger, they have only what its changes have set.
	Before, After fscd.Row
	// Found says that FS-CD had the item already, and the ledger has no earlier attempt that explains it.
	Found bool
	// Place orders the effects on one item.
	Place int
}

// MayHaveEffect is false of a row that cannot have made a difference. A repeated change may alter an item that was created anew, or that two keys changed at once.
func (w *Write) MayHaveEffect() bool {
	if w.Attempt.RepeatsPosted() {
		return w.Row.IsChange() && w.Result.Fate == Stored
	}
	return w.Result.Fate != NotStored
}

// IsPlainlyNew reports whether FS-CD created the item in this attempt, and nothing points to an earlier one.
func (w *Write) IsPlainlyNew() bool { return w.Result.Fate == Stored && !w.mayHavePast() }

func (w *Write) mayHavePast() bool {
	return w.Result.Earlier || w.Row.IsChange() || w.Attempt.PostedBefore || w.Attempt.NewIdentities || w.Attempt.Alike
}

// followsCreation reports whether the ledger had the item's creation when the write was recorded.
func (w *Write) followsCreation() bool { return w.Result.Before != nil && !w.Result.Before.IsChange() }

// Effects goes through all that was sent under one identity, oldest first. A write has the same effect when older ones have expired.
func Effects(writes []Write) []*Effect { return follow(writes).effects }

// course is what some writes have made of an item.
type course struct {
	effects []*Effect
	item    fscd.Row
	// last is the stamp of the last attempt that went into item.
	last Stamp
	// creation is the place of the write that created the item, or -1. created also holds if that has expired.
	creation int
	created  bool
}

func follow(writes []Write) course {
	writes = inOrderOfAnswers(writes)
	c := course{creation: creationIn(writes)}
	if c.created = c.creation >= 0; c.created {
		first := writes[c.creation]
		explained := first.Result.Earlier || first.Result.Before != nil || slices.ContainsFunc(writes[:c.creation], func(w Write) bool { return w.MayHaveEffect() })
		c.item, c.effects = first.Row, []*Effect{{Write: first, After: first.Row, Found: first.Result.Fate == Duplicate && !explained}}
	}
	var unsure *Effect
	for i, write := range writes {
		if c.recall(&write); i == c.creation {
			c.last = write.Attempt.Stamp
		}
		if unsure != nil && write.Result.Fate == Duplicate && unsure.Attempt.Event.First == write.Attempt.Event.First {
			unsure = nil
		}
		after, applies := c.after(&write, i)
		if !applies {
			continue
		}
		effect := &Effect{Write: write, Before: c.item, After: after, Place: i}
		if write.Row.IsChange() && c.item == nil {
			effect.Before = fscd.Row{}
		}
		if write.Result.Fate == Unsure {
			if !same(c.item, after) {
				unsure = effect
			}
			continue
		}
		if unsure != nil && unsure.Attempt.Event.First == write.Attempt.Event.First {
			unsure = nil
		}
		if c.last = max(c.last, write.Attempt.Stamp); !same(c.item, after) {
			c.effects, c.item = append(c.effects, effect), after
		}
	}
	if unsure != nil {
		c.effects = append(c.effects, unsure)
	}
	return c
}

// inOrderOfAnswers puts a change behind those that were recorded while it was under way, and answered before it.
func inOrderOfAnswers(writes []Write) []Write {
	writes = slices.Clone(writes)
	stored := func(w *Write) bool { return w.Row.IsChange() && w.Result.Fate == Stored && w.Result.Before != nil }
	passed := func(slow, fast *Write) bool {
		return stored(slow) && stored(fast) && fast.Result.Follows < slow.Attempt.Stamp && fast.Attempt.Time().Before(slow.Attempt.Time())
	}
	for i := range writes {
		for ; i > 0 && passed(&writes[i-1], &writes[i]); i-- {
			writes[i-1], writes[i] = writes[i], writes[i-1]
		}
	}
	return writes
}

// creationIn returns the place of the write that created the item, or -1.
func creationIn(writes []Write) int {
	if i := slices.IndexFunc(writes, func(w Write) bool { return w.followsCreation() }); i >= 0 {
		writes = writes[:i]
	}
	// Two keys may send one item at once, and then the later stamp can be the one that FS-CD stored.
	creation := -1
	for i, write := range writes {
		if write.IsPlainlyNew() && (creation < 0 || write.Attempt.Time().Before(writes[creation].Attempt.Time())) {
			creation = i
		}
	}
	if creation >= 0 {
		return creation
	}
	return slices.IndexFunc(writes, func(w Write) bool { return w.MayHaveEffect() && !w.Row.IsChange() && w.Result.Fate.InFSCD() })
}

// recall takes from a write's recorded state what the writes before it no longer tell. While they do, they
// are the better source: of two keys that change an item at once, neither records the other's change.
func (c *course) recall(w *Write) {
	recorded := w.Result.Before
	if recorded == nil {
		return
	}
	c.created = c.created || w.followsCreation()
	if !w.followsCreation() {
		recorded = c.item.Overlay(recorded)
	}
	switch {
	case c.last < w.Result.Follows:
		c.item, c.last = recorded, w.Result.Follows
	case c.last == w.Result.Follows:
		c.item = recorded.Overlay(c.item.Accounting()) // An erasure may have taken the other fields.
	}
}

// after returns the item as the write at place i leaves it, unless it leaves it alone.
func (c *course) after(w *Write, i int) (item fscd.Row, applies bool) {
	switch {
	case !w.MayHaveEffect() || w.Attempt.RepeatsPosted() && w.Result.Before == nil:
		return nil, false
	case w.Row.IsChange():
		return c.item.Overlay(w.Row), true
	default:
		// Without a creation the write is unsure. With one, only an item that FS-CD has lost and then created anew can differ.
		return w.Row, !c.created || i > c.creation && w.Result.Fate == Stored
	}
}

// same compares two states of an item.
func same(a, b fscd.Row) bool {
	return a != nil && !slices.ContainsFunc(slices.Concat(a, b), func(cell fscd.Cell) bool {
		return cell.Field != "AKTYP" && a.Get(cell.Field) != b.Get(cell.Field)
	})
}
