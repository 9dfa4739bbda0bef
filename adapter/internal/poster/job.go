package poster

import (
	"container/list"
	"context"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/breaker"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// Job is consecutive events of one key. Until it has ended it is in exactly one
// place: a queue, a call, a search, a check, or waiting for a hold to end. That
// is what keeps its order.
type Job struct {
	// Once Context.Err() is not nil, no call starts with the job's rows, and it ends when none is in flight.
	Context    context.Context
	Topic      string
	Deliveries []Delivery
	// Owner lets the caller find its own job again. The Poster does not read it.
	Owner any

	// Done is how many events are in FS-CD. If that is not all, Err says why the next one is not.
	Done int
	Err  error

	// The deliveries before written have had their insurance objects written.
	written int
	// limit is the first delivery that has failed.
	limit int
	// withSteps is the first delivery from Done on that has steps, as far as reach has looked.
	withSteps int
	// objectsTo, while it is beyond written, ends the next run of object writes early.
	objectsTo int
	// The deliveries before lookTo are looked up before any more items are sent.
	lookTo int

	inCall bool
	// ended says that the job is the caller's again.
	ended   bool
	unwatch func() bool
	// then, if set, takes the place of handing the ended job back.
	then func()

	// While the job is queued with weight rows, it has a place in one topic's line.
	line   *line
	place  *list.Element
	weight int
}

func (p *Poster) begin(j *Job) {
	j.limit = len(j.Deliveries)
	for i := range j.Deliveries {
		delivery := &j.Deliveries[i]
		delivery.start()
		p.metrics.leftOut(delivery.LeftOut())
		if err := fscd.CheckIdentities(delivery.Items); err != nil {
			j.failOn(i, failure.New(failure.Permanent, failure.Mapping, err))
		}
	}
	j.unwatch = context.AfterFunc(j.Context, func() {
		p.onPacker(func() {
			if !j.inCall {
				p.end(j)
			}
		})
	})
	p.enqueue(j, back)
}

// failOn stops the job at a delivery if err is not nil, and reports whether there was an error. Earlier deliveries
// are still posted.
func (j *Job) failOn(delivery int, err error) bool {
	if err != nil && delivery < j.limit {
		j.limit, j.Err = delivery, err
	}
	return err != nil
}

func (p *Poster) end(j *Job) {
	if j.ended {
		return
	}
	j.leaveQueue()
	j.advance()
	if j.Done < j.limit {
		j.Err = breaker.Interrupted(j.Context)
	}
	j.ended = true
	j.unwatch()
	if j.then != nil {
		j.then()
	} else if !p.sendOwedSteps(j) {
		p.finished = append(p.finished, j)
	}
}

// advance passes the deliveries that need no further call.
func (j *Job) advance() {
	for j.Done < j.limit {
		for j.written < j.reach() && len(j.Deliveries[j.written].objects) == 0 {
			j.written++
		}
		if j.written == j.Done || j.Deliveries[j.Done].pending > 0 || j.Deliveries[j.Done].nextStep() != nil {
			return
		}
		j.Done++
	}
}

// alive reports whether the job has work left that may be sent, and ends it otherwise.
func (p *Poster) alive(j *Job) bool {
	if !j.ended {
		if j.advance(); j.Done >= j.limit || j.Context.Err() != nil {
			p.end(j)
		}
	}
	return !j.ended
}

// span returns the deliveries that are ready for an operation.
func (j *Job) span(op operation) (from, to int) {
	switch op {
	case callFunction:
		return j.Done, j.Done + 1
	case writeObjects:
		if j.objectsTo > j.written {
			return j.written, min(j.objectsTo, j.reach())
		}
		return j.written, j.reach()
	case lookUpItems:
		from, to = j.Done, min(j.lookTo, j.limit)
		for from < to && !j.Deliveries[from].needsLookUp() {
			from++
		}
		return from, to
	default:
		return j.Done, min(j.written, j.limit)
	}
}

// enqueue queues an idle job for its next call: step, objects, look-up, check or items.
func (p *Poster) enqueue(j *Job, at end) {
	if !p.alive(j) {
		return
	}
	if step := j.dueStep(); step != nil {
		p.stepQueue(step.Function, j.Deliveries[j.Done].Retried).push(j, 1, at)
		return
	}
	if j.Done == j.written {
		p.queueFor(writeObjects, j).push(j, len(j.Deliveries[j.Done].objects), at)
		return
	}
	head := &j.Deliveries[j.Done]
	if p.takeConfirmed(head); head.pending == 0 {
		p.enqueue(j, at)
		return
	}
	switch {
	case head.PostedBefore && !p.repeats.restored:
		// Sending it first would only cost a refused call.
		j.lookTo = max(j.lookTo, j.written)
	case p.splits(head):
		// Its first calls would be committed before a later one showed a conflict.
		j.lookTo = max(j.lookTo, j.Done+1)
	}
	if from, to := j.span(lookUpItems); from < to && p.looksUp() {
		p.queueFor(lookUpItems, j).push(j, p.weigh(j.Deliveries[from:to]), at)
		return
	}
	j.lookTo = 0
	items := p.queueFor(createItems, j)
	switch call := p.callToCheck(head); {
	case call != "":
		p.repeats.await(call, j)
	case head.singles > 0:
		p.searches = append(p.searches, search{queue: items, suspects: []part{{j, j.Done + 1}}})
	default:
		from, to := j.span(createItems)
		items.push(j, p.weigh(j.Deliveries[from:to]), at)
	}
}

func (p *Poster) queueFor(op operation, j *Job) *queue {
	if j.Deliveries[j.Done].Retried {
		return p.queues[len(operationNames)+int(op)]
	}
	return p.queues[op]
}

// splits reports whether an event is too large for one call.
func (p *Poster) splits(delivery *Delivery) bool {
	return len(delivery.Items) > p.Config.MaxItemsPerCall
}

// weigh returns about how many rows consecutive deliveries can give one call.
func (p *Poster) weigh(deliveries []Delivery) int {
	rows := 0
	for i := 0; i < len(deliveries) && rows < p.Config.MaxItemsPerCall && (i == 0 || p.wholeCalls); i++ {
		rows += deliveries[i].pending
	}
	return rows
}

// store marks an item as posted, after FS-CD has committed its call.
func (p *Poster) store(o owner, call ledger.CallID) {
	delivery := o.event()
	delivery.evidence = breaker.Evidence{}
	if delivery.Items[o.item].IsChange() {
		delivery.settle(o.item, ledger.Stored, "")
		p.metrics.changed.Inc()
	} else {
		delivery.settle(o.item, ledger.Stored, call)
		p.metrics.created.Inc()
	}
}
