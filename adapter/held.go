package adapter

import (
	"context"
	"errors"
	"sync"

	"github.com/IBM/sarama"
	"golang.org/x/sync/errgroup"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/mapping"
)

var _ stream.Estimator = (*Adapter)(nil)

// Basis implements stream.Estimator.
func (a *Adapter) Basis() string { return a.mapping().Version() }

// EstimateMoney implements stream.Estimator.
func (a *Adapter) EstimateMoney(ctx context.Context, events []*stream.Event) []*fscd.Totals {
	money := make([]*fscd.Totals, len(events))
	// Without the ledger all stay unknown, and the engine asks again.
	_ = a.Estimate(ctx, a.ledger.Ledger, events, func(i int, unposted fscd.Posting, err error) {
		if err == nil {
			money[i] = new(unposted.Held())
		}
	})
	return money
}

// Estimate gives visit, one call at a time, the items and steps that each event has yet to post, or why they are not known.
// They are those of its last attempt in the ledger. If it has none, or was mapped afresh since, it is read and mapped. Nothing is sent or stored.
// An Adapter that posts makes one read at a time, and only when no event waits for that source.
func (a *Adapter) Estimate(ctx context.Context, record *ledger.Ledger, events []*stream.Event, visit func(int, fscd.Posting, error)) error {
	routed, err := a.routeForEstimate(ctx, record, events)
	if err != nil {
		return err
	}
	var visiting sync.Mutex
	var readers errgroup.Group
	if readers.SetLimit(defaultReads); a.poster != nil {
		readers.SetLimit(1)
	}
	for i, e := range routed {
		readers.Go(func() error {
			unposted, err := a.unposted(ctx, e)
			visiting.Lock()
			defer visiting.Unlock()
			visit(i, unposted, err)
			return nil
		})
	}
	return errors.Join(readers.Wait(), ctx.Err())
}

// routeForEstimate returns the events with their routes and pasts. A payment return counts as ignored, since it posts nothing.
func (a *Adapter) routeForEstimate(ctx context.Context, record *ledger.Ledger, events []*stream.Event) ([]*event, error) {
	// A group that only the first release has run has no ledger.
	if err := record.Sync(ctx); err != nil && !errors.Is(err, sarama.ErrUnknownTopicOrPartition) {
		return nil, err
	}
	rules, routed := a.rules(), make([]*event, len(events))
	var known []*event
	var origins []*ledger.Event
	for i, next := range events {
		if a.isReturn(next.Topic) {
			next.Report.Ignored, routed[i] = true, &event{Event: next}
			continue
		}
		value, cached := a.decodeCached(rules, next)
		if !cached {
			value.err = failure.Guard(func() (err error) {
				value.Record, err = a.registry.Decode(ctx, a.format(rules, next), &next.Record)
				return err
			})
		}
		if routed[i] = new(routeEvent(rules, next, value)); record.MayKnow(&routed[i].origin) {
			known, origins = append(known, routed[i]), append(origins, &routed[i].origin)
		}
	}
	if len(known) == 0 {
		return routed, nil
	}
	pasts, err := record.Pasts(ctx, origins, func(*ledger.Entry) error { return nil })
	for i, e := range known {
		if e.Mapped == "" {
			e.takePast(pasts[i])
		} else {
			e.past = pasts[i]
		}
	}
	return routed, err
}

func (a *Adapter) unposted(ctx context.Context, e *event) (posting fscd.Posting, err error) {
	if e.isFailedCopy() {
		return posting, errMayBeLost
	}
	if posting, known := e.unposted(); known && (e.Mapped == "" || e.Report.Ignored) {
		return posting, nil
	} else if e.err != nil {
		return posting, e.err
	}
	first, err := a.sourceOf(e.routed.Details)
	if err != nil {
		return posting, err
	}
	room := claim{budget: a.budget}
	defer room.shrink(0)
	for {
		mapped := make(chan error, 1)
		r := newReading(ctx, a, e.Event, e.routed, first, &room)
		r.noWait, r.spare, r.done = true, a.poster != nil, func(result fscd.Posting, err error) {
			posting = result
			mapped <- err
		}
		r.next()
		err := <-mapped
		if unmet, stopped := errors.AsType[*mapping.Unmet](err); stopped {
			return e.restOf(unmet.Posting), nil
		}
		// Only a tool waits for room in memory. Beside posting, the estimate is made another time.
		if lack, lacks := errors.AsType[*noRoomError](err); !lacks || r.spare || room.await(ctx, lack.bytes) != nil {
			return e.restOf(posting), err
		}
	}
}

// unposted returns what the event has yet to post, if its route or its past tells that.
func (e *event) unposted() (posting fscd.Posting, known bool) {
	last := e.past.Last
	switch {
	case e.Report.Ignored:
		return posting, true
	case last == nil:
		return posting, false
	case last.EverPosted() && !e.Recorded && !e.Reread:
		return posting, true // It is a copy of an event that was posted.
	case last.HasFailed() || len(last.Overtaken) > 0 || !last.EverPosted():
		return last.Unconfirmed(), true
	}
	return last.OwnPosting(), true // A repost says that FS-CD may have lost it.
}

var errMayBeLost = errors.New("the event was posted before, and FS-CD has its money unless it was restored since")

// isFailedCopy reports whether the event's last attempt, which failed, repeated a posted one without a repost asking for it.
func (e *event) isFailedCopy() bool {
	last := e.past.Last
	return last != nil && last.Event.Partition == e.Partition && last.Event.Offset == e.Position() && e.mayBeLost(last) && last.HasFailed()
}

// mayBeLost reports whether a failed attempt has money that FS-CD lacks only if it was restored.
func (e *event) mayBeLost(attempt *ledger.Entry) bool {
	return attempt.PostedBefore && !e.Recorded && !e.Reread && !attempt.Unconfirmed().Held().IsZero()
}

// heldOf returns the money of restOf.
func (e *event) heldOf(mapped fscd.Posting) *fscd.Totals { return new(e.restOf(mapped).Held()) }

// restOf returns what the event has just been mapped to, less what its last attempt has left in FS-CD.
func (e *event) restOf(mapped fscd.Posting) fscd.Posting {
	unsent := ledger.Entry{Items: mapped.Items, Results: make([]ledger.Result, len(mapped.Items)), Steps: ledger.NewSteps(mapped.Steps)}
	if e.past.Last != nil {
		unsent.NoteConfirmed(e.past.Last)
	}
	return unsent.Unconfirmed()
}

// noteHeld tells the engine the money of the event that the job has failed on.
func (j *job) noteHeld() {
	if j.Err == nil || j.Done >= len(j.events) {
		return
	}
	e := &j.events[j.Done]
	recorded, known := e.unposted()
	unmet, stopped := errors.AsType[*mapping.Unmet](e.err)
	cause := failure.Of(j.Err)
	switch sent := j.sending; {
	case sent != nil && sent.Err != nil && sent.Done < len(sent.Deliveries):
		failed := sent.Deliveries[sent.Done].Entry
		if e.Report.Held = new(failed.Unconfirmed().Held()); e.mayBeLost(failed) {
			e.Report.Held = new(fscd.UnknownAmounts(1)) // see errMayBeLost
		}
	case stopped:
		e.Report.Held, e.Report.Mapped = e.heldOf(unmet.Posting), unmet.Posting.MoneyDigest()
	case !e.repeat && (len(e.posting.Items)+len(e.posting.Steps) > 0 || cause.Reason == failure.IdentityChanged || cause.Code == notAsApproved):
		// A replay would post these rows, not those of an earlier attempt, so they are what an approver must see.
		e.Report.Held, e.Report.Mapped = e.heldOf(e.posting), e.posting.MoneyDigest()
	case e.isFailedCopy():
		e.Report.Held = new(fscd.UnknownAmounts(1)) // see errMayBeLost
	case known:
		e.Report.Held = new(recorded.Held())
	case e.err != nil:
		// An estimate would only repeat the read that has just failed.
		e.Report.Held = new(fscd.UnknownAmounts(1))
	}
}
