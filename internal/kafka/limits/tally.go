package limits

import (
	"slices"
	"time"
)

// tallyLife is the longest period that a limit can be changed to.
const tallyLife = 366 * 24 * time.Hour

// tally is what an instance counted while one grant was the limit's newest. The ledger does not say
// what a grant paid for, so a changed limit works that out from the tallies, which outlive slots and grants.
type tally struct {
	Grant string `json:"grant"`
	// First and Last are the times of the claims, in milliseconds since 1970.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	// Granted was drawn from any grant, and Own from the limit's own room. Spare is in them already.
	Granted int64 `json:"granted,omitempty"`
	Own     int64 `json:"own,omitempty"`
	Spare   int64 `json:"spare,omitempty"`
}

// addTally notes a claim in a settled count, if the limit has a grant.
func (c *count) addTally(limit Limit, from room, drawn []slot, now time.Time) {
	if len(from.pots) == 1 || len(drawn) == 0 {
		return
	}
	newest := from.pots[len(from.pots)-2].grant
	i := slices.IndexFunc(c.Tallies, func(t tally) bool { return t.Grant == newest })
	if i < 0 {
		i, c.Tallies = len(c.Tallies), append(c.Tallies, tally{Grant: newest, First: now.UnixMilli()})
	}
	t := &c.Tallies[i]
	c.Limit, t.Last, t.Spare = limit, now.UnixMilli(), c.Spare
	for _, part := range drawn {
		if part.Grant == "" {
			t.Own = Sum(t.Own, part.Used)
		} else {
			t.Granted = Sum(t.Granted, part.Used)
		}
	}
}

// tallyFromSpare notes that a part of the spare is used, and so will not be given back.
func (c *count) tallyFromSpare(cost int64, now time.Time) {
	if i := slices.IndexFunc(c.Tallies, func(t tally) bool { return t.Spare > 0 }); i >= 0 {
		c.Tallies[i].Spare, c.Tallies[i].Last = c.Tallies[i].Spare-cost, now.UnixMilli()
	}
}

// settledTallies returns a copy without the spare and without what no period reaches.
func settledTallies(tallies []tally, now time.Time) (settled []tally) {
	for _, t := range tallies {
		if t.Last > now.Add(-tallyLife).UnixMilli() {
			// The spare is drawn last, and so is the limit's own room.
			back := min(t.Spare, t.Own)
			t.Granted, t.Own, t.Spare = t.Granted-(t.Spare-back), t.Own-back, 0
			settled = append(settled, t)
		}
	}
	return settled
}
