package limits

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

// postingLag is how long after a claim its items are taken to be in the ledger. A later one counts as if no grant had paid for it.
const postingLag = time.Minute

// formerNames returns the Former of a limit's new rule. A name that comes in the start in which others of its currency go is theirs, renamed.
func formerNames(limit Limit, published, removed []rule, now time.Time) map[string]time.Time {
	if i := slices.IndexFunc(published, func(old rule) bool { return old.Name == limit.Name }); i >= 0 {
		return published[i].Former
	}
	former := map[string]time.Time{}
	for _, old := range removed {
		if old.Currency == limit.Currency {
			maps.Copy(former, old.Former)
			former[old.Name] = now
		}
	}
	return former
}

// readBefore sets Before to what the ledger has for the period, but for what grants paid for and what the instances still count.
func (r *rule) readBefore(ctx context.Context, past Past, instances map[string]counts, now func() time.Time) error {
	start := r.Since.Add(-r.Per)
	spans, from := r.grantSpans(instances, start), start
	if len(spans) > 0 && spans[len(spans)-1].First < start.UnixMilli() {
		from = time.UnixMilli(spans[len(spans)-1].First) // The grant may have been used up before the period.
	}
	count := func(topic string, at time.Time, charge Charge) {
		var counted slot
		if cost := r.Cost(topic, charge); cost > 0 && !at.Before(start) {
			counted = r.slotAt(at, cost)
		}
		if i := slices.IndexFunc(spans, func(s *grantSpan) bool { return s.has(topic, at) }); i >= 0 {
			spans[i].add(moment{at.Unix(), counted.Expires}, spans[i].limit.Cost(topic, charge))
		} else if counted.Used > 0 {
			r.Before = addSlot(r.Before, counted)
		}
	}
	err := past(ctx, from, r.Since, count)
	// That may have taken minutes, in which instances with the old limit have posted more.
	if from, r.Since = r.Since, now().UTC(); err == nil && r.Since.After(from) {
		err = past(ctx, from, r.Since, count)
	}
	for _, span := range spans {
		for _, unpaid := range span.unpaid() {
			r.Before = addSlot(r.Before, unpaid)
		}
	}
	// A limit that comes back within one slot goes on with that slot.
	for _, instance := range instances {
		for _, s := range instance[r.counter()].settled(r.Since.Add(r.Per)).Slots {
			if i := slices.IndexFunc(r.Before, s.isWith); i >= 0 {
				r.Before[i].Used = max(r.Before[i].Used-s.Used, 0)
			}
		}
	}
	return err
}

// grantSpan is the sum of all instances' tallies for one grant and counter, and what the ledger has for their time.
type grantSpan struct {
	tally

	limit  Limit
	posted map[moment]int64
}

// moment is a second in the ledger, and the slot in which the new rule counts its postings, or 0.
type moment struct{ second, expires int64 }

// grantSpans returns those of the rule's earlier lives that reach beyond a time, the newest first.
func (r *rule) grantSpans(instances map[string]counts, after time.Time) []*grantSpan {
	spans := map[[2]string]*grantSpan{}
	for _, instance := range instances {
		for counter, its := range instance {
			for _, t := range its.Tallies {
				if its.Limit.Currency != r.Currency || its.Limit.Name != r.Name && r.Former[its.Limit.Name].UnixMilli() < t.First {
					continue
				}
				key := [2]string{counter, t.Grant}
				s := cmp.Or(spans[key], &grantSpan{tally: tally{First: t.First}, limit: its.Limit, posted: map[moment]int64{}})
				s.First, s.Last, s.Granted, s.Own = min(s.First, t.First), max(s.Last, t.Last), Sum(s.Granted, t.Granted), Sum(s.Own, t.Own)
				spans[key] = s
			}
		}
	}
	maps.DeleteFunc(spans, func(_ [2]string, s *grantSpan) bool { return s.end().Before(after) })
	return slices.SortedFunc(maps.Values(spans), func(a, b *grantSpan) int { return cmp.Compare(b.First, a.First) })
}

func (s *grantSpan) end() time.Time { return time.UnixMilli(s.Last).Add(postingLag) }

func (s *grantSpan) has(topic string, at time.Time) bool {
	return s.limit.Covers(topic) && at.UnixMilli() >= s.First && at.Before(s.end())
}

func (s *grantSpan) add(at moment, cost int64) { s.posted[at] = Sum(s.posted[at], cost) }

// unpaid returns the postings that the new rule counts and no grant paid for.
func (s *grantSpan) unpaid() (slots []slot) {
	var total int64
	for _, cost := range s.posted {
		total = Sum(total, cost)
	}
	// Granted alone would be too much: it includes what SAP refused and what a kill lost.
	paid := min(max(total-s.Own, 0), s.Granted)
	// Grants are used first. Within a second the order is in doubt, so they pay first for what the rule does not count.
	for _, at := range slices.SortedFunc(maps.Keys(s.posted), func(a, b moment) int {
		return cmp.Or(cmp.Compare(a.second, b.second), cmp.Compare(a.expires, b.expires))
	}) {
		part := min(paid, s.posted[at])
		if paid -= part; at.expires != 0 && part < s.posted[at] {
			slots = addSlot(slots, slot{Expires: at.expires, Used: s.posted[at] - part})
		}
	}
	return slots
}
