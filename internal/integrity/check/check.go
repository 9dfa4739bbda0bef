// Package check matches what the witnesses saw. It reads only what is new
// since its checkpoint, and carries open events from check to check.
package check

import (
	"context"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
)

// ClockSkew is how far the clocks of the service's hosts may differ, or one may step back.
const ClockSkew = time.Minute

// Result is the state after one check. It changes the lake only through Save.
type Result struct {
	// Progress is each witness's, as the check found it.
	Progress map[lake.Witness]lake.Progress

	lake      *lake.Lake
	zone      *time.Location
	witnesses []lake.Witness
	position  position
	events    map[lake.Fingerprint]*Open
	// byID has the events with a digest, also finished ones. It is nil until a row without a digest needs it.
	byID map[lake.Fingerprint][]*Open
	// paired has the prints of position.Paired.
	paired map[uint64]bool
	// since is when checking began, or zero.
	since lake.Micros
	// blocked has the lanes with a dead letter.
	blocked map[lane]bool
}

// Run checks what the witnesses have stored since the checkpoint. Without an outbox it checks from Kafka onward.
// Its days and hours are those of the zone.
func Run(ctx context.Context, l *lake.Lake, withOutbox bool, zone *time.Location) (*Result, error) {
	r := &Result{
		Progress: map[lake.Witness]lake.Progress{}, lake: l, zone: zone, witnesses: []lake.Witness{lake.Kafka, lake.Receipts},
		position: position{Format: checkpointFormat, Cursors: map[lake.Witness]cursor{}, Hours: map[lake.Micros]finished{}},
		events:   map[lake.Fingerprint]*Open{}, blocked: map[lane]bool{}, paired: map[uint64]bool{},
	}
	if withOutbox {
		r.witnesses = append([]lake.Witness{lake.Outbox}, r.witnesses...)
	}
	// The checkpoint and the decisions come first, so that neither can be ahead of the progress.
	if err := r.load(ctx); err != nil {
		return nil, err
	}
	decisions, err := r.newDecisions(ctx)
	if err != nil {
		return nil, err
	}
	for _, witness := range r.witnesses {
		progress, err := l.Progress(ctx, witness)
		if err != nil {
			return nil, err
		}
		r.Progress[witness], r.since = progress, max(r.since, progress.Since)
	}
	r.expire()
	r.loadPairings()
	r.since = max(r.since, r.position.Counted)

	receipts, err := r.readReceipts(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.readCommits(ctx, receipts); err != nil {
		return nil, err
	}
	if err := r.readRecords(ctx, receipts); err != nil {
		return nil, err
	}
	if err := r.followRewritten(ctx); err != nil {
		return nil, err
	}
	if err := r.pairTwins(ctx); err != nil {
		return nil, err
	}
	for witness, progress := range r.Progress {
		before := r.position.Cursors[witness]
		r.position.Cursors[witness] = cursor{Read: max(before.Read, progress.Stored), Floor: max(before.Floor, progress.Through)}
	}
	if err := r.applyDecisions(ctx, decisions); err != nil {
		return nil, err
	}
	r.judge()
	return r, nil
}

// through is the time up to which every witness has stored all, or zero.
func (r *Result) through() lake.Micros {
	through := r.Progress[lake.Kafka].Through
	for _, witness := range r.witnesses {
		through = min(through, r.Progress[witness].Through)
	}
	return through
}

// unread is the span of a witness's rows that no check has taken in.
func (r *Result) unread(witness lake.Witness) lake.Span {
	return lake.Span{After: r.position.Cursors[witness].Read, Through: r.Progress[witness].Stored}
}

// floor is a time after which all of a witness's unread rows happened, or zero.
func (r *Result) floor(witness lake.Witness) lake.Micros {
	if witness == lake.Outbox {
		// A slot has nothing from before it was made, whereas a topic has its backlog.
		return max(r.position.Cursors[witness].Floor, r.Progress[witness].Since)
	}
	return r.position.Cursors[witness].Floor
}

// Needed returns the time before which no later check reads anything.
func (r *Result) Needed() lake.Micros {
	needed := lake.Now()
	for _, witness := range r.witnesses {
		needed = min(needed, r.floor(witness))
	}
	return needed.Add(-ClockSkew)
}

// watched reports whether the adapter consumes a topic. The outbox may feed others too.
func (r *Result) watched(topic string) bool {
	_, watched := r.Progress[lake.Kafka].Offsets[topic]
	return watched
}

func (r *Result) readCommits(ctx context.Context, receipts *evidence) error {
	floor := r.floor(lake.Outbox)
	return lake.Read(ctx, r.lake, lake.Outbox, r.unread(lake.Outbox), func(row *lake.Commit) error {
		if row.Kind != lake.KindUnwitnessed && !r.watched(row.Topic) || r.isPaired(&row.Event) {
			return nil
		}
		if open := r.admit(&row.Sighting, nil, row.Kind, floor, receipts); open != nil {
			open.RowID, open.Gist = row.RowID, row.Gist
		}
		return nil
	})
}

func (r *Result) readRecords(ctx context.Context, receipts *evidence) error {
	floor := r.floor(lake.Kafka)
	return lake.Read(ctx, r.lake, lake.Kafka, r.unread(lake.Kafka), func(row *lake.Record) error {
		if r.isPaired(&row.Event) {
			r.notePaired(&row.Event) // Its receipt was, and this row is read again for longer.
		}
		// A parked event keeps the position that the dlq commands know it by.
		if open := r.admit(&row.Sighting, &row.Position, row.Kind, floor, receipts); open != nil && open.Parked == "" {
			open.InKafka, open.Position, open.PlacedAt, open.Gist = true, row.Position, row.SeenAt, row.Gist
		}
		return nil
	})
}

// admit returns a row's open event, or nil if nothing more is owed for it.
func (r *Result) admit(row *lake.Sighting, at *lake.Position, kind lake.Kind, floor lake.Micros, receipts *evidence) *Open {
	event := r.events[r.identify(&row.Event, at)]
	if kind == lake.KindNull || event == nil && receipts.settles(&row.Event) || event != nil && event.Closure != "" {
		return nil
	}
	// A row's own time is from another clock, and a producer may set any.
	since := min(max(row.HappenedAt, floor), row.SeenAt)
	if event == nil {
		event = &Open{Event: row.Event, Since: since, NotBefore: floor}
		r.add(event)
	}
	if kind == lake.KindUnwitnessed {
		event.Unwitnessed, event.Until = true, row.SeenAt
	}
	event.Since, event.NotBefore = min(event.Since, since), min(event.NotBefore, floor)
	return event
}
