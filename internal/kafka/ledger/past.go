package ledger

import (
	"cmp"
	"context"
	"slices"
)

// Past is what the ledger knows of an event.
type Past struct {
	// Last is the latest attempt of the event or of a copy, or nil. It carries on what earlier ones left.
	Last *Entry
	// Rivals are unanswered attempts whose money Last lacks: two instances had the event at once, and either may have sent it.
	Rivals []*Entry
	// Discard is set if an operator has given the event up since.
	Discard *Entry
	// Repost is the latest attempt since Last that has BesideReplay. It is among the Rivals.
	Repost *Entry
	// Beside is the last attempt, if a repost has put its own in that place.
	Beside *Entry
	// Earliest tells the age of an event that has no attempt.
	Earliest *Entry
	// Alike is, for an event with no id, the latest attempt of another event with
	// the same bytes. Nothing tells whether that one is the original of a copy.
	Alike *Entry
}

// Attempts returns the Rivals and Last.
func (p Past) Attempts() []*Entry {
	if p.Last == nil {
		return nil
	}
	return append(slices.Clip(p.Rivals), p.Last)
}

// MayBeCopy reports whether the event has no id, has sent nothing yet, and has the bytes of one that has.
func (p Past) MayBeCopy() bool {
	return p.Alike != nil && (p.Last == nil || !p.Last.hasLeft() && !p.Last.MayHaveItems() && !p.Last.NewIdentities)
}

// Pasts returns what the index knows of each event. It shows admit each entry that it loads, and ends with admit's first error.
func (l *Ledger) Pasts(ctx context.Context, events []*Event, admit func(*Entry) error) ([]Past, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var refusal error
	pasts, err := l.pastsWithout(ctx, events, nil, func(entry *Entry) {
		if refusal = cmp.Or(refusal, admit(entry)); refusal != nil {
			stop()
		}
	})
	return pasts, cmp.Or(refusal, err)
}

// pastsWithout passes over the entries with the given IDs.
func (l *Ledger) pastsWithout(ctx context.Context, events []*Event, ids map[string]bool, seen func(*Entry)) ([]Past, error) {
	searches := make([]*search, len(events))
	for i, event := range events {
		searches[i] = &search{hash: eventHash(event.Digest), partitions: []int32{PartitionOf(event.Key)}, limit: 4, seen: seen}
	}
	pastAt := func(i int) Past {
		return pastOf(events[i], slices.DeleteFunc(slices.Clone(searches[i].found), func(entry *Entry) bool { return ids[entry.ID] }))
	}
	err := l.searchUntil(ctx, searches, func(i int) bool {
		// An attempt that has not left may know nothing of those before it.
		left := slices.ContainsFunc(searches[i].found, func(entry *Entry) bool {
			return entry.isOf(events[i]) && entry.IsAttempt() && entry.hasLeft() && !entry.BesideReplay
		})
		past := pastAt(i)
		if past.Discard != nil && past.Last != nil && past.Last.isFailedReplay() {
			left = slices.ContainsFunc(searches[i].found, func(entry *Entry) bool { return entry.isOf(events[i]) && entry.Outcome == Posted })
		}
		alike := past.Alike
		return left || alike != nil && !alike.Repeat && alike.Event.Offset < events[i].Offset
	})
	pasts := make([]Past, len(events))
	for i := range pasts {
		pasts[i] = pastAt(i)
	}
	return pasts, err
}

func pastOf(event *Event, entries []*Entry) (past Past) {
	var posted *Entry
	for _, entry := range entries {
		switch {
		case !entry.isOf(event):
			if entry.IsAttempt() && entry.Event.Digest == event.Digest {
				past.Alike = entry
			}
		case entry.BesideReplay && past.Last != nil && (past.Discard == nil || past.Discard.Reposted) && !entry.IsErased():
			past.Rivals = append(slices.DeleteFunc(past.Rivals, func(rival *Entry) bool { return rival == past.Repost }), entry)
			past.Repost = entry
		case entry.IsAttempt() && (past.Last == nil || !entry.yieldsTo(past.Last)):
			past.Rivals = slices.DeleteFunc(past.Attempts(), func(other *Entry) bool { return entry.hasLeft() || !entry.misses(other) })
			past.Last, past.Discard, past.Repost = entry, nil, nil
			if entry.Outcome == Posted {
				posted = entry
			}
		case entry.TellsAge:
			past.Earliest = cmp.Or(past.Earliest, entry)
		case entry.Outcome == Discarded && (!entry.Reposted || past.Repost == nil): // which would not be about the replay
			past.Earliest, past.Discard = cmp.Or(past.Earliest, entry), entry
			// The operator has given the replay's rows up, so a copy is again that of what was posted.
			if repost := past.Repost; repost != nil {
				past.Rivals = slices.DeleteFunc(past.Rivals, func(rival *Entry) bool { return rival == repost })
				past.Last, past.Repost = repost, nil
			} else if posted != nil && past.Last.isFailedReplay() && past.Last.leftNothingBeyond(posted) {
				past.Last = posted
			}
		}
	}
	return past
}

// isFailedReplay reports whether the attempt had other rows for a posted event, and failed with them.
func (e *Entry) isFailedReplay() bool {
	return e.HasFailed() && e.PostedBefore && !e.RepeatsPosted()
}

// leftNothingBeyond reports whether the posted attempt has all that this one may have left in FS-CD.
func (e *Entry) leftNothingBeyond(posted *Entry) bool {
	var places placeCache
	for i, item := range e.Items {
		if _, has := places.of(posted, item.Identity()); !has && e.MayBeInFSCD(i) || e.Fate(i) != NotStored && item.IsChange() {
			return false
		}
	}
	_, own := e.Payments()
	_, paid := posted.Payments()
	return len(e.OwedSteps()) == 0 && !slices.ContainsFunc(own, func(id string) bool { return !slices.Contains(paid, id) })
}

// isOf reports whether the entry is about an event or one of its copies.
func (e *Entry) isOf(event *Event) bool {
	return e.Event.Digest == event.Digest && (event.ID != "" || e.Event.sameRecord(event))
}

// hasLeft reports whether the attempt is known to have got as far as a call.
func (e *Entry) hasLeft() bool {
	return e.Outcome != Sending && (e.Outcome != Stopped || e.sentMoney())
}

func (e *Entry) sentMoney() bool {
	return slices.ContainsFunc(e.Results, func(r Result) bool { return r.Fate != NotStored }) ||
		slices.ContainsFunc(e.Steps, func(s Step) bool { return s.isPayment() && s.Fate != NotStored })
}

// misses reports whether the attempt was made without knowing of money that the other may have moved.
func (e *Entry) misses(other *Entry) bool {
	if e.NewIdentities {
		return false
	}
	var places placeCache
	for i, item := range other.Items {
		if at, has := places.of(e, item.Identity()); other.MayBeInFSCD(i) && (!has || !e.Results[at].Earlier) {
			return true
		}
	}
	return e.missesPaymentOf(other)
}

// yieldsTo reports whether the entry never left, and misses the other's money although its stamp is later.
// It is a withdrawn copy's, or a former owner's that was frozen just before it took the stamp or whose clock is ahead.
func (e *Entry) yieldsTo(other *Entry) bool {
	return (e.Outcome == Stopped && !e.sentMoney() || e.Outcome == Sending && other.Outcome != Sending) && e.misses(other)
}

// sameRecord tells a record that is read again from another with the same digest.
func (e *Event) sameRecord(other *Event) bool {
	return e.Partition == other.Partition && e.Offset == other.Offset && e.Time.Unix() == other.Time.Unix()
}

// MayBeInFSCD reports whether this attempt or an earlier one may have stored an item with the identity of that at index i.
func (e *Entry) MayBeInFSCD(i int) bool { return e.Results[i].Earlier || e.Fate(i) != NotStored }

// MustBeRepeated reports whether the event must be sent as recorded: FS-CD may have its money, or other events count on its writes to be made again.
func (e *Entry) MustBeRepeated() bool {
	unfinished := e.Outcome == Sending || e.Outcome == Stopped && (e.Repeat || len(e.Overtaken) > 0)
	return e.Outcome == Posted || e.RepeatsPosted() || unfinished || len(e.OwedSteps()) > 0 || e.Outcome != Refused && (e.MayHaveItems() || e.MayHaveSteps())
}

// MayHaveItems reports whether any of the event's items may be in FS-CD.
func (e *Entry) MayHaveItems() bool {
	return e.Outcome == Sending && len(e.Items) > 0 ||
		slices.ContainsFunc(e.Results, func(r Result) bool { return r.Earlier || r.Fate != NotStored })
}
