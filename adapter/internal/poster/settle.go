package poster

import (
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/breaker"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// settle records what a finished call means for each of its events, and queues their jobs for their next calls.
func (p *Poster) settle(c *call) {
	if c.err == nil {
		c.queue.size.answered(len(c.rows), c.took)
	}
	if c.err == nil && (c.reply.Committed || len(c.duplicates) > 0 || c.queue.op == lookUpItems) {
		c.turn.Operation().Succeeded()
	}
	var next disposition
	switch op := c.queue.op; {
	case op == lookUpItems && errors.Is(c.err, fscd.ErrNoLookUp):
		if p.noLookUpUntil.IsZero() {
			p.Log.Info("the gateway offers no look-up, so duplicates are judged by the ledger alone")
		}
		p.noLookUpUntil, next = time.Now().Add(noLookUpFor), resend
	case c.err != nil:
		next = p.settleFailure(c)
	case op == callFunction:
		next = p.settleStep(c)
	case c.unjudged:
		if !c.reply.RolledBack {
			c.doubtAllBut(nil)
		}
		next = requeue
	case op == lookUpItems:
		next = p.settleLookUp(c)
	case len(c.duplicates) > 0 && len(c.creations()) > 0:
		// Any other objection may follow from the duplicate, and comes again if it does not.
		next = p.settleDuplicates(c)
	case c.reply.Committed && op == writeObjects:
		next = c.commitObjects()
	case c.reply.Committed && len(c.duplicates) == 0:
		next = p.commitItems(c)
	default:
		next = p.settleRejection(c, p.objections(c.reply))
	}
	p.release(c, next)
}

// charge fails an event with err. The circuit breaker spares it the attempt if all events fail.
func (c *call) charge(o owner, err error) {
	o.job.failOn(o.delivery, c.turn.Operation().Charge(o.event().Subject, err))
}

func (c *call) commitObjects() disposition {
	c.queue.size.observe(len(c.rows), 0)
	for _, o := range c.owners {
		o.event().objectsWritten = max(o.event().objectsWritten, o.item+1)
	}
	for _, part := range c.parts {
		for j := part.job; j.written < part.to; j.written++ {
			delivery := &j.Deliveries[j.written]
			delivery.evidence = breaker.Evidence{}
			if j.written == part.to-1 && delivery.objectsWritten < len(delivery.objects) {
				delivery.ObjectFate = ledger.Unsure
				break // the call had only a piece of them
			}
			if len(delivery.objects) > 0 {
				delivery.ObjectFate = ledger.Stored
			}
		}
	}
	return proceed
}

func (p *Poster) commitItems(c *call) disposition {
	c.queue.size.observe(len(c.rows), 0)
	id := ledger.CallID(rand.Text()[:13])
	for _, o := range c.owners {
		p.store(o, id)
	}
	return proceed
}

// doubtAllBut records that FS-CD may have stored the call's rows, but for those that it has refused by name.
func (c *call) doubtAllBut(refused []int) {
	for row, o := range c.owners {
		switch {
		case slices.Contains(refused, row):
		case c.queue.op == createItems:
			o.event().doubt(o.item)
		case c.queue.op == writeObjects:
			o.event().ObjectFate = ledger.Unsure
		case c.queue.op == callFunction:
			c.step.Fate = ledger.Unsure
		}
	}
}

// mayBeStored is doubtAllBut, and also forgets earlier look-ups: an item that they did not find may be there now.
func (c *call) mayBeStored(refused []int) {
	c.doubtAllBut(refused)
	if c.queue.op == createItems {
		for o := range c.events {
			o.event().lookedUp = false
		}
	}
}

// rolledBack counts a refused call, so that the queue's calls shrink while refusals are frequent. The calls of a
// search weigh nothing, since their culprit was counted with the call that began it.
func (c *call) rolledBack(rows, weight int) {
	if c.searching {
		weight = 0
	}
	c.queue.size.observe(rows, weight)
}

// namedWeight is the weight of a rollback with so many named culprits. Smaller
// calls gain nothing where one reply names them all.
func namedWeight(culprits int) int {
	if culprits > 1 {
		return 0
	}
	return namedRollback
}

// settleRejection charges the events that SAP's messages are certainly about.
func (p *Poster) settleRejection(c *call, objections []fscd.Message) disposition {
	rows := c.rowNames()
	if !c.reply.RolledBack {
		var refused []int
		for _, message := range objections {
			if row, named := rows.of(message); named {
				refused = append(refused, row)
			}
		}
		c.mayBeStored(refused)
	}
	if c.alone() {
		c.charge(c.owners[0], p.rejection(objections))
		if _, named := rows.of(objections[0]); named {
			c.rolledBack(len(c.rows), namedRollback)
		} else {
			c.rolledBack(len(c.rows), unnamedRollback)
		}
		return resend
	}

	culprits := map[owner][]fscd.Message{}
	for _, message := range objections {
		row, named := rows.of(message)
		if named {
			o := c.owners[row]
			o.item = 0
			o.merged = slices.ContainsFunc(c.owners, func(other owner) bool { return other.merged && other.job == o.job })
			culprits[o] = append(culprits[o], message)
		} else if p.kindOf(message) != failure.Retry {
			// It may be about a named row too, and would change what happens to its event.
			clear(culprits)
			break
		}
	}
	if len(culprits) == 0 {
		c.rolledBack(0, unnamedRollback)
		return halve
	}
	settled := 0
	for o, messages := range culprits {
		j := o.job
		if o.merged && o.delivery > j.written {
			// A row stands for several events, and the first of them may be refused as well.
			j.objectsTo = j.written + (o.delivery+1-j.written)/2
			continue
		}
		c.charge(o, p.rejection(messages))
		settled += max(len(o.event().Items), 1)
	}
	c.rolledBack(settled, namedWeight(len(culprits)))
	return resend
}

// settleFailure deals with a call that SAP did not answer.
func (p *Poster) settleFailure(c *call) disposition {
	if mayHaveArrived(c.err) {
		c.mayBeStored(nil)
	}
	if c.queue.op != lookUpItems {
		p.holdRows(c)
	}
	works := c.finding == breaker.Works
	if !works {
		// While a gateway is redeployed, its 404 does not mean that it has no look-up.
		p.noLookUpUntil = time.Time{}
	}
	tooLarge := works && len(c.rows) > 1 && (timedOut(c.err) || errors.Is(c.err, failure.ErrTooLarge))
	if c.alone() {
		if tooLarge && p.splits(c.owners[0].event()) {
			c.queue.size.tooLarge(len(c.rows))
			return resend
		}
		return p.settleFailureAlone(c)
	}

	fresh, suspect := true, false
	for o := range c.events {
		evidence := &o.event().evidence
		fresh = fresh && evidence.Fresh()
		evidence.Shared(&c.turn)
		suspect = suspect || evidence.Suspect()
	}
	switch {
	case works && fresh && !c.searching:
		// Most such failures are a lost reply, and no row's fault.
		if tooLarge {
			c.queue.size.tooLarge(len(c.rows))
		}
		return resend
	case works:
		c.rolledBack(0, unnamedRollback)
		return halve
	case suspect:
		return halve
	default:
		return requeue
	}
}

func (p *Poster) settleFailureAlone(c *call) disposition {
	o := c.owners[0]
	verdict := c.err
	o.event().lastFailure = asEvidence(c.err)
	if !failure.Is(verdict, failure.Permanent) {
		verdict = o.event().evidence.Alone(&c.turn, asEvidence(c.err), c.finding)
	}
	switch {
	case verdict != nil:
		c.charge(o, verdict)
		c.rolledBack(len(c.rows), unnamedRollback)
		if timedOut(c.err) {
			c.queue.size.notTheSize()
		}
		return resend
	case c.finding == breaker.Works:
		// A search of one event sends it alone again, which shows whether the failure is its own.
		return halve
	default:
		return requeue
	}
}
