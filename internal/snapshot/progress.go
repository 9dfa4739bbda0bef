package snapshot

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/snapshot/store"
)

const progressVersion = 1

// progress is Kafka's record of the store that the group builds on. It is
// written before any offset that depends on it is committed. The offsets
// themselves would not do: they also pass dead letters, markers and nulls.
type progress struct {
	Version int `json:"version"`
	store.Position
	// EventsFrom is, for each partition of changes, the first offset that gives an event.
	EventsFrom []int64 `json:"eventsFrom,omitempty"`
}

// progressLog is the compacted topic whose last record is the group's progress.
type progressLog struct {
	client sarama.Client
	topic  string
}

// ProgressTopic is where the consumer records its store's position.
func ProgressTopic(group string) kafka.Topic {
	return kafka.Topic{
		Name: journal.Consumer{Base: group, Name: Consumer}.Group() + ".progress", Partitions: 1,
		Required:  map[string]string{"cleanup.policy": "compact"},
		Preferred: map[string]string{"segment.bytes": "16777216"},
	}
}

func (l *progressLog) write(ctx context.Context, reached progress) error {
	reached.Version = progressVersion
	value, err := json.Marshal(reached)
	if err != nil {
		return err
	}
	return kafka.Append(ctx, l.client, kafka.Record{Topic: l.topic, Key: []byte("store"), Value: value})
}

// read returns nil if the group has never run.
func (l *progressLog) read(ctx context.Context) (*progress, error) {
	end, err := kafka.Offset(ctx, l.client, l.topic, 0, sarama.OffsetNewest)
	if err != nil || end == 0 {
		return nil, err
	}
	var last progress
	_, err = kafka.Scan(ctx, l.client, l.topic, 0, end-1, end, func(record *kafka.Record) error { return json.Unmarshal(record.Value, &last) })
	if err != nil {
		return nil, fmt.Errorf("topic %s: %w", l.topic, err)
	}
	if last.Version != progressVersion {
		return nil, fmt.Errorf("topic %s has format version %d, and this release reads %d: upgrade fscd-adapter", l.topic, last.Version, progressVersion)
	}
	return &last, nil
}
