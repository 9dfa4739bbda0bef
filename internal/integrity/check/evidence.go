package check

import (
	"cmp"
	"context"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/summary"
)

// rereadAfter tells the receipts of a ledger that is read again from its start: no
// entry is written this long after its own time.
const rereadAfter = time.Hour

// evidence is what the receipts of the window say.
type evidence struct {
	// settled has the time of each event's last final receipt.
	settled map[lake.Fingerprint]lake.Micros
	// settledIDs has the part of those fingerprints that no digest changes. It is nil until a row of the first release needs it.
	settledIDs map[uint64]bool
	// parkedAt finds a parked event by its record, since its final receipt may
	// have another id: an operator may correct the payload, and a discard has none.
	parkedAt map[origin]lake.Fingerprint
}

// settles reports whether a commit's or a record's event has a final receipt.
func (e *evidence) settles(event *lake.Event) bool {
	own, id := event.Fingerprints()
	if event.Digest != 0 {
		return e.settled[own] != 0 || e.settled[id] != 0
	}
	if e.settledIDs == nil {
		e.settledIDs = map[uint64]bool{}
		for fingerprint := range e.settled {
			e.settledIDs[fingerprint.Hi] = true
		}
	}
	return e.settledIDs[id.Hi]
}

type origin struct {
	lake.Position

	topic, key string
}

// readReceipts applies the new receipts. It also reads as many older ones as may belong
// to rows that are new: the witnesses do not keep step with each other.
func (r *Result) readReceipts(ctx context.Context) (*evidence, error) {
	unread := r.unread(lake.Receipts)
	window := unread
	for _, witness := range r.witnesses {
		if rows := r.unread(witness); rows.After < rows.Through {
			window.After = min(window.After, r.floor(witness).Add(-ClockSkew))
		}
	}

	e := &evidence{settled: map[lake.Fingerprint]lake.Micros{}, parkedAt: map[origin]lake.Fingerprint{}}
	for fingerprint, event := range r.events {
		if event.Parked != "" && event.Closure != summary.Discarded {
			e.parkedAt[origin{event.Position, event.Topic, event.Key}] = fingerprint
		}
	}
	return e, lake.Read(ctx, r.lake, lake.Receipts, window, func(row *lake.Outcome) error {
		if row.Erased && row.HappenedAt < r.floor(lake.Receipts).Add(-ClockSkew) {
			return nil // An earlier check has read the entry as it was.
		}
		own, at := r.identify(&row.Event, &row.Position), origin{row.Position, row.Topic, row.Key}
		first, wasParked := e.parkedAt[at]
		if !wasParked {
			first = own
		} else if row.Digest == 0 && row.Result == string(stream.Discarded) {
			own = first // It says nothing of the other events of its id.
		}
		isNew, settledAt := row.SeenAt > unread.After, e.settled[first]
		if !row.Final() {
			if e.parkedAt[at] = first; isNew {
				r.park(first, row, settledAt)
			}
			return nil
		}
		if e.settled[own], e.settled[first] = max(row.HappenedAt, 1), max(row.HappenedAt, 1); isNew {
			r.finish(first, row, settledAt != 0)
			if other := r.events[own]; first != own && other != nil && other.Closure == "" {
				delete(r.events, own)
			}
		}
		return nil
	})
}

// park takes in a receipt that is not final. It needs no other witness, so a
// dead letter that was imported, or is older than the lake, is found too.
func (r *Result) park(fingerprint lake.Fingerprint, row *lake.Outcome, settledAt lake.Micros) {
	event, waits := r.events[fingerprint], row.Result == string(stream.Waiting)
	if event != nil {
		settledAt = max(settledAt, event.ClosedAt)
	}
	switch {
	case settledAt != 0 && (waits || row.HappenedAt <= settledAt):
		return // Only a new failure, as of a repost, opens a finished event again.
	case event == nil:
		event = &Open{Event: row.Event, Since: r.arrival(row), NotBefore: r.floor(lake.Kafka)}
		r.add(event)
	case waits && event.Parked != "" && event.Position != row.Position:
		return // A copy that waits behind its own dead letter must not hide that.
	}
	event.InKafka, event.Position, event.Parked, event.Reason = true, row.Position, row.Result, row.Reason
	event.PlacedAt, event.Closure, event.ClosedAt, event.Note = row.HappenedAt, "", 0, ""
}

// finish takes in a final receipt, and counts its event unless that has been done.
func (r *Result) finish(fingerprint lake.Fingerprint, row *lake.Outcome, settledBefore bool) {
	event, result := r.events[fingerprint], stream.Result(row.Result)
	if event == nil {
		if result != stream.Discarded {
			if !settledBefore {
				r.count(r.arrival(row), row)
			}
			return
		}
		event = &Open{Event: row.Event, Position: row.Position, InKafka: true, PlacedAt: row.HappenedAt, Since: r.arrival(row)}
		r.add(event)
	}
	switch {
	case result == stream.Discarded:
		event.close(summary.Discarded, row.HappenedAt, "")
	case event.Closure == summary.Discarded && result != stream.Posted:
		// The adapter ignores the copies of a discarded event.
	default:
		if !settledBefore || event.Closure != "" {
			r.count(event.Since, row)
		}
		delete(r.events, fingerprint)
	}
}

// arrival is the Since that the Kafka witness's row gives, or will give, to a receipt's event.
func (r *Result) arrival(row *lake.Outcome) lake.Micros {
	return min(max(cmp.Or(row.EventAt, row.HappenedAt), r.floor(lake.Kafka)), row.HappenedAt)
}

// count adds a posted or ignored event to the hour in which it began its way.
func (r *Result) count(began lake.Micros, row *lake.Outcome) {
	if row.Repeat || row.HappenedAt < max(r.since, r.floor(lake.Receipts).Add(-rereadAfter)) {
		return
	}
	hour := r.hourOf(max(began, r.since))
	counts := r.position.Hours[hour]
	if row.Result == string(stream.Posted) {
		counts.Posted++
	} else {
		counts.Ignored++
	}
	r.position.Hours[hour] = counts
}
