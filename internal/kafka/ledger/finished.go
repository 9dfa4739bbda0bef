package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// LastFinished returns the last event that has ended of each key in each partition of a topic, and all that have no key.
func (r Reader) LastFinished(ctx context.Context, topic string) ([]*Event, error) {
	type lane struct {
		partition int32
		key       string
	}
	var keyless []*Event
	last := map[lane]*Event{}
	err := r.scan(ctx, time.UnixMilli(0), time.Time{}, func(_ *kafka.Record, entry *Entry) {
		if entry.Event.Topic != topic || !entry.IsFinal() || entry.IsErased() {
			return
		}
		event := entry.Event // a copy, so that the rest of the entry is freed
		of := lane{event.Partition, string(event.RecordKey())}
		outOfTurn := event.Late || entry.Repeat || entry.Reposted
		switch {
		case of.key == "":
			keyless = append(keyless, &event)
		case last[of] != nil && event.Offset < last[of].Offset && !event.Time.After(last[of].Time):
			// It is an earlier one: ignored beside a posting, reposted, or answered to a former owner.
		case last[of] == nil || !outOfTurn || !event.Time.Before(last[of].Time):
			last[of] = &event
		}
	})
	return slices.AppendSeq(keyless, maps.Values(last)), err
}
