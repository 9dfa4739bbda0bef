package ledger

import (
	"context"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// NoteBefore gives each change of the attempts its Result.Before. Call it after a Sync.
func (l *Ledger) NoteBefore(ctx context.Context, attempts []*Entry) error {
	var searches []*search
	var items []fscd.Identity
	var results []*Result
	for _, attempt := range attempts {
		for i, item := range attempt.Items {
			if item.IsChange() {
				searches = append(searches, &search{hash: itemHash(item.Identity()), limit: 4})
				items, results = append(items, item.Identity()), append(results, &attempt.Results[i])
			}
		}
	}
	var places placeCache
	return l.searchUntil(ctx, searches, func(i int) (whole bool) {
		results[i].Before, whole = stateAfter(searches[i].found, items[i], &places)
		return whole
	})
}

// stateAfter returns an item as the entries have left it, and whether older ones could add nothing.
func stateAfter(entries []*Entry, item fscd.Identity, places *placeCache) (state fscd.Row, whole bool) {
	for _, entry := range slices.Backward(entries) {
		i, has := places.of(entry, item)
		if !has || entry.Fate(i) != Stored || entry.RepeatsPosted() {
			continue
		}
		before := entry.Results[i].Before
		if state = before.Overlay(entry.Items[i], state); before != nil || !entry.Items[i].IsChange() {
			return state, true
		}
	}
	return state, false
}
