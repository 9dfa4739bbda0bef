package poster

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// holds remembers the writes of objects, the changes of items and the steps that got no answer. SAP may still
// execute them, and would then undo a later one. The ledger takes them to the next owner of their keys.
type holds struct {
	mu       sync.Mutex
	byTarget map[uint64]ledger.Hold
	// end is that of the longest.
	end time.Time
}

// overwritten returns the target under which a row is held, and false for a new item, which overwrites nothing.
func overwritten(row fscd.Row) (uint64, bool) {
	switch object := row.Get("INSOBJECT"); {
	case object != "":
		return xxh3.HashString("object " + object), true
	case len(row) > 0 && row[0].Field == subjectField:
		return xxh3.HashString("subject " + row[0].Value), true
	case row.IsChange():
		item := row.Identity()
		return xxh3.HashString("item " + item.GPART + " " + item.VTREF + " " + item.POSNR), true
	default:
		return 0, false
	}
}

func contentOf(row fscd.Row) uint32 {
	var hash uint64
	for _, cell := range row {
		hash = xxh3.HashStringSeed(cell.Value, xxh3.HashStringSeed(cell.Field, hash))
	}
	return uint32(hash)
}

// holdRows holds the rows of a call that failed, if SAP may still be at work on it.
// Repeating the very write is safe at once, since the order of the two does not matter.
func (p *Poster) holdRows(c *call) {
	wait := p.Config.Timeout
	if !timedOut(c.err) {
		if !mayHaveArrived(c.err) {
			return
		}
		// A proxy with a shorter time-out shows as a cut connection or a 502. A
		// whole time-out for every such failure would make each hiccup a long stall.
		wait = min(20*c.took, wait)
	}
	var held []ledger.Hold
	for _, row := range slices.Concat(c.rows, c.reliesOn()) {
		if target, overwrites := overwritten(row); overwrites {
			held = append(held, ledger.Hold{Target: target, Harmless: []uint32{contentOf(row)}, Until: time.Now().Add(wait)})
		}
	}
	p.holds.add(held)
}

// reliesOn returns, for a step with an amount, the last step before it on each other subject. A late payment must still find that state.
func (c *call) reliesOn() (rows []fscd.Row) {
	if c.step == nil || c.step.Amount == "" {
		return nil
	}
	delivery, seen := c.owners[0].event(), map[string]bool{c.step.Subject: true}
	for i := delivery.stepsDone - 1; i >= 0; i-- {
		if step := &delivery.Steps[i]; !seen[step.Subject] {
			seen[step.Subject], rows = true, append(rows, rowOf(step))
		}
	}
	return rows
}

// Hold takes over what another Poster has held.
func (p *Poster) Hold(held []ledger.Hold) {
	latest := time.Now().Add(p.Config.Timeout) // the other's clock may be ahead
	held = slices.Clone(held)
	for i := range held {
		if held[i].Until.After(latest) {
			held[i].Until = latest
		}
	}
	p.holds.add(held)
}

// HoldsOn returns the holds on what an attempt writes.
func (p *Poster) HoldsOn(attempt *ledger.Entry) (held []ledger.Hold) {
	h, now := &p.holds, time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	if now.After(h.end) {
		return nil
	}
	seen := map[uint64]bool{}
	eachWrite(attempt, func(target uint64, _ fscd.Row, _ bool) {
		if hold := h.byTarget[target]; hold.Until.After(now) && !seen[target] {
			hold.Until = hold.Until.UTC()
			held, seen[target] = append(held, hold), true
		}
	})
	return held
}

// HoldsAfter returns the holds that an attempt has left. If it has no answer, all its writes are held until the given
// time. Its own time tells nothing, since it may have waited or been repeated for long after it was recorded.
func HoldsAfter(attempt *ledger.Entry, until time.Time) []ledger.Hold {
	if attempt.Outcome != ledger.Sending {
		return attempt.Holds
	}
	var known holds
	known.add(attempt.Holds)
	writes, overwrites := map[uint64][]uint32{}, map[uint64]int{}
	eachWrite(attempt, func(target uint64, row fscd.Row, once bool) {
		// One that is still held has not left. Otherwise each further crash would prolong its wait.
		if known.wait([]fscd.Row{row}) > 0 {
			return
		}
		if writes[target] = append(writes[target], contentOf(row)); !once {
			overwrites[target]++
		}
	})
	held := slices.Clone(attempt.Holds)
	for target, harmless := range writes {
		if overwrites[target] > 1 {
			harmless = nil // The first may come after a repeat of the second.
		}
		held = append(held, ledger.Hold{Target: target, Harmless: harmless, Until: until})
	}
	return held
}

// eachWrite visits what an attempt sends that may overwrite something. Once is for a step that SAP refuses the second time.
func eachWrite(attempt *ledger.Entry, visit func(target uint64, row fscd.Row, once bool)) {
	write := func(row fscd.Row, once bool) {
		if target, overwrites := overwritten(row); overwrites {
			visit(target, row, once)
		}
	}
	for i, object := range attempt.Objects {
		if !slices.Contains(attempt.Unchanged, i) {
			write(object, false)
		}
	}
	for _, item := range attempt.Items {
		write(item, false)
	}
	for i := range attempt.Steps {
		if step := &attempt.Steps[i]; step.Fate != ledger.Unchanged {
			write(rowOf(step), len(step.Done) > 0)
		}
	}
}

// add joins the holds on one target: they last as long as the longest, and only what repeats them all need not wait.
func (h *holds) add(held []ledger.Hold) {
	if len(held) == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	if maps.DeleteFunc(h.byTarget, func(_ uint64, hold ledger.Hold) bool { return !hold.Until.After(now) }); len(h.byTarget) == 0 {
		h.byTarget = map[uint64]ledger.Hold{}
	}
	for _, hold := range held {
		if !hold.Until.After(now) {
			continue
		}
		if other, has := h.byTarget[hold.Target]; has {
			hold.Harmless = slices.DeleteFunc(slices.Clone(hold.Harmless), func(write uint32) bool { return !slices.Contains(other.Harmless, write) })
			if other.Until.After(hold.Until) {
				hold.Until = other.Until
			}
		}
		if h.byTarget[hold.Target] = hold; hold.Until.After(h.end) {
			h.end = hold.Until
		}
	}
}

// postpone queues a job again once its hold has ended. One crash may hold thousands, so it logs only the first of them.
func (p *Poster) postpone(j *Job, wait time.Duration) {
	if now := time.Now(); now.After(p.postponedUntil) {
		p.postponedUntil = now.Add(p.Config.Timeout)
		p.Log.Info("some writes wait, since FS-CD may still execute an earlier one that got no answer", zap.Duration("wait", wait))
	}
	time.AfterFunc(wait, func() { p.onPacker(func() { p.enqueue(j, front) }) })
}

// wait returns how long rows must be kept back.
func (h *holds) wait(rows []fscd.Row) (longest time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	if now.After(h.end) {
		return 0
	}
	for _, row := range rows {
		target, overwrites := overwritten(row)
		if hold, has := h.byTarget[target]; overwrites && has && !slices.Contains(hold.Harmless, contentOf(row)) {
			longest = max(longest, hold.Until.Sub(now))
		}
	}
	return longest
}
