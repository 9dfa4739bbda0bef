package adapter

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// recallBytes is how much of large entries one search of the ledger may load before any of it has room.
const recallBytes = 4 << 20

// fitToBudget cuts a job before an event that has found no room. If that is
// its first, the job waits, and fitToBudget reports that nothing is left of it for now.
func (a *Adapter) fitToBudget(j *job) (goesOn bool) {
	if j.ready == len(j.events) {
		return true
	}
	lack, lacks := errors.AsType[*noRoomError](j.events[j.ready].err)
	if !lacks {
		return true
	}
	first := j.events[0].claim
	for i := j.ready; i < len(j.events); i++ {
		j.events[i].claim.shrink(0)
		endSpan(j.events[i].span, 1, nil)
	}
	if j.ready == 0 {
		j.end()
		go a.beginWithRoom(&job{Job: j.Job, rules: j.rules, room: claim{budget: first.budget, granted: first.granted}}, lack.bytes)
	}
	j.events = slices.Delete(j.events, j.ready, len(j.events))
	return j.ready > 0
}

// beginWithRoom waits for room, and then takes the job's first event from the start.
func (a *Adapter) beginWithRoom(j *job, bytes int) {
	if err := j.room.await(j.Context, bytes); err != nil {
		abandon([]*job{j}, err)
		return
	}
	a.beginAlone(j)
}

// loadPasts gives events their pasts. Those whose entries find no room get a noRoomError.
func (a *Adapter) loadPasts(ctx context.Context, events []*event) error {
	origins := make([]*ledger.Event, len(events))
	for i, e := range events {
		origins[i] = &e.origin
	}
	loaded := 0
	pasts, err := a.ledger.Pasts(ctx, origins, func(entry *ledger.Entry) error {
		if size := entryFootprint(entry); size > FreeBytes && len(events) > 1 {
			if loaded += size; loaded > recallBytes {
				return &noRoomError{size} // so each event waits, and then searches alone
			}
		}
		return nil
	})
	_, tooMuch := errors.AsType[*noRoomError](err)
	if err != nil && !tooMuch {
		return err
	}
	if err == nil {
		a.holdAfter(pasts)
	}
	for i, e := range events {
		if err != nil {
			e.err = err
		} else if _, dropped := errors.AsType[*noRoomError](e.err); !dropped {
			// A failure to route stays, unless the past makes the route needless.
			e.takePast(pasts[i])
			e.err = cmp.Or(e.holdPast(), e.err)
		}
	}
	return nil
}

// holdPast takes room for the event's entries from the ledger, or drops them.
func (e *event) holdPast() error {
	size := entryFootprint(e.past.Alike)
	for _, attempt := range e.past.Attempts() {
		size += entryFootprint(attempt)
	}
	if e.recorded != e.past.Last {
		size += entryFootprint(e.recorded)
	}
	err := e.claim.use(size)
	if err != nil {
		e.past, e.recorded, e.posting = ledger.Past{}, nil, fscd.Posting{}
	}
	return err
}

func entryFootprint(entry *ledger.Entry) int {
	if entry == nil {
		return 0
	}
	return footprint(new(entry.Posting()))
}
