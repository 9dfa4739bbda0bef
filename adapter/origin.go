package adapter

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/serde"
)

const (
	// HappenedHeader on a late event gives, in RFC 3339, the time from which other
	// events are newer. Without it the event writes no insurance object.
	HappenedHeader = "fscd-adapter-happened"
	// OlderHeader names, as a JSON array, the events of its key that are older although their time
	// is not before that. Kafka's times are whole milliseconds, and a copy has a time of its own.
	OlderHeader = "fscd-adapter-older"
)

// originOf describes an event for the ledger, once its Report names it.
func (r *rules) originOf(e *stream.Event) ledger.Event {
	origin := ledger.Event{
		Topic: e.Topic, Partition: e.Partition, Offset: e.Position(), Time: e.Time.UTC(), Key: e.KeyText(),
		ID: e.Report.EventID, Digest: ledger.Digest(e.Report.Digest), Late: e.Late,
	}
	if !e.Replaced.IsZero() {
		origin.Replaced = e.Replaced.Unix()
	}
	if !bytes.Equal(origin.Key, e.Key) {
		origin.RawKey = e.Key
	}
	if origin.ID == "" || !r.Format(e.Topic).IsJSON() {
		origin.Content = ledger.ContentOf(e.Value)
	}
	if happened, older := placeOf(e); !happened.IsZero() {
		origin.Time, origin.Older = happened, older
	}
	return origin
}

// placeOf reads a late event's headers. The time is zero if they do not tell which events are newer.
func placeOf(e *stream.Event) (happened time.Time, older []string) {
	if !e.Late {
		return time.Time{}, nil
	}
	if list := e.Header(OlderHeader); list != nil && json.Unmarshal(list, &older) != nil {
		return time.Time{}, nil
	}
	happened, _ = time.Parse(time.RFC3339Nano, string(e.Header(HappenedHeader))) // zero if there is none
	return happened.UTC(), older
}

// describe is originOf for any outcome. No job has routed an event that only waits.
func (r *rules) describe(e *stream.Event) ledger.Event {
	if e.Recorded {
		return r.recordedEvent(e).origin
	}
	if e.Report.Digest != "" || e.Value == nil || !r.Format(e.Topic).IsJSON() {
		return r.originOf(e)
	}
	named := *e
	record, _ := serde.Typed(r.Format(e.Topic), &e.Record) // JSON needs only its key decoded, which cannot fail
	routed, _ := (&decoded{Record: record}).route(r)       // one that cannot be routed may still have an id
	named.Report.EventID, named.Report.Digest = routed.ID, string(ledger.DigestOfRecord(&record, routed.HeaderID()))
	return r.originOf(&named)
}
