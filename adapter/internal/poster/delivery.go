package poster

import (
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/breaker"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// Delivery is one event's rows on their way through a Poster.
type Delivery struct {
	// Entry has the rows, in normal form. The Poster fills in their fates.
	*ledger.Entry

	// Subject names the event to the circuit breaker.
	Subject breaker.Subject
	// Retried says that FS-CD has failed the event before. It will probably fail
	// again, so it shares calls only with its like.
	Retried bool
	// Published is a time at which the event was in Kafka already. An earlier confirmation that FS-CD has its rows
	// does not count: SAP may have been restored from a backup since, and the event sent again for that reason.
	Published time.Time
	// Trace is the event's span, if it has one.
	Trace trace.SpanContext

	progress
}

type progress struct {
	// pending counts the items not known to be in FS-CD. The first of them is at index first or beyond.
	pending, first int
	// objects are those to be written, and objectsWritten counts the first of them if they are more than a call takes.
	objects        []fscd.Row
	objectsWritten int
	// stepsDone counts the first steps. lastFailure is that of the latest call that SAP did not answer.
	stepsDone   int
	lastFailure error
	// singles is how many of the next items must go in calls of their own.
	singles int
	// lookedUp says that a look-up did not find the pending items. One that takes
	// several calls goes on at the item lookFrom.
	lookedUp bool
	lookFrom int
	// unconfirmedDuplicate is the event's failure if FS-CD has called one of its
	// items a duplicate, and the look-up then finds none.
	unconfirmedDuplicate error
	// checked says that the event has been the one that a repeatCheck sent.
	checked  bool
	evidence breaker.Evidence
}

// start sets out what is to be sent: all but what the entry marks as unchanged.
func (d *Delivery) start() {
	d.progress = progress{pending: len(d.Items), objects: d.Objects}
	if len(d.Unchanged) > 0 {
		d.objects = slices.Clone(d.Objects)
		for _, i := range d.Unchanged {
			d.objects[i] = nil
		}
		d.objects = slices.DeleteFunc(d.objects, func(row fscd.Row) bool { return row == nil })
	}
}

func (d *Delivery) isPending(item int) bool { return !d.Results[item].Fate.InFSCD() }

// isPendingCreation is true of the items that FS-CD can call duplicates, and a look-up can settle.
func (d *Delivery) isPendingCreation(item int) bool {
	return d.isPending(item) && !d.Items[item].IsChange()
}

// nextCreation returns the index of the first pending creation at or after from, or len(d.Items).
func (d *Delivery) nextCreation(from int) int {
	from = max(from, d.first)
	for from < len(d.Items) && !d.isPendingCreation(from) {
		from++
	}
	return from
}

// settle records that FS-CD has an item, and reports whether that is news.
func (d *Delivery) settle(item int, fate ledger.Fate, call ledger.CallID) bool {
	if !d.isPending(item) {
		return false
	}
	d.Results[item].Fate, d.Results[item].Call = fate, call
	d.unconfirmedDuplicate, d.lookFrom = nil, 0
	d.pending--
	d.singles = max(d.singles-1, 0)
	for d.first < len(d.Items) && !d.isPending(d.first) {
		d.first++
	}
	return true
}

// doubt records that FS-CD may have an item.
func (d *Delivery) doubt(item int) {
	if d.isPending(item) {
		d.Results[item].Fate = ledger.Unsure
	}
}

func (d *Delivery) needsLookUp() bool { return !d.lookedUp && d.nextCreation(0) < len(d.Items) }
