package adapter

import (
	"cmp"
	"errors"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

var errRowsLost = errors.New("the rows to repost are too large for the retry topic, and the source topic no longer has the event: have the source publish it again")

// recordedEvent returns an event of a repost, whose value is its entry in the ledger. It needs no route and no details.
func (r *rules) recordedEvent(next *stream.Event) event {
	e := event{Event: next}
	entry, err := ledger.Decode(&next.Record)
	if len(next.Value) == 0 {
		err = errRowsLost
	}
	if err != nil {
		e.origin, e.err = r.originOf(next), failure.New(failure.Permanent, failure.Unreadable, err)
		return e
	}
	e.Report = stream.Report{EventID: entry.Event.ID, Digest: string(entry.Event.Digest)}
	if entry.Event.RawKey != nil {
		e.Report.Key = string(entry.Event.Key)
	}
	e.recorded, e.origin = entry, entry.Event
	e.origin.Partition, e.origin.Offset = next.Partition, next.Position()
	e.takePast(ledger.Past{})
	return e
}

// withRecorded completes what the index knows of an event of a repost. The index may not reach back to
// its entry, or may end with other rows that FS-CD never took.
func (e *event) withRecorded(past ledger.Past) ledger.Past {
	if last := past.Last; e.recorded != nil && (last == nil || !last.IsErased() && last.Outcome != ledger.Posted && !last.RepeatsPosted()) {
		past.Last, past.Beside = cmp.Or(past.Repost, e.recorded), last
	}
	return past
}
