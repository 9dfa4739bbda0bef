package ledger

import (
	"cmp"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// thin drops the entries that no old event can need: those that wrote nothing, and those that a confirmed later write has outdated.
func (t target) thin(entries []*Entry) (kept []*Entry) {
	type write struct {
		*Entry

		state fscd.Row
	}
	var places placeCache
	var confirmed []write
	triedAgain := map[Stamp]bool{}
	for _, entry := range slices.Backward(latestOfEach(entries)) {
		state, fate := t.sentBy(entry, &places)
		var first *Event
		outdates := func(later write) bool {
			if later.RepeatsPosted() && (!entry.RepeatsPosted() || later.PostedAt < entry.PostedAt) || !later.Event.outdates(&entry.Event) || !covers(later.state, state) {
				return false
			}
			// A mended event passes over the unfinished ones of its key, so it takes those of two keys.
			first = cmp.Or(first, &later.Event)
			return later.EverPosted() || later.Event.sameKey(&entry.Event) || !later.Event.sameKey(first)
		}
		counts := !entry.isOvertakenOn(t) && (fate.InFSCD() || fate == Unsure && !triedAgain[entry.Event.First])
		if counts && !slices.ContainsFunc(confirmed, outdates) {
			if kept = append(kept, entry); fate.InFSCD() {
				confirmed = append(confirmed, write{entry, state})
			}
		}
		if entry.Outcome != Stopped {
			triedAgain[entry.Event.First] = true
		}
	}
	slices.Reverse(kept)
	return kept
}
