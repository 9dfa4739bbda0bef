package adapter

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// addAnswers completes the entries of what was with the poster, and tells the engine of them.
func (a *Adapter) addAnswers(batch *ledger.Batch, jobs []*job) {
	var updates []*ledger.Update
	for _, j := range jobs {
		updates = append(updates, j.noteOutcomes()...)
	}
	look := func(ctx context.Context) error { return a.ledger.NoteOvertaken(ctx, updates) }
	if len(updates) > 0 && a.ledger.read(allEnded(jobs), look) != nil {
		for _, update := range updates {
			update.AssumeOvertaken()
		}
	}
	for _, j := range jobs {
		j.stopAtOvertaken()
		for i, delivery := range j.sending.Deliveries {
			if e := &j.events[j.Done+i]; !e.sendsNothing() {
				delivery.Holds = a.poster.HoldsOn(delivery.Entry)
				_ = batch.Add(delivery.Entry) // it refuses only what has no answer
				e.report(delivery.Entry)
			}
		}
	}
}

// noteOutcomes returns the updates of the deliveries that have one.
func (j *job) noteOutcomes() (updates []*ledger.Update) {
	now := time.Now().UTC()
	for i, delivery := range j.sending.Deliveries {
		e, entry := &j.events[j.Done+i], delivery.Entry
		entry.Outcome, entry.Ended = ledger.Stopped, now
		if i < j.sending.Done {
			entry.Outcome = ledger.Posted
		} else if i == j.sending.Done && !e.sendsNothing() && !failure.Is(j.sending.Err, failure.Interrupted) && !errors.Is(j.sending.Err, errRaced) {
			j.sending.Err = e.noteFailure(entry, j.sending.Err)
		}
		if e.update.Entry == entry {
			updates = append(updates, &e.update)
		}
	}
	return updates
}

// stopAtOvertaken keeps an overtaken delivery from ending, as posted or as a dead letter. Those behind it then come again too, as
// after a crash. If it is behind one that has failed, that one comes again and mends the object that they share.
func (j *job) stopAtOvertaken() {
	sent := j.sending
	for i, delivery := range slices.Backward(sent.Deliveries) {
		if len(delivery.Overtaken) == 0 {
			continue
		}
		delivery.Outcome, delivery.Reason, delivery.Code = ledger.Stopped, "", ""
		if e := &j.events[j.Done+i]; i < sent.Done || !failure.Is(sent.Err, failure.Interrupted) && !failure.Is(sent.Err, failure.Wait) {
			sent.Done, sent.Err = min(i, sent.Done), e.comeAgain(errors.New("it is sent again, since "+e.update.OvertakenBy))
		}
	}
}

// noteFailure returns the failure that the event is charged with.
func (e *event) noteFailure(entry *ledger.Entry, err error) error {
	e.Memo = cmp.Or(memoOf(entry), e.Memo)
	if entry.FallsBack() {
		return failure.New(failure.Wait, failure.Rejected, errors.Join(errors.New("the event failed with a later event's fields or steps"), err))
	}
	cause := failure.Of(err)
	entry.Outcome, entry.Reason, entry.Code = ledger.Failed, string(cause.Reason), cause.Code
	if cause.Reason == failure.Rejected || cause.Reason == failure.Conflict {
		entry.Outcome = ledger.Refused
	}
	if cause.Reason == failure.Rejected && entry.LeftOut() > 0 {
		// Someone may have changed the object in SAP, and the next try writes it.
		return failure.New(failure.Wait, failure.Rejected, errors.Join(errors.New("the event was refused without the write of its unchanged insurance object"), err))
	}
	return err
}

func (e *event) report(entry *ledger.Entry) {
	e.Report.Detail = &Detail{Posting: entry.Posting(), Mapping: entry.Mapping}
	e.Report.References = make([]string, len(entry.Items))
	for i, item := range entry.Items {
		if e.Report.References[i] = item.Get("POSNR"); entry.Results[i].Fate == ledger.Duplicate {
			e.Report.Duplicates = append(e.Report.Duplicates, item.Get("POSNR"))
		}
	}
}
