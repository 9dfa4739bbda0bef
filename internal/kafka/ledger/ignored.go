package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// LastIgnored returns the last event that was ignored of each key in each partition of a topic, and all
// that have no key or are older than eachBefore. It leaves out one that was read again and then not ignored.
func (r Reader) LastIgnored(ctx context.Context, topic string, eachBefore time.Time) ([]*Event, error) {
	type lane struct {
		partition int32
		key       string
		single    int64
	}
	last := map[lane]*Event{}
	err := r.scan(ctx, time.UnixMilli(0), time.Time{}, func(_ *kafka.Record, entry *Entry) {
		event := &entry.Event
		if event.Topic != topic || event.Late || entry.Reposted || entry.IsErased() || entry.Outcome == Waiting {
			return
		}
		of := lane{partition: event.Partition, key: string(event.RecordKey())}
		if of.key == "" || event.Time.Before(eachBefore) {
			of.single = event.Offset + 1
		}
		if entry.Outcome == Ignored {
			last[of] = event
		} else if last[of] != nil && last[of].Digest == event.Digest {
			delete(last, of)
		}
	})
	return slices.Collect(maps.Values(last)), err
}

// Is reports whether a source record has the event's time, key and value. Its offset may be another, as in a mirror.
func (e *Event) Is(record *kafka.Record) bool {
	if e.Time.UnixMilli() != record.Time.UnixMilli() || string(e.RecordKey()) != string(record.Key) {
		return false
	}
	if e.Content != "" {
		return e.Content == ContentOf(record.Value)
	}
	// The id counts only where it came from a header.
	return e.Digest == DigestOf(e.Topic, e.Key, "", record.Value) || e.Digest == DigestOf(e.Topic, e.Key, e.ID, record.Value)
}
