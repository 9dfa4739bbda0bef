package ledger

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

// No lane keeps an old event apart from other keys. A newer event of one may reach FS-CD after the old one was brought up
// to date, and before its call. New events do not pay for that with a look at the ledger: the old one looks again after its answer.

// NoteOvertaken sets Entry.Overtaken. Call it after a Sync that began when the attempts had their outcomes.
// A write that FS-CD executed before an attempt's was recorded before that, so none is missed.
func (l *Ledger) NoteOvertaken(ctx context.Context, updates []*Update) error {
	type stretch struct {
		target
		from Position
	}
	var places placeCache
	var searches []*search
	byStretch, byWrite := map[stretch]*search{}, map[*oldWrite]*search{}
	in := l.index.view()
	for _, update := range updates {
		for _, w := range update.writes {
			of, s := stretch{w.target, update.end}, &search{hash: w.hash(), from: update.end, limit: math.MaxInt}
			// Nearly always the attempt's own entry is the only one since, and nothing need be read.
			if _, fate := w.sentBy(update.Entry, &places); fate == NotStored || len(w.found) == 0 && l.index.count(&in, s, 2) == 1 {
				continue
			}
			if byStretch[of] == nil {
				byStretch[of], searches = s, append(searches, s)
			}
			byWrite[w] = byStretch[of]
		}
	}
	if err := l.searchUntil(ctx, searches, func(int) bool { return false }); err != nil {
		return err
	}
	for _, s := range searches {
		s.found = slices.DeleteFunc(s.found, (*Entry).RepeatsPosted) // They have no state that other entries lack.
	}

	rivals, unanswered := map[*oldWrite][]*Entry{}, map[*Entry]bool{}
	for w, s := range byWrite {
		rivals[w] = w.contradicting(latestOfEach(slices.Concat(w.found, s.found)), &places)
		for _, rival := range rivals[w] {
			if rival.Outcome == Sending && time.Since(rival.At) < longestAttempt {
				unanswered[rival] = true
			}
		}
	}
	// One that a crash has cut off is sent again, and may be waiting for an event that waits for this one.
	open, err := l.underWay(ctx, slices.Collect(maps.Keys(unanswered)), time.Now().Add(clockSkew))
	if err != nil {
		return err
	}
	for w, all := range rivals {
		if i := slices.IndexFunc(all, func(rival *Entry) bool { return rival.Outcome != Sending || open[rival] }); i >= 0 {
			w.markOvertaken(fmt.Sprintf("a newer event of %q has written %s at the same time", all[i].Event.Key, w.target))
		}
	}
	return nil
}

// AssumeOvertaken stands in for a NoteOvertaken that has failed.
func (u *Update) AssumeOvertaken() {
	var places placeCache
	for _, w := range u.writes {
		if _, fate := w.sentBy(u.Entry, &places); fate != NotStored {
			w.markOvertaken("the ledger could not be read after its answer")
		}
	}
}

func (w *oldWrite) markOvertaken(why string) {
	w.update.OvertakenBy, w.update.Entry.Overtaken = why, append(w.update.Entry.Overtaken, uint32(w.hash()))
}

// isOvertakenOn reports whether the attempt's write to a target counts for nothing.
func (e *Entry) isOvertakenOn(t target) bool {
	return len(e.Overtaken) > 0 && slices.Contains(e.Overtaken, uint32(t.hash()))
}

// contradicting returns the entries of other keys' newer events that have sent something else to the target.
func (w *oldWrite) contradicting(entries []*Entry, places *placeCache) []*Entry {
	own, _ := w.sentBy(w.update.Entry, places)
	return slices.DeleteFunc(entries, func(entry *Entry) bool {
		if entry.Event.sameKey(&w.update.Entry.Event) || !w.isNewer(entry) || entry.isOvertakenOn(w.target) {
			return true
		}
		state, fate := w.sentBy(entry, places)
		return fate == NotStored || !contradicts(own, state)
	})
}

// keepPassedOver leaves in found only other keys' unanswered writes that were not taken. They may reach FS-CD first.
func (w *oldWrite) keepPassedOver() {
	var passedOver []*Entry
	for _, entry := range w.found {
		if entry.Outcome == Sending && (w.isItem() || !w.update.WithUnsure) && !entry.RepeatsPosted() && !entry.Event.sameKey(&w.update.Entry.Event) {
			passedOver = append(passedOver, entry)
		}
	}
	w.found = passedOver
}
