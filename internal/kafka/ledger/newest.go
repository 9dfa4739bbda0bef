package ledger

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// clockSkew is more than the clocks of producers and instances are taken to differ.
const clockSkew = 10 * time.Minute

// mostNewer bounds the search for an object that very many events write, of which none sets one of the old event's fields.
const mostNewer = 256

// Update is an attempt whose event may be older than others that have been sent.
type Update struct {
	Entry *Entry
	// WithUnsure counts a newer write of an object also if FS-CD may not have got it.
	WithUnsure bool
	// Mended says that the event was refused, and has been mapped afresh. What the unfinished
	// events behind it have written does not count: it may be as wrong, and they will follow.
	Mended bool
	// Reread says that a repost has brought an event which the ledger lacks. Its offset then decides where times are equal.
	Reread bool
	// OldState names a write that may undo a newer one which the ledger cannot send again: it never had that one, or has erased it.
	OldState string

	// objects and steps are those that the attempt began with.
	objects []fscd.Row
	steps   []Step
	// subjects are those that have a target.
	subjects map[string]bool
	// newest has, by subject, the ID of the entry whose steps were taken.
	newest map[string]string
}

// BringUpToDate keeps old events from undoing newer ones: it gives each object
// and each change of an item the fields that newer events have written since. Steps give way to the newest on their subject,
// unless they move money.
func (l *Ledger) BringUpToDate(ctx context.Context, updates []*Update) error {
	var places placeCache
	return bringUpToDate(updates, &places, func(targets []*target) error {
		searches := make([]*search, len(targets))
		for i, t := range targets {
			searches[i] = &t.search
		}
		// Every write is made up to date like this, so behind those that cover a row's fields nothing newer can be.
		return l.searchUntil(ctx, searches, func(i int) bool { return targets[i].hasEnough(&places) })
	})
}

// bringUpToDate has find give the targets their entries.
func bringUpToDate(updates []*Update, places *placeCache, find func([]*target) error) error {
	var targets []*target
	for _, update := range updates {
		update.objects, update.steps = update.Entry.Objects, slices.Clone(update.Entry.Steps)
		// The rows may be those of an earlier entry, which others read.
		update.Entry.Objects, update.Entry.Items = slices.Clone(update.Entry.Objects), slices.Clone(update.Entry.Items)
		targets = append(targets, targetsOf(update)...)
	}
	for searched := 0; searched < len(targets); {
		round := targets[searched:]
		if err := find(round); err != nil {
			return err
		}
		searched = len(targets)
		for _, t := range round {
			targets = append(targets, t.preparedSubjects()...)
		}
	}
	for _, t := range targets {
		switch {
		case t.subject != "":
			t.updateSteps()
		case t.object != "":
			t.updateObject(places)
		default:
			t.updateChange(places)
		}
	}
	for _, update := range updates {
		update.Entry.orderTakenSteps()
		if !update.Entry.AgeUnknown {
			continue
		}
		if step := update.Entry.unfollowedStep(); step != nil {
			update.OldState = fmt.Sprintf("the step %s on %q before a payment", step.Name, step.Subject)
		}
	}
	return nil
}

// longestBacklog is how long after the ledger's first entry an event from before it is still taken for one that is simply waiting.
const longestBacklog = 24 * time.Hour

// MayBeOutdated reports, without a call, whether an event that the ledger does not know may still be older than one that it
// does: it is from before the ledger, and what it writes has been written since. The backlog of a first start is spared the archive.
func (l *Ledger) MayBeOutdated(entry *Entry, reach time.Time) bool {
	if !entry.Event.Time.Before(reach) {
		return false
	}
	in := l.index.view()
	if in.loading || time.Since(reach) > longestBacklog && slices.ContainsFunc(in.volumes, in.isNeeded) {
		return true
	}
	return slices.ContainsFunc(targetsOf(&Update{Entry: entry}), func(t *target) bool {
		return slices.ContainsFunc(allPartitions, func(partition int32) bool { return len(l.index.find(&in, partition, t.hash, time.Time{}, 1)) > 0 })
	})
}

// target is an insurance object that an attempt writes, an item that it changes, or the subject of its steps.
type target struct {
	search

	update *Update
	// object is the INSOBJECT. If it and subject are empty, item is the index of a change.
	object, subject string
	item            int
	// prepared says that only a newer event's preparation writes the subject.
	prepared bool
	// trustsRepeats lets older events' repeats stand in for the newer writes that they were brought up to date with.
	// That is the last resort, since one may have missed another key's write of the same moment.
	trustsRepeats bool
}

// searchSince lets no number of other entries hide the newer ones from a repeat or a late event. Any
// other event has only waited, and each of a key's long queue would read the entries of all before it.
func (u *Update) searchSince(h hash, since time.Time) search {
	s := search{hash: h, since: since, limit: 4}
	if !u.Entry.RepeatsPosted() && !u.Entry.Event.Late {
		s.most = mostNewer
	}
	return s
}

func targetsOf(update *Update) (targets []*target) {
	entry := update.Entry
	since := time.UnixMicro(int64(entry.Event.First))
	if happened := entry.Event.Happened(); happened.Before(since) {
		since = happened
	}
	searchFor := func(h hash) search { return update.searchSince(h, since.Add(-clockSkew)) }
	seen := map[string]bool{}
	for _, object := range entry.Objects {
		if name := object.Get("INSOBJECT"); !seen[name] {
			seen[name], targets = true, append(targets, &target{search: searchFor(objectHash(name)), update: update, object: name})
		}
	}
	update.subjects, update.newest = map[string]bool{}, map[string]string{}
	for _, step := range entry.Steps {
		if !update.subjects[step.Subject] {
			update.subjects[step.Subject], targets = true, append(targets, &target{search: searchFor(step.hash()), update: update, subject: step.Subject})
		}
	}
	for i, item := range entry.Items {
		if item.IsChange() {
			targets = append(targets, &target{search: searchFor(itemHash(item.Identity())), update: update, item: i})
		}
	}
	return targets
}

// newerThan is the one rule for whether an attempt must leave what an event has written.
func (e *Event) newerThan(attempt *Entry) bool {
	switch old := &attempt.Event; {
	case e.precedes(old):
		// It was first posted without the ledger, or beyond the index, and has been read again.
		return false
	case attempt.PostedBefore && e.First > old.First:
		// Whatever was sent after it was brought up to date with it.
		return true
	case e.sameKey(old) && slices.Contains(old.Older, e.Name()):
		return false
	case e.sameKey(old) && !e.Late && !old.Late:
		// A key's events are sent in order, unless the older one was first posted without the ledger.
		return e.First > old.First || e.Partition == old.Partition && e.Offset > old.Offset && old.Offset >= 0 && e.Time.After(old.Time)
	case e.Happened().Equal(old.Happened()):
		return !e.Late && (old.Late || e.First > old.First)
	default:
		return e.Happened().After(old.Happened())
	}
}

// precedes reports whether both its offset and its time put an event before another of its key. A copy's offset tells nothing.
func (e *Event) precedes(other *Event) bool {
	return e.sameKey(other) && !e.Late && !other.Late && other.Original == nil && e.Partition == other.Partition &&
		e.Offset >= 0 && e.Offset < other.Offset && e.Time.Before(other.Time)
}

// tiesBehind reports whether only its offset puts an event behind another of its key, as within one batch of a producer.
func (e *Event) tiesBehind(other *Event) bool {
	return e.sameKey(other) && !e.Late && e.Partition == other.Partition && e.Offset > other.Offset && e.Time.Equal(other.Time)
}

// newerWrites returns what newer events have written to the target, in the order in which it was sent.
func (t *target) newerWrites(places *placeCache) (rows []fscd.Row, unsure bool) {
	own := t.update.Entry
	for n, entry := range t.newerEntries() {
		if entry == nil {
			continue
		}
		if t.object == "" {
			if i, has := places.of(entry, own.Items[t.item].Identity()); has && entry.Items[i].IsChange() && entry.Fate(i) == Stored {
				rows = append(rows, entry.written(entry.Items[i]))
			}
			continue
		}
		fate := entry.ObjectsFate()
		if fate == NotStored || fate == Unsure && !t.countsUnsure(n) {
			continue
		}
		for _, object := range entry.Objects {
			if object.Get("INSOBJECT") == t.object {
				rows, unsure = append(rows, entry.written(object)), unsure || fate == Unsure
			}
		}
	}
	return rows, unsure
}

// hasEnough reports whether the search can end.
func (t *target) hasEnough(places *placeCache) bool {
	t.trustsRepeats = false
	if t.covered(places) {
		return true
	}
	if t.subject == "" {
		if written, _ := t.newerWrites(places); len(written) >= mostNewer {
			return true
		}
	}
	// In a long repost each event would otherwise read the repeats of all before it.
	t.trustsRepeats = t.more && t.limit >= mostNewer && t.update.Entry.RepeatsPosted()
	return t.trustsRepeats && t.covered(places)
}

// newerEntries is found with nil in place of the entries that have no newer state.
func (t *target) newerEntries() []*Entry {
	entries, trusted := slices.Clone(t.found), t.trustsRepeats
	for n, entry := range slices.Backward(t.found) {
		posted := entry.Outcome == Posted
		// Those before the event's own last posting may know nothing of it.
		trusted = trusted && (!posted || entry.Event.First != t.update.Entry.Event.First)
		if standsIn := trusted && posted && entry.RepeatsPosted() && !entry.IsErased(); !standsIn && !t.isNewer(entry) {
			entries[n] = nil
		}
	}
	return entries
}

// isNewer reports whether an entry is of an event that the target's own must not undo.
func (t *target) isNewer(entry *Entry) bool {
	own := t.update.Entry
	follows := t.update.Mended && !entry.EverPosted() && entry.Event.sameKey(&own.Event)
	tied := t.update.Reread && entry.Event.tiesBehind(&own.Event)
	return !follows && entry.Event.First != own.Event.First && (tied || entry.Event.newerThan(own))
}

// countsUnsure reports whether a write of the nth entry found counts although FS-CD may not have got it.
func (t *target) countsUnsure(n int) bool {
	triedAgain := func(later *Entry) bool {
		return later.Event.First == t.found[n].Event.First && later.Outcome != Stopped
	}
	// The repeat of a posted event has no state that other entries lack.
	return t.update.WithUnsure && !t.found[n].RepeatsPosted() && !slices.ContainsFunc(t.found[n+1:], triedAgain)
}

func (e *Event) sameKey(other *Event) bool {
	return e.Topic == other.Topic && len(e.Key) > 0 && bytes.Equal(e.Key, other.Key)
}

// covered reports whether the newer writes found so far set every field of the target's own rows.
func (t *target) covered(places *placeCache) bool {
	if t.subject != "" {
		newest, _ := t.newestSteps()
		return len(newest) > 0
	}
	newer, _ := t.newerWrites(places)
	all := fscd.Row{}.Overlay(newer...)
	own := t.update.Entry.Objects
	if t.object == "" {
		own = t.update.Entry.Items[t.item : t.item+1]
	}
	return !slices.ContainsFunc(own, func(row fscd.Row) bool {
		return (t.object == "" || row.Get("INSOBJECT") == t.object) && len(all.Overlay(row)) > len(all)
	})
}

func (t *target) updateChange(places *placeCache) {
	entry := t.update.Entry
	if entry.AgeUnknown && !t.covered(places) {
		t.update.OldState = "the change of the item with " + entry.Items[t.item].Identity().String()
	}
	newer, _ := t.newerWrites(places)
	entry.Items[t.item] = merge(entry.Items[t.item], newer...)
}

// updateObject leaves each row its partner, since the event's items need that
// partner on the object, and a restored FS-CD may have lost it. If the newest
// partner is another, a further row ends with that one.
func (t *target) updateObject(places *placeCache) {
	newer, unsure := t.newerWrites(places)
	if len(newer) == 0 {
		return
	}
	entry := t.update.Entry
	if unsure {
		entry.FallbackObjects = t.update.objects
	}
	var last, newest fscd.Row
	for i, row := range entry.Objects {
		if row.Get("INSOBJECT") == t.object {
			newest = merge(row, newer...)
			last = newest.Overlay(fscd.Row{{Field: "PARTNER", Value: row.Get("PARTNER")}})
			entry.Objects[i] = last
		}
	}
	if last.Get("PARTNER") != newest.Get("PARTNER") {
		entry.Objects = append(entry.Objects, newest)
	}
}
