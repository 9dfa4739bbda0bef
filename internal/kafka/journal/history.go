package journal

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// Outcome is how a request ended.
type Outcome string

// The outcomes of a request.
const (
	// Posted is a replay that was delivered.
	Posted Outcome = "posted"
	// Ignored is a replay that sent nothing, as when the mapping now ignores its event.
	Ignored Outcome = "ignored"
	// FailedAgain is a replay that is a dead letter again.
	FailedAgain Outcome = "failed"
	// Applied is any other request that took effect, and a replay that now
	// waits as any retry does.
	Applied Outcome = "applied"
	// Superseded is a request that came second or found nothing to act on.
	Superseded Outcome = "superseded"
	// Started is an erasure before its first change. Another line follows when it is complete.
	Started Outcome = "started"
)

// Finished reports whether the outcome is that of a replay whose event needs no more work.
func (o Outcome) Finished() bool { return o == Posted || o == Ignored }

// TookEffect reports whether a request with this outcome was carried out.
func (o Outcome) TookEffect() bool { return o.Finished() || o == Applied }

// Action is one line of the history.
type Action struct {
	Order

	Format  int       `json:"format"`
	Verb    Verb      `json:"verb"`
	Outcome Outcome   `json:"outcome"`
	Ended   time.Time `json:"ended"`
	// Event is the event acted on. For a repost only its position means nothing.
	Event   *ID    `json:"event,omitempty"`
	Key     string `json:"key,omitempty"`
	EventID string `json:"eventId,omitempty"`
	// KeyHashes has 8 bytes for each key of an action that is about several.
	KeyHashes []byte `json:"keyHashes,omitempty"`
	// Detail is the error of a failed replay, what was discarded, or what else
	// a reader needs to know.
	Detail string `json:"detail,omitempty"`
	// Held is the money that a discard gave up.
	Held *fscd.Totals `json:"held,omitempty"`
	// Lifted is the pause that a resume ended. Without it, a resume ended every pause of its topic.
	Lifted *Order `json:"lifted,omitempty"`
	// Count is how many events a repost queued.
	Count int `json:"count,omitempty"`
	// Corrected is the value that a replay brought in place of the source's, whatever its outcome.
	Corrected []byte `json:"corrected,omitempty"`
	// NewIdentities says that a replay was allowed to post under other identities than an earlier attempt.
	NewIdentities bool `json:"newIdentities,omitempty"`
	// Released is, in words, the money that a replay was allowed to post although the mapping's require stops it.
	Released string `json:"released,omitempty"`
	// Erased is when the line lost its reason, detail and payload.
	Erased time.Time `json:"erased,omitzero"`
	// SnapshotsOnly says that an erasure left the key's postings alone.
	SnapshotsOnly bool `json:"snapshotsOnly,omitempty"`
}

// Record returns the action as a record for partition 0 of the consumer's history.
func (a Action) Record(consumer Consumer) kafka.Record {
	a.Format = FormatVersion
	return kafka.Record{Topic: consumer.HistoryTopic(), Key: []byte(a.Ticket), Value: mustJSON(a)}
}

// DecodeAction reads a record of the history.
func DecodeAction(record *kafka.Record) (Action, error) {
	var action Action
	err := json.Unmarshal(record.Value, &action)
	return action, versioned(record, action.Format, err)
}

const (
	// DelayThreshold is how long after its own time an event had to finish to be recorded in a Delay.
	DelayThreshold = 5 * time.Second
	// DelayRetention is how long the delays topic keeps them.
	DelayRetention = 35 * 24 * time.Hour
)

// Delay is how the first release, which had no ledger, named events that finished
// well after their own time. The record's time is just after they finished. A repost
// needs them, because what SAP lost depends on when it was posted.
type Delay struct {
	Format    int    `json:"format"`
	Consumer  string `json:"consumer,omitempty"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Spans     []Span `json:"spans"`
}

// DecodeDelay reads a record of the delays topic.
func DecodeDelay(record *kafka.Record) (Delay, error) {
	var delay Delay
	err := json.Unmarshal(record.Value, &delay)
	return delay, versioned(record, delay.Format, err)
}

func versioned(record *kafka.Record, format int, err error) error {
	if format > FormatVersion {
		err = newerFormat(format)
	}
	if err != nil {
		return fmt.Errorf("%s offset %d: %w", record.Topic, record.Offset, err)
	}
	return nil
}
