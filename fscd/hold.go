package fscd

import (
	"maps"
	"slices"
	"time"
)

// objectHolds remembers, by INSOBJECT, the writes that timed out. SAP may still
// execute them, and would then undo a later write.
type objectHolds map[string]objectHold

type objectHold struct {
	row   Row
	until time.Time
}

func (h objectHolds) add(rows []Row, wait time.Duration) {
	now := time.Now()
	maps.DeleteFunc(h, func(_ string, hold objectHold) bool { return now.After(hold.until) })
	for _, row := range rows {
		h[row.Get("INSOBJECT")] = objectHold{row: row, until: now.Add(wait)}
	}
}

// wait returns how long rows must be kept back. Repeating the very write that
// timed out is safe at once, since the order of the two does not matter.
func (h objectHolds) wait(rows []Row) time.Duration {
	var longest time.Duration
	for i := 0; i < len(rows) && len(h) > 0; i++ {
		object := rows[i].Get("INSOBJECT")
		hold, held := h[object]
		switch wait := time.Until(hold.until); {
		case !held:
		case wait <= 0:
			delete(h, object)
		case !slices.Equal(hold.row, rows[i]):
			longest = max(longest, wait)
		}
	}
	return longest
}
