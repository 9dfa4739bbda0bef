package adapter

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/internal/poster"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/breaker"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// Detail is the stream.Report.Detail of an event that was mapped.
type Detail struct {
	Posting fscd.Posting
	// Mapping is the version of the mapping that made it.
	Mapping string
}

// toRecord is the jobs that wait for the next write to the ledger.
type toRecord struct {
	mu sync.Mutex
	// mapped have rows that are about to leave, and answered come from the poster.
	mapped, answered []*job
	// wake has room for one signal.
	wake chan struct{}
}

func (t *toRecord) add(to *[]*job, jobs ...*job) {
	t.mu.Lock()
	*to = append(*to, jobs...)
	t.mu.Unlock()
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

func (t *toRecord) take() (mapped, answered []*job) {
	t.mu.Lock()
	defer t.mu.Unlock()
	mapped, answered, t.mapped, t.answered = t.mapped, t.answered, nil, nil
	return mapped, answered
}

// posted takes jobs back from the poster.
func (a *Adapter) posted(posted []*poster.Job) {
	a.withPoster.remove(posted)
	jobs := make([]*job, len(posted))
	for i := range posted {
		jobs[i], _ = posted[i].Owner.(*job)
	}
	a.toRecord.add(&a.toRecord.answered, jobs...)
}

// busyWriteInterval spaces the writes while several jobs come at once. The poster has others
// to send meanwhile, and a write for every few events would cost the brokers far more.
const busyWriteInterval = 10 * time.Millisecond

// record writes to the ledger until ctx ends. Each write takes all that has gathered during the last.
func (a *Adapter) record(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.toRecord.wake:
		}
		mapped, answered := a.toRecord.take()
		next := time.Now().Add(busyWriteInterval)
		if a.recordBatch(mapped, answered); len(mapped)+len(answered) > 1 {
			time.Sleep(time.Until(next))
		}
	}
}

// recordBatch stores rows before they go to the poster, and answers before their jobs go back to the engine.
func (a *Adapter) recordBatch(mapped, answered []*job) {
	defer a.ledger.Deciding()()
	_ = a.noteItemsBefore(answered) // An answer is worth recording without it.
	batch := a.ledger.NewBatch()
	a.addAnswers(batch, answered)
	mapped, err := a.addAttempts(batch, mapped, answered)
	if err != nil {
		abandon(mapped, err)
		mapped = nil
	}
	all := slices.Concat(mapped, answered)
	if len(all) == 0 {
		return
	}
	if err := a.ledger.persist(allEnded(all), "write", batch.Write); err != nil {
		abandon(all, err)
		return
	}

	var sending []*poster.Job
	var goingOn, ended []*job
	for _, j := range a.withdrawRaced(mapped) {
		if len(j.sending.Deliveries) > 0 {
			sending = append(sending, j.sending)
		} else {
			ended = append(ended, j)
		}
	}
	for _, j := range answered {
		if j.Done, j.Err = j.Done+j.sending.Done, j.sending.Err; j.Err == nil && j.Done < j.ready {
			goingOn = append(goingOn, j)
		} else {
			ended = append(ended, j)
		}
	}
	a.withPoster.add(sending)
	a.poster.Post(sending)
	a.toRecord.add(&a.toRecord.mapped, goingOn...)
	finish(ended)
}

// addAttempts gives each job its next deliveries, and adds their entries to the batch. It returns the jobs that no limit holds.
func (a *Adapter) addAttempts(batch *ledger.Batch, jobs, answered []*job) ([]*job, error) {
	a.setAside(jobs)
	for _, j := range jobs {
		a.nextDeliveries(j)
	}
	if err := a.compareWithLedger(jobs); err != nil {
		return jobs, err
	}
	if err := a.noteItemsBefore(jobs); err != nil {
		return jobs, err
	}
	if err := a.keepWaiting(jobs); err != nil {
		return jobs, err
	}
	jobs, err := a.applyLimits(jobs, answered)
	if err != nil {
		return jobs, err
	}
	if err := a.leaveOutUnchanged(jobs); err != nil {
		return jobs, err
	}
	for _, j := range jobs {
		for i, delivery := range j.sending.Deliveries {
			e := &j.events[j.Done+i]
			if e.sendsNothing() {
				continue
			}
			if e.err == nil {
				delivery.Holds = a.poster.HoldsOn(delivery.Entry)
				if err := batch.Add(delivery.Entry); err != nil {
					e.err = failure.New(failure.Permanent, failure.TooLarge, err)
				}
			}
			if e.err != nil {
				j.ready, j.sending.Deliveries = j.Done+i, j.sending.Deliveries[:i]
				break
			}
		}
	}
	return jobs, nil
}

// nextDeliveries stops before an event that needs an earlier one's answer in the ledger:
// one that touches the same item, or is older and must not undo what that one writes. Steps wait
// too: recorded early, they would look sent after a crash, and stand in for the earlier event's. So does an
// old event with another object: if that were overtaken behind a dead letter, nothing would mend it.
func (a *Adapter) nextDeliveries(j *job) {
	j.sending = &poster.Job{Context: j.Context, Topic: j.Events[0].Topic, Owner: j}
	if j.Context.Err() != nil {
		j.Err = breaker.Interrupted(j.Context)
		return
	}
	touched := map[fscd.Identity]bool{}
	var newest ledger.Stamp
	for i := j.Done; i < j.ready; i++ {
		e := &j.events[i]
		delivery := poster.Delivery{Subject: subjectOf(e.Event), Published: e.Published, Trace: e.span.SpanContext()}
		if e.sendsNothing() {
			delivery.Entry = &ledger.Entry{}
		} else {
			older := e.origin.First != 0 && e.origin.First < newest || newest != 0 && (e.origin.IsOutOfTurn() || e.repeat && e.past.Last.EverPosted())
			goesFirst := i > j.Done && (len(e.posting.Steps) > 0 || e.isOld() && !e.sharesObjectsWith(&j.events[i-1]))
			if older || goesFirst || slices.ContainsFunc(e.posting.Items, func(item fscd.Row) bool { return touched[item.Identity()] }) {
				return
			}
			var err error
			if delivery.Entry, err = a.newEntry(e, j.rules.Version()); err != nil {
				j.failAt(i, err)
				return
			}
			if !delivery.RepeatsPosted() {
				newest = max(newest, delivery.Event.First)
			}
			delivery.Retried = e.past.Last != nil && e.past.Last.HasFailed()
		}
		for n := 0; n < len(delivery.Items) && i+1 < j.ready; n++ {
			touched[delivery.Items[n].Identity()] = true
		}
		j.sending.Deliveries = append(j.sending.Deliveries, delivery)
	}
}

// sharesObjectsWith reports whether the other event writes all insurance objects that this one does.
func (e *event) sharesObjectsWith(other *event) bool {
	return !slices.ContainsFunc(e.posting.Objects, func(own fscd.Row) bool {
		return !slices.ContainsFunc(other.posting.Objects, func(row fscd.Row) bool { return row.Get("INSOBJECT") == own.Get("INSOBJECT") })
	})
}
