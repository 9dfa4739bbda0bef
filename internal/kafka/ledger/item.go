package ledger

import (
	"context"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// ItemRef is an item that an attempt is about to create.
type ItemRef struct {
	Identity fscd.Identity
	// Attempt is the ID of that attempt's own entry.
	Attempt string
	// Recent asks only the part of the index that is in memory. For an item that is new, the rest takes a read for each volume.
	Recent bool
}

// ItemHistory is what other attempts, of any event, have done under an item's identity.
type ItemHistory struct {
	// Holders are the items that FS-CD may have under it: the latest that it confirmed as created, and those
	// that other events may have created since, after a restore. If there is none, every one that it may have taken.
	Holders []fscd.Row
	// Changes are those that FS-CD may have made to it.
	Changes []fscd.Row
	// Call is the call that created it, if no other call since can have.
	Call CallID
}

// ItemHistories returns the history of each item.
func (l *Ledger) ItemHistories(ctx context.Context, items []ItemRef) ([]ItemHistory, error) {
	searches := make([]*search, len(items))
	for i, item := range items {
		searches[i] = &search{hash: itemHash(item.Identity), limit: 8, recent: item.Recent}
	}
	var places placeCache
	err := l.searchUntil(ctx, searches, func(i int) bool {
		_, created := historyOf(items[i], searches[i].found, &places)
		return created
	})
	histories := make([]ItemHistory, len(items))
	for i, s := range searches {
		histories[i], _ = historyOf(items[i], s.found, &places)
	}
	return histories, err
}

// NoteReused marks, without a call, the items that the index has in memory for the attempt's key, and a few others. If a
// restore has taken one from FS-CD, nothing else tells NoteBefore that it is not new.
// Last is the event's own earlier attempt, or nil.
func (l *Ledger) NoteReused(attempt, last *Entry) {
	if last != nil && len(last.Results) > 0 && !slices.ContainsFunc(last.Results, func(r Result) bool { return r.Reused }) {
		return // The index would find only that one.
	}
	in := l.index.view()
	for i, item := range attempt.Items {
		attempt.Results[i].Reused = l.index.has(&in, PartitionOf(attempt.Event.Key), itemHash(item.Identity()))
	}
}

// historyOf goes back through the entries up to the item's creation, and reports whether it got there.
func historyOf(item ItemRef, entries []*Entry, places *placeCache) (history ItemHistory, created bool) {
	var holdersEvents []Digest
	for _, entry := range slices.Backward(entries) {
		i, has := places.of(entry, item.Identity)
		if !has || entry.ID == item.Attempt || entry.Fate(i) == NotStored {
			continue
		}
		if entry.Items[i].IsChange() {
			history.Changes = append(history.Changes, entry.Items[i])
			continue
		}
		if len(history.Holders) == 0 && entry.Fate(i).InFSCD() {
			history.Call = entry.Results[i].Call
		}
		if entry.Fate(i) == Stored {
			holders := []fscd.Row{entry.Items[i]}
			for n, holder := range history.Holders {
				if holdersEvents[n] != entry.Event.Digest {
					holders = append(holders, holder)
				}
			}
			history.Holders = holders
			return history, true
		}
		history.Holders, holdersEvents = append(history.Holders, entry.Items[i]), append(holdersEvents, entry.Event.Digest)
	}
	return history, false
}

// placeCache finds an item in an entry, without going through a large one for each of its items.
type placeCache map[*Entry]map[fscd.Identity]int

func (c *placeCache) of(entry *Entry, item fscd.Identity) (int, bool) {
	const few = 8
	if len(entry.Items) <= few {
		i := slices.IndexFunc(entry.Items, func(row fscd.Row) bool { return row.Identity() == item })
		return i, i >= 0
	}
	if *c == nil {
		*c = placeCache{}
	}
	if (*c)[entry] == nil {
		(*c)[entry] = make(map[fscd.Identity]int, len(entry.Items))
		for i, row := range entry.Items {
			(*c)[entry][row.Identity()] = i
		}
	}
	i, has := (*c)[entry][item]
	return i, has
}

// UnderOtherPartners is for attempts of events with no id. It returns for each an item that an event
// with the same bytes may have posted under another partner, or the zero Identity if there is none.
func (l *Ledger) UnderOtherPartners(ctx context.Context, attempts []*Entry) ([]fscd.Identity, error) {
	var searches []*search
	for _, attempt := range attempts {
		for _, item := range attempt.Items {
			searches = append(searches, &search{hash: itemHash(item.Identity()), partitions: []int32{PartitionOf(attempt.Event.Key)}, limit: 16, most: 16})
		}
	}
	if err := l.searchUntil(ctx, searches, func(int) bool { return false }); err != nil {
		return nil, err
	}
	others := make([]fscd.Identity, len(attempts))
	var places placeCache
	for n, attempt := range attempts {
		positions, alike := map[[2]string]bool{}, map[*Entry]bool{}
		for i, item := range attempt.Items {
			positions[[2]string{item.Get("VTREF"), item.Get("POSNR")}] = true
			for _, entry := range searches[i].found {
				alike[entry] = entry.Event.Digest == attempt.Event.Digest
			}
		}
		searches = searches[len(attempt.Items):]
		for entry := range alike {
			for i, item := range entry.Items {
				earlier := item.Identity()
				if _, kept := places.of(attempt, earlier); !kept && alike[entry] && entry.MayBeInFSCD(i) && positions[[2]string{earlier.VTREF, earlier.POSNR}] {
					others[n] = earlier
				}
			}
		}
	}
	return others, nil
}
