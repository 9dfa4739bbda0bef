package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// Race is an attempt that is in the ledger and has not left, while another instance may have a copy of its event.
type Race struct {
	Attempt *Entry
	// Known is the past from which the attempt was made.
	Known Past
	// Lost says that the attempt must be withdrawn.
	Lost bool
}

// Judge sets Lost for each attempt whose money another may move too. Call it after a Sync.
// Each instance writes before it looks, so of two attempts at least one sees the other.
func (l *Ledger) Judge(ctx context.Context, races []*Race) error {
	in := l.index.view()
	races = slices.DeleteFunc(slices.Clone(races), func(r *Race) bool {
		event := &r.Attempt.Event
		return len(l.index.find(&in, PartitionOf(event.Key), eventHash(event.Digest), time.Time{}, 2)) == 1 // only its own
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
			return r.Attempt.misses(other) && !slices.ContainsFunc(r.Known.Attempts(), func(known *Entry) bool { return known.ID == other.ID })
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
	e.Repeat, e.PostedBefore, e.NewIdentities, e.Replay = false, false, false, time.Time{}
	clear(e.Results)
	for i := range e.Steps {
		e.Steps[i].Earlier, e.Steps[i].Confirmed = false, false
	}
}
