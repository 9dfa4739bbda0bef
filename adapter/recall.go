package adapter

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// recall finds out which of the jobs' events have been sent before. For new
// events, which are nearly all, that takes no call.
func (a *Adapter) recall(jobs []*job) error {
	if err := a.catchUp(jobs); err != nil {
		return err
	}
	var known []*event
	for _, j := range jobs {
		// One that the mapping no longer routes may still be a repeat.
		for i := range j.events {
			if e := &j.events[i]; a.ledger.MayKnow(&e.origin) {
				known = append(known, e)
			}
		}
	}
	if len(known) == 0 {
		return nil
	}
	err := a.ledger.read(allEnded(jobs), func(ctx context.Context) error { return a.loadPasts(ctx, known) })
	for _, j := range jobs {
		if i := slices.IndexFunc(j.events, func(e event) bool { return e.err != nil }); i >= 0 {
			j.ready = i
		}
	}
	return err
}

// takePast decides whether the event stays out, is sent as recorded, or is mapped afresh.
func (e *event) takePast(past ledger.Past) {
	past = e.withRecorded(past)
	e.past = past
	last, discard := past.Last, past.Discard
	if earlier := cmp.Or(last, past.Earliest); earlier != nil {
		e.origin.TakeAge(&earlier.Event)
	}
	switch {
	case last != nil && last.IsErased() && (last.EverPosted() || e.recorded != nil):
		// Its rows are gone, and mapping it afresh would bring them back.
		e.repeat, e.posting, e.Report.Ignored, e.err = false, fscd.Posting{}, true, nil
	case e.Replayed && e.recorded == nil && !e.replayHasBegun():
		// An operator has mended something, so the event is mapped afresh: once, and not again after a crash.
	case discard != nil && e.recorded == nil && !e.origin.Time.After(discard.At):
		// The discard was meant for this copy too. One that the source sends afterwards is a new request.
		e.Report.Ignored, e.err = true, nil
	case last != nil && !last.IsErased() && last.MustBeRepeated():
		e.repeat, e.posting, e.Report.Ignored = true, last.OwnPosting(), false
		e.err = nil
		// A later change may be in FS-CD without an answer. This one would undo it, and cannot take its fields: FS-CD may refuse that event.
		if e.finished = slices.ContainsFunc(last.Items, fscd.Row.IsChange) && e.lacksOnlyItsCommit(); e.finished {
			e.report(last)
			e.Report.Duplicates = e.Report.References
		}
	}
}

// replayHasBegun reports whether the last attempt belongs to the replay that is asked for, as after a crash.
func (e *event) replayHasBegun() bool {
	last := e.past.Last
	return last != nil && !last.Replay.IsZero() && last.Replay.Equal(e.Requested)
}

// lacksOnlyItsCommit reports whether the record was posted and is read again by accident, so that nobody relies on it to mend a restored SAP.
func (e *event) lacksOnlyItsCommit() bool {
	last := e.past.Last
	asked := e.Rewound.IsZero() || !last.Rewound.Equal(e.Rewound) || e.Late || e.Recorded || e.Reread || !e.Requested.IsZero()
	// If the last attempt is that of a later copy, this record was finished before it.
	return !asked && last.Outcome == ledger.Posted && last.Event.Partition == e.Partition && last.Event.Offset >= e.Offset && e.Position() >= 0
}

// newEntry returns the attempt that is to be recorded for a mapped event, unless it could post an item a second time.
func (a *Adapter) newEntry(e *event, mappingVersion string) (*ledger.Entry, error) {
	unapproved := e.checkApproved()
	entry := a.ledger.NewEntry(e.origin, ledger.Sending)
	entry.Mapping, entry.Repeat, entry.BesideReplay = mappingVersion, e.repeat, e.past.Beside != nil
	entry.Alike = e.past.Alike != nil
	entry.Objects, entry.Items, entry.Results = e.posting.Objects, e.posting.Items, make([]ledger.Result, len(e.posting.Items))
	last := e.past.Last
	entry.AgeUnknown = last != nil && last.AgeUnknown || e.Late && !e.repeat && !a.knowsNewer(e.Event)
	if entry.AgeUnknown && !e.repeat {
		e.leaveOutState(entry)
	}
	if entry.Steps = ledger.NewSteps(e.posting.Steps); e.repeat {
		entry.Objects, entry.Steps = last.ToRepeat()
	}
	if slices.ContainsFunc(entry.Items, fscd.Row.IsChange) {
		entry.Rewound = e.Rewound
	}
	a.ledger.NoteReused(entry, last)
	if last != nil {
		entry.NoteOwed(last)
		entry.Mended = !e.Late && (!e.repeat && last.HasFailed() || last.Mended && last.Outcome != ledger.Posted)
	}
	if e.Replayed {
		entry.Replay = e.Requested
	}
	// If the event maps to something else by now, it fails again, and so shows that.
	if e.AcceptNewIdentities && !e.repeat && e.Mapped == e.posting.MoneyDigest() {
		// The operator has vouched only for the attempts before this replay.
		if e.Memo = ""; !e.replayHasBegun() {
			entry.NewIdentities = true
			return entry, nil
		}
	}
	entry.PostedBefore = last != nil && last.EverPosted()
	// A posted event may have come again because FS-CD has lost it.
	if last != nil && last.Outcome != ledger.Posted {
		entry.NoteConfirmed(last)
	}
	if err := keepPayments(entry, last); err != nil {
		return nil, err
	}
	for _, rival := range e.past.Rivals {
		if err := cmp.Or(keepIdentities(entry, rival), keepPayments(entry, rival)); err != nil {
			return nil, err
		}
	}
	switch {
	case e.repeat:
		entry.NoteRepeated(last)
		return entry, nil
	case last != nil && last.MayHaveItems():
		return entry, cmp.Or(keepIdentities(entry, last), unapproved)
	}
	return entry, cmp.Or(keepNotedIdentities(entry, e.Memo), unapproved)
}

const notAsApproved = "not-as-approved"

// checkApproved refuses other money than the approver of a replay saw, with or without what FS-CD has already.
func (e *event) checkApproved() error {
	if e.Approved == "" {
		return nil
	}
	now := e.heldOf(e.posting).InWords()
	if e.Approved == now || e.Approved == e.posting.Held().InWords() {
		return nil
	}
	return &failure.Error{Kind: failure.Permanent, Reason: failure.Mapping, Code: notAsApproved, Err: fmt.Errorf(
		"the replay was approved for %s, and now maps to %s, so nothing was sent. If that is right, ask for it again", e.Approved, now)}
}

// keepIdentities refuses rows that lack an identity which may be in FS-CD: its replacement would be posted beside it.
func keepIdentities(entry, last *ledger.Entry) error {
	places := make(map[fscd.Identity]int, len(entry.Items))
	for i, item := range entry.Items {
		places[item.Identity()] = i
	}
	for i, earlier := range last.Items {
		if !last.MayBeInFSCD(i) {
			continue
		}
		place, kept := places[earlier.Identity()]
		if !kept {
			return identityChanged("an item with "+earlier.Identity().String(), entry.Items)
		}
		entry.Results[place].Earlier = true
	}
	return nil
}

// keepPayments is keepIdentities for the money that steps move.
func keepPayments(entry, last *ledger.Entry) error {
	if last == nil {
		return nil
	}
	steps, ids := last.Payments()
	if i := entry.KeepPayments(ids); i >= 0 {
		return paymentChanged(fmt.Sprintf("%s %s in the step %s on %q", steps[i].Amount, steps[i].Currency, steps[i].Name, steps[i].Subject))
	}
	return nil
}

func paymentChanged(earlier string) error {
	return failure.New(failure.Permanent, failure.IdentityChanged, fmt.Errorf(
		"an earlier attempt may have moved %s, and the event no longer maps to that call. Look for the payment in SAP. "+
			"If it is not there, once it is reversed, or if SAP will answer the new call as done already, use `dlq replay --accept-new-identities`. "+
			"To send no more of the event, use `dlq discard`", earlier))
}

func identityChanged(earlier string, items []fscd.Row) error {
	now := "no items"
	if len(items) > 0 {
		now = fmt.Sprintf("%d, the first with %s", len(items), items[0].Identity())
	}
	return failure.New(failure.Permanent, failure.IdentityChanged, fmt.Errorf(
		"an earlier attempt may have posted %s, and the event now maps to others (%s). "+
			"Look for the earlier items in FS-CD. If they are there and right, use `dlq discard`. "+
			"If they are not there, or once they are reversed, use `dlq replay --accept-new-identities`", earlier, now))
}

// compareWithLedger is for the deliveries whose event is not new. It brings their objects and changes
// up to date, and fails those with no id that look like a copy whose partner has changed.
func (a *Adapter) compareWithLedger(jobs []*job) error {
	reach := a.ledger.Reach()
	var updates []*ledger.Update
	var alike, updated []*event
	var attempts []*ledger.Entry
	for _, j := range jobs {
		for i, delivery := range j.sending.Deliveries {
			e := &j.events[j.Done+i]
			if e.sendsNothing() {
				continue
			}
			// The ledger may lack an event that was finished before it began, or that a rewind has brought again.
			complete := slices.MaxFunc([]time.Time{reach, e.Rewound}, time.Time.Compare)
			if e.isOld() || a.ledger.MayBeOutdated(delivery.Entry, complete) {
				e.update = ledger.Update{Entry: delivery.Entry, WithUnsure: !e.Parked}
				updates, updated = append(updates, &e.update), append(updated, e)
			}
			if e.past.MayBeCopy() && !delivery.NewIdentities {
				alike, attempts = append(alike, e), append(attempts, delivery.Entry)
			}
		}
	}
	if len(updates)+len(alike) == 0 {
		return nil
	}
	err := a.ledger.read(allEnded(jobs), func(ctx context.Context) error {
		others, err := a.ledger.UnderOtherPartners(ctx, attempts)
		if err != nil {
			return err
		}
		for i, other := range others {
			if other != (fscd.Identity{}) {
				alike[i].err = identityChanged("an item with "+other.String(), attempts[i].Items)
			}
		}
		return a.ledger.BringUpToDate(ctx, updates)
	})
	for _, e := range updated {
		e.err = cmp.Or(e.err, e.checkOldState())
	}
	return err
}
