package ledger

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// target is what a write overwrites: an insurance object, the subject of steps, or an item that is changed. One field is set.
type target struct {
	object, subject string
	item            fscd.Identity
}

func (t target) String() string {
	if t.isItem() {
		return "the item with " + t.item.String()
	}
	return fmt.Sprintf("%q", t.object+t.subject)
}

func (t target) isItem() bool { return t.item != fscd.Identity{} }

func (t target) hash() hash {
	switch {
	case t.isItem():
		return itemHash(t.item)
	case t.object != "":
		return objectHash(t.object)
	default:
		return subjectHash(subjectID(t.subject))
	}
}

// sentBy returns the fields that an attempt has written to the target, and their fate.
// A subject has one field for all its calls, and one that names the part which they set.
func (t target) sentBy(entry *Entry, places *placeCache) (state fscd.Row, fate Fate) {
	switch {
	case t.isItem():
		if i, has := places.of(entry, t.item); has && entry.Items[i].IsChange() {
			return entry.written(entry.Items[i]), entry.Fate(i)
		}
	case t.object != "":
		for _, object := range entry.Objects {
			if object.Get("INSOBJECT") == t.object {
				state, fate = state.Overlay(entry.written(object)), entry.ObjectsFate()
			}
		}
	default:
		sent := entry.stepsOn(t.subject, true)
		if len(sent.steps) == 0 {
			return nil, NotStored
		}
		if confirmed := entry.stepsOn(t.subject, false); len(confirmed.steps) > 0 {
			state, fate = fscd.Row{{Field: confirmed.part()}}, Stored
		} else {
			state, fate = fscd.Row{{Field: sent.part()}}, Unsure
		}
		state = append(state, fscd.Cell{Value: callsOf(sent.steps)})
	}
	return state, fate
}

// callsOf is the same for steps that make the same calls.
func callsOf(steps []Step) string {
	var calls strings.Builder
	for _, step := range steps {
		fmt.Fprintf(&calls, "%q %q", step.Function, step.Parameters)
	}
	return calls.String()
}

// covers reports whether a state sets every field of another.
func covers(state, other fscd.Row) bool {
	return !slices.ContainsFunc(other, func(cell fscd.Cell) bool {
		return !slices.ContainsFunc(state, func(own fscd.Cell) bool { return own.Field == cell.Field })
	})
}

// contradicts reports whether two states give a field different values.
func contradicts(state, other fscd.Row) bool {
	return !slices.Equal(state.Overlay(other)[:len(state)], state)
}
