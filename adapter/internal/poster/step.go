package poster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/breaker"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// An event with steps shares no call with another event of its key: its steps,
// objects and items go in turn, after all earlier events and before all later ones.

// reach returns the first delivery whose objects and items must wait, for a step or after a failure.
func (j *Job) reach() int {
	for j.withSteps < j.limit && (j.withSteps < j.Done || len(j.Deliveries[j.withSteps].Steps) == 0) {
		j.withSteps++
	}
	if j.withSteps == j.Done && j.Done < j.limit {
		if next := j.Deliveries[j.Done].nextStep(); next == nil || next.AfterItems {
			return j.Done + 1
		}
	}
	return min(j.withSteps, j.limit)
}

func (d *Delivery) nextStep() *ledger.Step {
	for d.stepsDone < len(d.Steps) && d.Steps[d.stepsDone].Fate == ledger.Unchanged {
		d.stepsDone++
	}
	if d.stepsDone == len(d.Steps) {
		return nil
	}
	return &d.Steps[d.stepsDone]
}

// dueStep returns the step that is the job's next call, or nil.
func (j *Job) dueStep() *ledger.Step {
	head := &j.Deliveries[j.Done]
	if next := head.nextStep(); next != nil && (!next.AfterItems || j.written > j.Done && head.pending == 0) {
		return next
	}
	return nil
}

// stepQueue returns a function's queue. Each has its own circuit breaker, since each may be another service in SAP.
func (p *Poster) stepQueue(function string, retried bool) *queue {
	at := slices.IndexFunc(p.queues, func(q *queue) bool { return q.op == callFunction && q.name == function && q.retried == retried })
	if at >= 0 {
		return p.queues[at]
	}
	return p.addQueue(callFunction, function, retried, 1)
}

// subjectField marks the row that stands for a step in a call and in a hold.
const subjectField = "step's subject"

func rowOf(step *ledger.Step) fscd.Row {
	text, _ := json.Marshal(step.Call) // only strings
	return fscd.Row{{Field: subjectField, Value: step.Subject}, {Value: string(text)}}
}

// packStep gives an empty call the job's next step, and returns where it stopped.
func packStep(c *call, j *Job) int {
	if len(c.rows) > 0 {
		return j.Done
	}
	delivery := &j.Deliveries[j.Done]
	if j.failOn(j.Done, delivery.evidence.Reconsider(&c.turn, delivery.lastFailure)) {
		return j.Done + 1
	}
	c.step = j.dueStep()
	c.rows = append(c.rows, rowOf(c.step))
	c.owners = append(c.owners, owner{job: j, delivery: j.Done})
	return j.Done + 1
}

// callStep makes the call of a step, and gives SAP's answer as the reply to one row.
func (p *Poster) callStep(ctx context.Context, c *call) (fscd.Reply, error) {
	caller, calls := p.Client.(fscd.Caller)
	if !calls {
		return fscd.Reply{}, fscd.NotSent(errors.New("the mapping has steps, and the site's own client does not implement fscd.Caller"), 0)
	}
	ctx, cancel := context.WithTimeout(ctx, p.Config.Timeout)
	defer cancel()
	var result fscd.Result
	err := failure.Guard(func() (err error) {
		result, err = caller.Call(ctx, c.step.Call)
		return err
	})
	c.doneAlready = err == nil && !result.Committed && c.step.IsDoneAlready(result)
	if err != nil || result.Committed || c.doneAlready {
		return fscd.Reply{Committed: err == nil}, err
	}
	objections := slices.DeleteFunc(slices.Clone(result.Messages), func(m fscd.Message) bool { return !m.IsError() })
	if len(objections) == 0 && result.Exception == "" {
		return fscd.Reply{}, failure.Unsure(fscd.System, errNoVerdict)
	} else if len(objections) == 0 {
		objections = []fscd.Message{{Type: "E", ID: result.Exception}}
	}
	return fscd.Reply{Messages: objections}, nil
}

// settleStep deals with a step that SAP has answered.
func (p *Poster) settleStep(c *call) disposition {
	o := c.owners[0]
	if c.reply.Committed {
		if c.step.Fate = ledger.Stored; c.doneAlready {
			c.step.Fate = ledger.Duplicate
		}
		o.event().stepsDone++
		o.event().evidence = breaker.Evidence{}
		return proceed
	}
	refusal := failure.Of(p.rejection(c.reply.Messages))
	refusal.Err = fmt.Errorf("%w, in the step %s (%s)", refusal.Err, c.step.Name, c.step.Function)
	isLock := func(m fscd.Message) bool { return fscd.MessageName(m.ID, m.Number) == fscd.LockMessage }
	if refusal.Kind == failure.Retry && slices.ContainsFunc(c.reply.Messages, isLock) {
		// The lock may be that of the adapter's own session whose reply was lost, and lasts until SAP ends that.
		refusal.Kind = failure.Wait
	}
	c.charge(o, refusal)
	return resend
}

// sendOwedSteps reports whether a failed job must wait for its ledger.Entry.OwedSteps, and hands it back after them.
// Its event may be discarded, and SAP would then keep the old state for good.
func (p *Poster) sendOwedSteps(j *Job) bool {
	if j.Done == len(j.Deliveries) {
		return false
	}
	failed := &j.Deliveries[j.Done]
	owed := failed.OwedSteps()
	if len(owed) == 0 {
		return false
	}
	rest := &ledger.Entry{}
	for _, step := range owed {
		rest.Steps = append(rest.Steps, *step)
	}
	sequel := &Job{Context: j.Context, Topic: j.Topic, Deliveries: []Delivery{{Entry: rest, Subject: failed.Subject, Trace: failed.Trace}}}
	sequel.then = func() {
		for i, step := range owed {
			step.Fate = rest.Steps[i].Fate
		}
		if sequel.Err != nil {
			j.Err = withOldStateLeft(j.Err, sequel.Err)
		}
		p.finished = append(p.finished, j)
	}
	// Not at once, since a call may be being packed.
	go p.Post([]*Job{sequel})
	return true
}

// withOldStateLeft returns an event's failure if its owed steps have failed too. While that may pass, the event must come again.
func withOldStateLeft(own, owed error) error {
	if failure.Is(own, failure.Interrupted) || failure.Is(owed, failure.Interrupted) {
		return failure.New(failure.Interrupted, failure.Unclassified, errors.Join(own, owed))
	}
	both := *failure.Of(own)
	both.Err = fmt.Errorf("%w. SAP is left in this event's state, also after a discard, since a newer event's step has failed: %w", own, owed)
	if failure.Is(owed, failure.Wait) {
		both.Kind = failure.Wait
	}
	return &both
}
