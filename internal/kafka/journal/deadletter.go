package journal

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// HeaderPrefix starts the name of every header that the adapter sets or reads.
const HeaderPrefix = "fscd-adapter-"

// LateHeader, set to "true" on a source record, says that later events of its
// key may have been delivered already.
const LateHeader = HeaderPrefix + "late"

// IsLate reports whether a record has the LateHeader.
func IsLate(record *kafka.Record) bool { return string(record.Header(LateHeader)) == "true" }

// copyHeaders describe a copy on the dead-letter topic. Others with the prefix belong
// to the event, such as those by which the integrity service says how old it is.
var copyHeaders = []string{
	"format", "id", "topic", "partition", "offset", "timestamp", "event-id", "digest", "key", "reason", "code", "error", "attempts",
	"late", "recorded", "omitted", "erased", "moved",
}

// DeadLetter returns an entry's copy for the dead-letter topic: the original
// key, value and headers, and text headers that say what went wrong.
func (e *Entry) DeadLetter(consumer Consumer, id ID) kafka.Record {
	last := e.Status.Last()
	copied := kafka.Record{Topic: consumer.DeadLetterTopic(id.Topic), Partition: id.Partition, Key: e.Event.Key, Value: e.Event.Value}
	// A copy that someone fed back to the source must not gather headers with every round.
	copied.Headers = sourceHeaders(&e.Event, len(copyHeaders))
	add := func(name, value string) {
		if value != "" {
			copied.Headers = append(copied.Headers, kafka.Header{Name: HeaderPrefix + name, Value: []byte(value)})
		}
	}
	add("format", strconv.Itoa(FormatVersion))
	add("id", id.String())
	add("topic", id.Topic)
	add("partition", strconv.Itoa(int(id.Partition)))
	add("offset", strconv.FormatInt(id.Position.Offset(), 10))
	add("timestamp", e.Event.Time.UTC().Format(time.RFC3339Nano))
	add("event-id", e.Status.EventID)
	add("digest", e.Status.Digest)
	add("key", e.Status.Key)
	add("reason", string(last.Reason))
	add("code", last.Code)
	add("error", last.Error)
	add("attempts", strconv.Itoa(e.Status.Attempts))
	// An imported id alone is taken for late, but one that `recover` has moved from a lost topic is still in order.
	if late := e.Status.Late || IsLate(&e.Event); late || id.Position.Imported() {
		add("late", strconv.FormatBool(late))
	}
	if e.Status.Recorded {
		add("recorded", "the value is the ledger's entry that a repost sent, not the source's event")
	}
	if e.Status.Omitted {
		add("omitted", "the record is too large to copy; it is in the source topic")
	}
	return copied
}

// FromDeadLetter reads a copy back, with the last failure as the only one. It reports false for any other record.
func FromDeadLetter(record *kafka.Record) (ID, Entry, bool) {
	header := func(name string) string { return string(record.Header(HeaderPrefix + name)) }
	id, err := ParseID(header("id"))
	produced, timeErr := time.Parse(time.RFC3339Nano, header("timestamp"))
	if err != nil || timeErr != nil || header("format") != strconv.Itoa(FormatVersion) {
		return ID{}, Entry{}, false
	}
	attempts, _ := strconv.Atoi(header("attempts")) // only for people
	entry := Entry{
		Position: id.Position, Event: kafka.Record{Time: produced, Key: record.Key, Value: record.Value, Headers: sourceHeaders(record, 0)},
		Status: Status{
			State: Dead, Version: 1, Attempts: attempts, EventID: header("event-id"), Omitted: header("omitted") != "",
			Digest: header("digest"), Key: header("key"), Recorded: header("recorded") != "",
			Late:     IsLate(record) || id.Position.Imported() && header("late") == "",
			Failures: []Failure{{At: record.Time.UTC(), Reason: failure.Reason(header("reason")), Code: header("code"), Error: header("error")}},
		},
	}
	return id, entry, true
}

// sourceHeaders returns a record's headers without a copy's own, in a slice with room for more.
func sourceHeaders(record *kafka.Record, room int) []kafka.Header {
	headers := slices.Grow([]kafka.Header(nil), len(record.Headers)+room)
	for _, header := range record.Headers {
		if name, ours := strings.CutPrefix(header.Name, HeaderPrefix); !ours || !slices.Contains(copyHeaders, name) {
			headers = append(headers, header)
		}
	}
	return headers
}
