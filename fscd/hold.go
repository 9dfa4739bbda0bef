package fscd

import (
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
)

// objectHolds remembers, by INSOBJECT, the writes that got no answer. SAP may
// still execute them, and would then undo a later write.
type objectHolds map[string]objectHold

type objectHold struct {
	row   Row
	until time.Time
}

// holdObjects holds the objects of a call that failed, if SAP may still be at work on it.
func (p *Poster) holdObjects(c *call) {
	switch {
	case timedOut(c.err):
		p.holds.add(c.rows, p.config.Timeout)
	case mayHaveArrived(c.err):
		// A proxy with a shorter time-out shows as a cut connection or a 502. A
		// whole time-out for every such failure would make each hiccup a long stall.
		p.holds.add(c.rows, min(20*c.took, p.config.Timeout))
	}
}

// Settle returns once no object write that got no answer is held any more. Call
// it before another Poster takes over a key, since that one knows of no hold.
func (p *Poster) Settle() {
	p.mu.Lock()
	var longest time.Duration
	for _, hold := range p.holds {
		longest = max(longest, time.Until(hold.until))
	}
	p.mu.Unlock()
	if longest > 0 {
		p.log.Info("waiting, since FS-CD may still write insurance objects of a call that got no answer", zap.Duration("wait", longest))
		time.Sleep(longest)
	}
}

func (h objectHolds) add(rows []Row, wait time.Duration) {
	now := time.Now()
	maps.DeleteFunc(h, func(_ string, hold objectHold) bool { return now.After(hold.until) })
	for _, row := range rows {
		// A repeat that fails quickly must not shorten the hold of the call that it repeats.
		if object, until := row.Get("INSOBJECT"), now.Add(wait); until.After(h[object].until) {
			h[object] = objectHold{row: row, until: until}
		}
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
