// Package stream delivers Kafka records to a handler: durably, in order for each key, and many keys at once. It
// knows nothing of SAP, and only adds up the money that a handler says an event holds.
//
// An Engine runs one session for each generation of the consumer group, and a session one partition for each that
// it is assigned. A partition does the I/O, and its machine decides. A record goes through partition.read,
// machine.arrive and partition.handOut to Handler.Start, and comes back through Finish and machine.finish. The
// journal is the retry topic, and an event on it is parked. docs/design.md explains the other terms.
package stream

import (
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/wire"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// Event is a source record on its way through a handler. Its value is never nil.
type Event struct {
	wire.Record

	// Late says that later events of the key may have been delivered before this
	// one, as with an imported or recovered event. It must not set state back.
	Late bool
	// FirstTried is when the first attempt that failed began, or else this one. A replay starts it anew.
	FirstTried time.Time
	// FirstFailed is when that attempt failed, or zero.
	FirstFailed time.Time
	// Published is a time at which the event was in Kafka already, by this instance's clock.
	Published time.Time
	// Rewound is when the partition last went back over finished events: for a repost, or since its offset was set. An event that
	// was delivered with the same time before comes again only because its end was not stored. Zero means that this is not known.
	Rewound time.Time
	// Replaced is when the topic last got new offsets, as at a fail-over, or zero.
	Replaced time.Time
	// Parked says that the event comes from the retry topic, and Replayed that an operator has asked for this attempt.
	Parked, Replayed bool
	// KeyMayMove says that the topic is gaining partitions, so another instance may have had the key's last event.
	KeyMayMove bool
	// Corrected says that the value is an operator's, and not the producer's.
	Corrected bool
	// Recorded says that a repost has taken the Value from Options.Recorded, not from the source topic.
	Recorded bool
	// Reread says that a repost has taken it from the source topic, so the later events of its key have been delivered before.
	Reread bool
	// AcceptNewIdentities says that the operator vouches that no earlier attempt has taken effect. That holds for what Mapped stands for.
	AcceptNewIdentities bool
	// Mapped is the Report.Mapped of the failure that operators see.
	Mapped string
	// Approved is, unless empty, the only money that the event may post, as Totals.InWords gives it.
	Approved string
	// Requested is when a replay or an inject last asked for the event, or zero.
	Requested time.Time
	// Released is the digest of the failure.Release that an operator has given for the event.
	Released string
	// Memo is the handler's note to its own next attempt. It is kept with the event that fails.
	Memo string
	// Report is the handler's account of the event, for the log and for observers.
	Report Report

	imported bool
}

// KeyText returns the key as people know it.
func (e *Event) KeyText() []byte {
	if e.Report.Key != "" {
		return []byte(e.Report.Key)
	}
	return wire.KeyText(e.Key)
}

// FormatIn returns how to read the event, on a topic of the given format.
func (e *Event) FormatIn(topic wire.Format) wire.Format {
	if _, _, framed := wire.SchemaID(e.Value); e.Corrected && !framed && topic == wire.SchemaRegistry {
		return wire.Corrected
	}
	return topic
}

// Position is the event's Offset or, for one that was imported, a negative number that sorts by it.
func (e *Event) Position() int64 {
	if e.imported {
		return int64(journal.ImportedAt(e.Offset))
	}
	return e.Offset
}

// Report says what a handler made of an event. It holds no payload.
type Report struct {
	// EventID is the id that the source gave the event, if it could be read.
	EventID string
	// Digest stands for the event's content. Like EventID it is kept with a parked event, and comes with its discard.
	Digest string
	// Key is the text of a key that takes a schema to read. It is kept with a parked event too, so that operators need no registry to find it.
	Key string
	// Readable says that the event itself could be read, so that no operator may correct it.
	Readable bool
	// Ignored says that the event needed no work.
	Ignored bool
	// Held is, for an event that fails, the money that it has yet to post. If it is nil, an Estimator is asked later.
	Held *fscd.Totals
	// Mapped is set if Held is that of a posting which was not sent. It is the posting's MoneyDigest.
	Mapped string
	// References are logged with the outcome: for a posting, its POSNRs.
	References []string
	// Duplicates are those of them that the other system had already.
	Duplicates []string
	// Detail is the handler's own, for an Observer that knows the handler.
	Detail any
}

// Result is what became of an event.
type Result string

// The results. Retrying, Waiting and Dead are not final.
const (
	Posted    Result = "posted"
	Ignored   Result = "ignored"
	Skipped   Result = "skipped" // a record with a null value
	Retrying  Result = "retrying"
	Waiting   Result = "waiting" // parked behind an earlier event of its key
	Dead      Result = "dead"
	Discarded Result = "discarded"
)

// Outcome is one step in an event's life.
type Outcome struct {
	ID     journal.ID
	Event  *Event
	Result Result
	At     time.Time
	// Err is set for Retrying and Dead.
	Err error
}

// Observer sees every outcome. It is called concurrently and must not block.
// A record that it returns is stored before the event's
// offset is committed. The record's Partition counts modulo the partitions of its topic.
type Observer func(Outcome) *wire.Record
