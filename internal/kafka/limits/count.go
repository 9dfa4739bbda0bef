package limits

import (
	"maps"
	"slices"
	"time"
)

// slotsPerPeriod is how finely a period slides. An item counts for its period and at most one slot longer.
const slotsPerPeriod = 60

// slot is what was counted in one stretch of time, or against one grant.
type slot struct {
	// Expires is in milliseconds since 1970.
	Expires int64  `json:"expires"`
	Grant   string `json:"grant,omitempty"`
	Used    int64  `json:"used"`
}

// count is one instance's part in one limit.
type count struct {
	Slots []slot `json:"slots"`
	// Spare is in the slots already, and is for items that the instance has yet to record.
	Spare int64 `json:"spare,omitempty"`
	// Limit is set with the first of the Tallies.
	Limit   Limit   `json:"limit,omitzero"`
	Tallies []tally `json:"tallies,omitempty"`
}

// counts is an instance's document, by Limit.counter.
type counts map[string]count

func (c counts) expired(now time.Time) bool {
	for _, its := range c {
		if slices.ContainsFunc(its.Slots, func(s slot) bool { return s.Expires > now.UnixMilli() }) || len(settledTallies(its.Tallies, now)) > 0 {
			return false
		}
	}
	return true
}

// slotEnd returns the end of the slot that a time lies in.
func (l Limit) slotEnd(at time.Time) time.Time {
	width := l.Per / slotsPerPeriod
	return at.Truncate(width).Add(width)
}

func (l Limit) slotAt(at time.Time, used int64) slot {
	return slot{Expires: l.slotEnd(at).Add(l.Per).UnixMilli(), Used: used}
}

func (s slot) isWith(other slot) bool { return s.Expires == other.Expires && s.Grant == other.Grant }

func addSlot(slots []slot, added slot) []slot {
	i := slices.IndexFunc(slots, added.isWith)
	if i < 0 {
		return append(slots, added)
	}
	slots[i].Used = Sum(slots[i].Used, added.Used)
	return slots
}

// settled returns a copy without the spare and without what has expired.
func (c count) settled(now time.Time) count {
	slots, spare := slices.Clone(c.Slots), c.Spare
	// The latest slots have it.
	for i := len(slots) - 1; i >= 0 && spare > 0; i-- {
		back := min(spare, slots[i].Used)
		slots[i].Used, spare = slots[i].Used-back, spare-back
	}
	slots = slices.DeleteFunc(slots, func(s slot) bool { return s.Used == 0 || s.Expires <= now.UnixMilli() })
	return count{Slots: slots, Limit: c.Limit, Tallies: settledTallies(c.Tallies, now)}
}

// pot is room that items can be counted against: a grant, or else the limit's own.
type pot struct {
	grant      string
	until      time.Time
	size, used int64
}

func (p pot) left() int64 { return max(p.size-p.used, 0) }

// room is where a limit stands for the whole group.
type room struct {
	// pots has the grants, the first to expire first, and then the limit's own.
	pots []pot
	// spare is what instances have taken ahead, and may give back.
	spare int64
}

func roomOf(r rule, grants map[string]Grant, instances map[string]counts, now time.Time) (all room) {
	for _, id := range slices.Sorted(maps.Keys(grants)) {
		if grant := grants[id]; grant.isFor(r.Limit, now) {
			all.pots = append(all.pots, pot{grant: id, until: grant.Until, size: grant.More})
		}
	}
	slices.SortStableFunc(all.pots, func(a, b pot) int { return a.until.Compare(b.until) })
	all.pots = append(all.pots, pot{size: r.Most})

	add := func(slots []slot, after time.Time) {
		for _, s := range slots {
			i := slices.IndexFunc(all.pots, func(p pot) bool { return p.grant == s.Grant })
			if i >= 0 && (s.Grant != "" || s.Expires > after.UnixMilli()) {
				all.pots[i].used = Sum(all.pots[i].used, s.Used)
			}
		}
	}
	add(r.Before, now)
	// An older slot is from an earlier life of the limit, and Before has its items.
	after := slices.MaxFunc([]time.Time{now, r.Since.Add(r.Per)}, time.Time.Compare)
	for _, instance := range instances {
		for counter, its := range instance {
			if counter == r.counter() {
				add(its.Slots, after)
				all.spare = Sum(all.spare, its.Spare)
			} else { // A grant outlives a change of its limit's period or topic, and so does its use.
				add(slices.DeleteFunc(slices.Clone(its.Slots), func(s slot) bool { return s.Grant == "" }), after)
			}
		}
	}
	return all
}

func (r room) left() (left int64) {
	for _, p := range r.pots {
		left = Sum(left, p.left())
	}
	return left
}

// draw returns the slots that take a quantity, for which there must be room.
func (r room) draw(limit Limit, quantity int64, now time.Time) (drawn []slot) {
	for _, p := range r.pots {
		part := limit.slotAt(now, min(quantity, p.left()))
		if p.grant != "" {
			part.Grant, part.Expires = p.grant, p.until.UnixMilli()
		}
		if quantity -= part.Used; part.Used > 0 {
			drawn = append(drawn, part)
		}
	}
	return drawn
}

// holds reports whether the pots that slots were drawn from are still there, and not overdrawn.
func (r room) holds(drawn []slot) bool {
	return !slices.ContainsFunc(drawn, func(s slot) bool {
		return !slices.ContainsFunc(r.pots, func(p pot) bool { return p.grant == s.Grant && p.used <= p.size })
	})
}
