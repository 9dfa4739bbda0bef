package ledger

import (
	"cmp"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// newerWrites returns what newer events have written to the object or item, in the order in which it was sent.
func (w *oldWrite) newerWrites(places *placeCache) (rows []fscd.Row, unsure bool) {
	for _, entry := range w.newerEntries() {
		// An unanswered change is money that FS-CD may yet refuse.
		if row, fate := w.sentBy(entry.Entry, places); fate.InFSCD() || fate == Unsure && !w.isItem() && entry.withUnsure {
			rows, unsure = append(rows, row), unsure || fate == Unsure
		}
	}
	return rows, unsure
}

type newerEntry struct {
	*Entry

	// withUnsure counts its writes although FS-CD may not have got them.
	withUnsure bool
}

// newerEntries returns those whose state the write must keep. A later one overrides an earlier.
func (w *oldWrite) newerEntries() []newerEntry {
	var repeats, others []newerEntry
	// What follows a newer event in its key is newer too, whatever its timestamp.
	own, firstNewer := &w.update.Entry.Event, map[hash]*Event{}
	for n, entry := range w.found {
		lane := laneHash(&entry.Event)
		if first := firstNewer[lane]; w.isNewer(entry) {
			firstNewer[lane] = cmp.Or(first, &entry.Event)
		} else if first == nil || !entry.Event.sameKey(first) || !entry.Event.newerThan(first) || own.sameKey(first) && !own.IsOutOfTurn() {
			continue
		}
		switch {
		case entry.isOvertakenOn(w.target):
		case !entry.RepeatsPosted():
			triedAgain := func(later *Entry) bool { return later.Event.First == entry.Event.First && later.Outcome != Stopped }
			others = append(others, newerEntry{entry, w.update.WithUnsure && entry.Outcome != Posted && !slices.ContainsFunc(w.found[n+1:], triedAgain)})
		case entry.BesideReplay,
			slices.ContainsFunc(others, func(other newerEntry) bool { return other.Event.First == entry.Event.First && other.isFailedReplay() }):
			others = append(others, newerEntry{Entry: entry}) // It has taken back what a replay of its event wrote.
		case w.withRepeats:
			repeats = append(repeats, newerEntry{Entry: entry})
		}
	}
	slices.SortStableFunc(repeats, func(a, b newerEntry) int { return cmp.Compare(a.PostedAt, b.PostedAt) })
	return append(repeats, others...)
}

// isNewer reports whether an entry is one that the write must not undo.
func (w *oldWrite) isNewer(entry *Entry) bool {
	own := w.update.Entry
	switch {
	case entry.Event.First == own.Event.First:
		return false
	case own.PostedAt != 0:
		// Its own posting has overridden all before. So all repeats end in the same state, the one that was sent last.
		return cmp.Or(entry.PostedAt, entry.Stamp) > own.PostedAt
	case own.Mended && !entry.EverPosted() && entry.Event.sameKey(&own.Event):
		return false
	default:
		return entry.Event.newerThan(&own.Event)
	}
}

// covered reports whether the newer writes found so far set every field of the target's own rows.
func (w *oldWrite) covered(places *placeCache) bool {
	if w.subject != "" {
		return w.newestSteps().whole
	}
	newer, _ := w.newerWrites(places)
	own, _ := w.sentBy(w.update.Entry, places)
	return covers(fscd.Row{}.Overlay(newer...), own)
}
