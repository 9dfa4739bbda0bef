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
	// Discard is set if an operator has given the event up since.
	Discard *Entry
	// Alike is, for an event with no id, the latest attempt of another event with
	// the same bytes. Nothing tells whether that one is the original of a copy.
	Alike *Entry
}

// Pasts returns what the index knows of each event. It shows admit each entry that it loads, and ends with admit's first error.
func (l *Ledger) Pasts(ctx context.Context, events []*Event, admit func(*Entry) error) ([]Past, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var refusal error
	seen := func(entry *Entry) {
		if refusal = cmp.Or(refusal, admit(entry)); refusal != nil {
			stop()
		}
	}
	searches := make([]*search, len(events))
	for i, event := range events {
		searches[i] = &search{hash: eventHash(event.Digest), partitions: []int32{PartitionOf(event.Key)}, limit: 4, seen: seen}
	}
	err := l.searchUntil(ctx, searches, func(i int) bool {
		past := pastOf(events[i], searches[i].found)
		return past.Last != nil || past.Alike != nil && !past.Alike.Repeat && past.Alike.Event.Offset < events[i].Offset
	})
	pasts := make([]Past, len(events))
	for i, s := range searches {
		pasts[i] = pastOf(events[i], s.found)
	}
	return pasts, cmp.Or(refusal, err)
}

func pastOf(event *Event, entries []*Entry) (past Past) {
	for _, entry := range entries {
		switch its := &entry.Event; {
		case its.Digest != event.Digest:
		case event.ID == "" && !its.sameRecord(event):
			if entry.IsAttempt() {
				past.Alike = entry
			}
		case past.Last != nil && entry.isOvertakenBy(past.Last):
		case entry.IsAttempt():
			past.Last, past.Discard = entry, nil
		case entry.Outcome == Discarded:
			past.Discard = entry
		}
	}
	return past
}

// isOvertakenBy reports whether the entry is a former owner's, which never left: it knows nothing of the other's items or payments,
// although its stamp is later. That owner was frozen just before it took the stamp, or its clock is ahead.
func (e *Entry) isOvertakenBy(other *Entry) bool {
	missesItems := other.MayHaveItems() && !slices.ContainsFunc(e.Results, func(r Result) bool { return r.Earlier })
	if e.NewIdentities || !missesItems && !e.missesPaymentOf(other) {
		return false
	}
	sentMoney := slices.ContainsFunc(e.Results, func(r Result) bool { return r.Fate != NotStored }) ||
		slices.ContainsFunc(e.Steps, func(s Step) bool { return s.isPayment() && s.Fate != NotStored })
	return e.Outcome == Stopped && !sentMoney || e.Outcome == Sending && other.Outcome != Sending
}

// sameRecord tells a record that is read again from another with the same digest.
func (e *Event) sameRecord(other *Event) bool {
	return e.Partition == other.Partition && e.Offset == other.Offset && e.Time.Unix() == other.Time.Unix()
}

// MayBeInFSCD reports whether this attempt or an earlier one may have stored an item with the identity of that at index i.
func (e *Entry) MayBeInFSCD(i int) bool { return e.Results[i].Earlier || e.Fate(i) != NotStored }

// MayHaveItems reports whether any of the event's items may be in FS-CD.
func (e *Entry) MayHaveItems() bool {
	return e.Outcome == Sending && len(e.Items) > 0 ||
		slices.ContainsFunc(e.Results, func(r Result) bool { return r.Earlier || r.Fate != NotStored })
}
