package poster

import (
	"slices"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/breaker"
)

// lookAhead is how many jobs that do not fit are passed over for one that does.
const lookAhead = 16

func (p *Poster) newCall(q *queue, turn breaker.Turn, rows int) *call {
	clear(p.inCall)
	return &call{
		queue: q, turn: turn, looksUp: p.looksUp(),
		parts: make([]part, 0, rows), rows: make([]fscd.Row, 0, rows), owners: make([]owner, 0, rows),
	}
}

// packQueue packs a call from the jobs in a queue. A probe carries one event, to spare a system that is down. It
// prefers one that has never failed, or one bad event could fail every probe and prolong the outage.
func (p *Poster) packQueue(q *queue, turn breaker.Turn, fresh *Job) *call {
	room := q.size.rows()
	c := p.newCall(q, turn, min(room, q.rows))
	if turn.Probe && fresh != nil {
		if p.alive(fresh) {
			from, _ := fresh.span(q.op)
			p.pack(c, fresh, from+1, room)
		}
		return c
	}
	misfits := 0
	for j := range q.jobs {
		if !p.alive(j) || q.op == createItems && p.divert(j) {
			continue
		}
		from, to := j.span(q.op)
		if turn.Probe {
			to = from + 1
		}
		if !p.pack(c, j, to, room) {
			misfits++
		}
		if turn.Probe || len(c.rows) >= room || misfits > lookAhead {
			break
		}
	}
	return c
}

// pack adds as many of a job's next deliveries before to as fit in room rows.
// It reports false if it has left the job where it was.
func (p *Poster) pack(c *call, j *Job, to, room int) bool {
	from, ready := j.span(c.queue.op)
	to = min(to, ready)
	first := len(c.rows)
	switch c.queue.op {
	case writeObjects:
		to = packObjects(c, j, from, to, room)
	case callFunction:
		to = packStep(c, j)
	default:
		to = p.packItems(c, j, from, to, room)
	}
	if to <= from {
		return false
	}
	j.leaveQueue()
	if wait := p.holds.wait(c.rows[first:]); wait > 0 {
		c.rows, c.owners = c.rows[:first], c.owners[:first]
		if c.queue.op == writeObjects {
			j.objectsTo = to
		}
		p.postpone(j, wait)
		return true
	}
	j.inCall = true
	c.parts = append(c.parts, part{j, to})
	return true
}

// packObjects adds the objects of whole events, or a piece of one that has more than fit, and returns where it stopped.
// A job gets one row for an object that several of its events write.
func packObjects(c *call, j *Job, from, to, room int) int {
	first := len(c.rows)
	for i := from; i < to; i++ {
		delivery := &j.Deliveries[i]
		objects := delivery.objects[delivery.objectsWritten:]
		replaces, fits := replacedRows(c.rows[first:], objects)
		if !fits || len(c.rows)+len(objects)-len(replaces) > room {
			if len(c.rows) > 0 {
				return i
			}
			objects, to = objects[:room], i+1
		}
		for n, row := range objects {
			its := owner{job: j, delivery: i, item: delivery.objectsWritten + n}
			if earlier, merged := replaces[n]; merged {
				its.merged = true
				c.rows[first+earlier], c.owners[first+earlier] = row, its
			} else {
				c.rows, c.owners = append(c.rows, row), append(c.owners, its)
			}
		}
	}
	return to
}

// replacedRows returns, by index, the packed rows that later ones stand in for. It
// reports false if a later one writes a packed object and cannot stand in for it.
func replacedRows(packed, later []fscd.Row) (replaces map[int]int, fits bool) {
	for earlier, row := range slices.Backward(packed) {
		object := row.Get("INSOBJECT")
		n := slices.IndexFunc(later, func(other fscd.Row) bool { return other.Get("INSOBJECT") == object })
		if _, taken := replaces[n]; n < 0 || taken {
			continue
		}
		if !supersedes(later[n], row) {
			return nil, false
		}
		if replaces == nil {
			replaces = map[int]int{}
		}
		replaces[n] = earlier
	}
	return replaces, true
}

// supersedes reports whether writing later alone leaves an object as writing
// both would, and lets the earlier event's items find their partner on it.
func supersedes(later, earlier fscd.Row) bool {
	for _, cell := range earlier {
		at := slices.IndexFunc(later, func(other fscd.Cell) bool { return other.Field == cell.Field })
		if at < 0 || (cell.Field == "PARTNER" || cell.Field == "INSOBJECTTYP") && later[at].Value != cell.Value {
			return false
		}
	}
	return true
}

// packItems adds whole events, or a piece of one that cannot go whole, and returns where it stopped.
func (p *Poster) packItems(c *call, j *Job, from, to, room int) int {
	first, lookingUp := len(c.rows), c.queue.op == lookUpItems
	for i := from; i < to; i++ {
		delivery := &j.Deliveries[i]
		if p.takeConfirmed(delivery); delivery.pending == 0 || lookingUp && !delivery.needsLookUp() {
			continue
		}
		leads := len(c.rows) == first
		take, piece := delivery.pending, p.splits(delivery) || delivery.singles > 0 && !lookingUp
		switch {
		case !leads && (piece || !p.wholeCalls || !lookingUp && p.callToCheck(delivery) != ""):
			return i
		case delivery.singles > 0 && !lookingUp:
			take = 1
		case piece && first == 0:
			take = c.queue.size.ceiling
		case piece:
			take = room - first
		case len(c.rows) > 0 && len(c.rows)+take > room:
			return i
		}
		if take <= 0 || !p.addItems(c, j, i, take) {
			return i
		}
		if piece {
			return i + 1
		}
	}
	return to
}

// addItems adds up to take pending items of a delivery. It adds none if the call
// has one of their identities: the two would collide, and neither be posted.
func (p *Poster) addItems(c *call, j *Job, index, take int) bool {
	delivery, first, lookingUp := &j.Deliveries[index], len(c.rows), c.queue.op == lookUpItems
	item := delivery.first
	if lookingUp {
		item = max(item, delivery.lookFrom)
	}
	for ; item < len(delivery.Items) && len(c.rows) < first+take; item++ {
		if !delivery.isPending(item) || lookingUp && delivery.Items[item].IsChange() {
			continue
		}
		row, before := delivery.Items[item], len(p.inCall)
		if p.inCall[row.Identity()] = struct{}{}; len(p.inCall) == before {
			c.rows, c.owners = c.rows[:first], c.owners[:first]
			return false
		}
		c.rows = append(c.rows, row)
		c.owners = append(c.owners, owner{job: j, delivery: index, item: item})
	}
	return true
}
