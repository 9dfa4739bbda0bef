package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// Race is an attempt that has not left, and that no lane keeps apart from some others.
type Race struct {
	Attempt *Entry
	// Known is the past from which the attempt was made.
	Known Past
	// Lost says that another instance has a copy of the event under way, so that the attempt must be withdrawn.
	Lost bool
	// Rival says in words that another key's event is writing a subject on which the payment of either relies.
	Rival string
}

// Judge finds the attempts that must not leave. Call it once they are in the ledger, and after a Sync.
// Each instance writes before it looks, so of two attempts at least one sees the other.
// LateWrites is how long SAP may still execute a call that a crash has cut off.
func (l *Ledger) Judge(ctx context.Context, races []*Race, lateWrites time.Duration) error {
	if err := l.judgeCopies(ctx, races); err != nil {
		return err
	}
	return l.JudgeSubjects(ctx, races, lateWrites)
}

func (l *Ledger) judgeCopies(ctx context.Context, races []*Race) error {
	in := l.index.view()
	races = slices.DeleteFunc(slices.Clone(races), func(r *Race) bool {
		event := &r.Attempt.Event
		return len(event.Key) > 0 || l.index.count(&in, &search{hash: eventHash(event.Digest), partitions: []int32{PartitionOf(event.Key)}}, 2) == 1 // only its own
	})
	events, own := make([]*Event, len(races)), map[string]bool{}
	for i, r := range races {
		events[i], own[r.Attempt.ID] = &r.Attempt.Event, true
	}
	pasts, err := l.pastsWithout(ctx, events, own, nil)
	if err != nil {
		return err
	}
	var alike []*Race
	var attempts []*Entry
	for i, r := range races {
		r.Lost = slices.ContainsFunc(pasts[i].Attempts(), func(other *Entry) bool {
			isOther := func(known *Entry) bool { return known != nil && known.ID == other.ID }
			return r.Attempt.misses(other) && !isOther(r.Known.Beside) && !slices.ContainsFunc(r.Known.Attempts(), isOther)
		})
		if pasts[i].MayBeCopy() && !r.Attempt.NewIdentities {
			alike, attempts = append(alike, r), append(attempts, r.Attempt)
		}
	}
	others, err := l.UnderOtherPartners(ctx, attempts)
	for i, other := range others {
		alike[i].Lost = alike[i].Lost || other != fscd.Identity{}
	}
	return err
}

// Withdraw takes from an attempt that has not left what it carries on from earlier ones, since those may have lost their race too.
func (e *Entry) Withdraw() {
	if e.BesideReplay {
		return // It has only the rows that were posted.
	}
	e.Repeat, e.PostedBefore, e.PostedAt, e.Remapped = false, false, 0, false
	e.NewIdentities, e.Replay = false, time.Time{}
	clear(e.Results)
	for i := range e.Steps {
		e.Steps[i].Earlier, e.Steps[i].Confirmed = false, false
	}
}
