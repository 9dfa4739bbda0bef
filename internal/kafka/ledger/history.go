package ledger

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"
)

// Very many events may write one target, such as a broker's object, and any number of them may lie between an old event
// and the newer write that it must not undo. In a repost or a long queue, each event would read the entries of all
// before it. So a long history is thinned to the entries that can still matter, and remembered.
const (
	// longHistory is the number of entries from which that is done.
	longHistory = 256
	// A history is forgotten after historyAge without use, or if there are more than mostHistories.
	historyAge    = time.Hour
	mostHistories = 256
)

// history is the thinned entries of a target, from the time since up to the position end.
type history struct {
	entries []*Entry
	since   time.Time
	end     Position
	used    time.Time
}

type histories struct {
	mu       sync.Mutex
	byTarget map[target]*history
}

func (h *histories) of(t target) *history {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.byTarget, func(_ target, known *history) bool { return time.Since(known.used) > historyAge })
	return h.byTarget[t]
}

func (h *histories) remember(t target, latest *history) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byTarget == nil {
		h.byTarget = map[target]*history{}
	}
	if h.byTarget[t] = latest; len(h.byTarget) > mostHistories {
		delete(h.byTarget, slices.MinFunc(slices.Collect(maps.Keys(h.byTarget)), func(a, b target) int { return h.byTarget[a].used.Compare(h.byTarget[b].used) }))
	}
}

func (h *histories) clear() {
	h.mu.Lock()
	defer h.mu.Unlock()
	clear(h.byTarget)
}

// historySearch serves all old writes of one target.
type historySearch struct {
	search

	target target
	writes []*oldWrite
	known  *history
}

// isEnough reports whether each write is covered, or needs nothing from before a time that the search has reached.
func (s *historySearch) isEnough(reached time.Time, places *placeCache) bool {
	return !slices.ContainsFunc(s.writes, func(w *oldWrite) bool {
		w.found = s.found
		return w.since.Before(reached) && !w.covered(places)
	})
}

// findHistories gives each write the entries of its target, back to those that cover its fields. Every
// write is brought up to date like this, so behind those nothing newer can be.
func (l *Ledger) findHistories(ctx context.Context, writes []*oldWrite, end Position, places *placeCache) error {
	byTarget := map[target]*historySearch{}
	var continued []*search
	for _, w := range writes {
		s := byTarget[w.target]
		if s == nil {
			s = &historySearch{target: w.target, known: l.histories.of(w.target)}
			if byTarget[w.target] = s; s.known != nil {
				s.search = search{hash: w.hash(), from: s.known.end, kept: s.known.entries, limit: math.MaxInt, thin: w.thin}
				continued = append(continued, &s.search)
			}
		}
		s.writes = append(s.writes, w)
	}
	if err := l.searchUntil(ctx, continued, func(int) bool { return false }); err != nil {
		return err
	}

	var open []*historySearch
	var searches []*search
	for t, s := range byTarget {
		if s.known != nil && s.isEnough(s.known.since, places) {
			s.since = s.known.since
			continue
		}
		since := slices.MinFunc(s.writes, func(a, b *oldWrite) int { return a.since.Compare(b.since) }).since
		if s.known != nil {
			since = since.Add(-time.Since(since)) // so that ever older events do not each read it all again
		}
		s.search = search{hash: t.hash(), since: since, limit: 4, thin: t.thin}
		open, searches = append(open, s), append(searches, &s.search)
	}
	covered := make([]bool, len(open))
	err := l.searchUntil(ctx, searches, func(i int) bool {
		covered[i] = open[i].isEnough(endOfTime, places)
		return covered[i]
	})
	if err != nil {
		return err
	}
	for i, s := range open {
		if covered[i] && s.found[0].At.After(s.since) {
			s.since = s.found[0].At // It has stopped there.
		}
	}

	for t, s := range byTarget {
		if s.limit >= longHistory {
			// Between older entries some may be missing.
			s.found = t.thin(slices.DeleteFunc(s.found, func(entry *Entry) bool { return entry.At.Before(s.since) }))
			l.histories.remember(t, &history{entries: s.found, since: s.since, end: end, used: time.Now()})
		}
		for _, w := range s.writes {
			w.found = s.found
		}
	}
	return nil
}

var endOfTime = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
