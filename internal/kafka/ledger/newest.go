package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// clockSkew is more than the clocks of producers and instances are taken to differ.
const clockSkew = 10 * time.Minute

// Update is an attempt whose event may be older than others that have been sent.
type Update struct {
	Entry *Entry
	// WithUnsure counts a newer write of an object also if FS-CD may not have got it.
	WithUnsure bool
	// OldState names a write that may undo a newer one which the ledger cannot send again: it never had that one, or has erased it.
	OldState string
	// OvertakenBy says in words why Entry.Overtaken is set.
	OvertakenBy string

	// objects and steps are those that the attempt began with.
	objects []fscd.Row
	steps   []Step
	// writes has one for each target, and end is how far the ledger was known.
	writes []*oldWrite
	end    Position
}

// BringUpToDate keeps old events from undoing newer ones: it gives each object
// and each change of an item the fields that newer events have written since. Steps give way to the newest on their subject,
// unless they move money.
func (l *Ledger) BringUpToDate(ctx context.Context, updates []*Update) error {
	var places placeCache
	end := l.index.end()
	for _, update := range updates {
		update.end = end
	}
	return bringUpToDate(updates, &places, func(writes []*oldWrite) error { return l.findHistories(ctx, writes, end, &places) })
}

// bringUpToDate has find give the writes their entries.
func bringUpToDate(updates []*Update, places *placeCache, find func([]*oldWrite) error) error {
	var writes []*oldWrite
	for _, update := range updates {
		update.objects, update.steps = update.Entry.Objects, slices.Clone(update.Entry.Steps)
		// The rows may be those of an earlier entry, which others read.
		update.Entry.Objects, update.Entry.Items = slices.Clone(update.Entry.Objects), slices.Clone(update.Entry.Items)
		update.writes = writesOf(update)
		writes = append(writes, update.writes...)
	}
	for searched := 0; searched < len(writes); {
		round := writes[searched:]
		if err := find(round); err != nil {
			return err
		}
		searched = len(writes)
		for _, w := range round {
			w.withRepeats = !w.covered(places)
			writes = append(writes, w.preparedSubjects()...)
		}
	}
	for _, w := range writes {
		switch {
		case w.isItem():
			w.updateChange(places)
		case w.object != "":
			w.updateObject(places)
		default:
			w.updateSteps()
		}
		w.keepPassedOver()
	}
	for _, update := range updates {
		update.Entry.orderTakenSteps()
		if !update.Entry.AgeUnknown {
			continue
		}
		update.Entry.Covered = update.Entry.Covered || update.OldState == ""
		if step := update.Entry.unfollowedStep(); step != nil {
			update.OldState = fmt.Sprintf("the step %s on %q before a payment", step.Name, step.Subject)
		}
	}
	return nil
}

// longestBacklog is how long after the ledger's start or a rewind an event from before that is still taken for one that is simply waiting.
const longestBacklog = 24 * time.Hour

// MayBeOutdated reports, without a call, whether an event that the ledger does not know may still be older than one that it
// does: it is from before a time, and what it writes is in the ledger. The backlog of a first start is spared the archive.
func (l *Ledger) MayBeOutdated(entry *Entry, since time.Time) bool {
	if !entry.Event.Time.Before(since) {
		return false
	}
	in := l.index.view()
	if in.loading || time.Since(since) > longestBacklog && slices.ContainsFunc(in.volumes, in.isNeeded) {
		return true
	}
	return slices.ContainsFunc(writesOf(&Update{Entry: entry}), func(w *oldWrite) bool { return l.index.count(&in, &search{hash: w.hash()}, 1) > 0 })
}

// oldWrite is what an attempt that is brought up to date writes to one target.
type oldWrite struct {
	target

	update *Update
	// place is, for an item, its index in the attempt.
	place int
	// prepared says that only a newer event's preparation writes the subject.
	prepared bool
	// withRepeats lets the repeats of posted events stand in for originals that have expired. That is the
	// last resort: a repeat has no other state to add, and may have missed another key's write of the same moment.
	withRepeats bool
	// No newer write is from before since. found are entries of the target, in the order of their stamps, and shared with other writes.
	since time.Time
	found []*Entry
}

func writesOf(update *Update) (writes []*oldWrite) {
	entry := update.Entry
	since := time.UnixMicro(int64(entry.Event.First))
	if happened := entry.Event.Happened(); entry.PostedAt != 0 {
		since = time.UnixMicro(int64(entry.PostedAt))
	} else if happened.Before(since) {
		since = happened
	}
	seen := map[target]bool{}
	add := func(t target, place int) {
		if !seen[t] {
			seen[t], writes = true, append(writes, &oldWrite{target: t, update: update, place: place, since: since.Add(-clockSkew)})
		}
	}
	for _, object := range entry.Objects {
		add(target{object: object.Get("INSOBJECT")}, 0)
	}
	for _, step := range entry.Steps {
		add(target{subject: step.Subject}, 0)
	}
	for i, item := range entry.Items {
		if item.IsChange() {
			add(target{item: item.Identity()}, i)
		}
	}
	return writes
}

func (w *oldWrite) updateChange(places *placeCache) {
	entry := w.update.Entry
	if entry.AgeUnknown && !entry.Covered && !w.covered(places) {
		w.update.OldState = "the change of " + w.String()
	}
	newer, _ := w.newerWrites(places)
	entry.Items[w.place] = merge(entry.Items[w.place], newer...)
}

// updateObject leaves each row its partner, since the event's items need that
// partner on the object, and a restored FS-CD may have lost it. If the newest
// partner is another, a further row ends with that one.
func (w *oldWrite) updateObject(places *placeCache) {
	newer, unsure := w.newerWrites(places)
	if len(newer) == 0 {
		return
	}
	entry := w.update.Entry
	if unsure {
		entry.FallbackObjects = w.update.objects
	}
	var last, newest fscd.Row
	for i, row := range entry.Objects {
		if row.Get("INSOBJECT") == w.object {
			newest = merge(row, newer...)
			last = newest.Overlay(fscd.Row{{Field: "PARTNER", Value: row.Get("PARTNER")}})
			entry.Objects[i] = last
		}
	}
	if last.Get("PARTNER") != newest.Get("PARTNER") {
		entry.Objects = append(entry.Objects, newest)
	}
}
