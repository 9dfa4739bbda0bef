package journal

import (
	"bytes"
	"context"
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/adapter/wire"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// erasedHeader has the time at which a dead letter's copy lost its payload.
const erasedHeader = HeaderPrefix + "erased"

// keptHeaders still say which event an erased copy was. Without "format", FromDeadLetter never takes it for one.
var keptHeaders = []string{"id", "topic", "partition", "offset", "timestamp", "event-id", "key", "reason"}

// EraseDeadLetter takes the payload, the source's headers and the error out of a dead letter's copy.
// It returns when that was first done: now, or at an earlier erasure.
func EraseDeadLetter(record *kafka.Record, now time.Time) time.Time {
	if erased, err := time.Parse(time.RFC3339Nano, string(record.Header(erasedHeader))); err == nil {
		return erased
	}
	kept := slices.DeleteFunc(slices.Clone(record.Headers), func(header kafka.Header) bool {
		name, ours := strings.CutPrefix(header.Name, HeaderPrefix)
		return !ours || !slices.Contains(keptHeaders, name)
	})
	record.Value, record.Headers = nil, append(kept, kafka.Header{Name: erasedHeader, Value: []byte(now.UTC().Format(time.RFC3339Nano))})
	return now
}

// SetKeys says, for an erasure, which keys an action is about.
func (a *Action) SetKeys(keys []string) {
	if len(keys) == 1 {
		a.Key = keys[0]
		return
	}
	for _, key := range keys {
		a.KeyHashes = append(a.KeyHashes, hashOfKey(key)...)
	}
}

// HasKey reports whether the action is about the key that a person has named.
func (a *Action) HasKey(named string) bool {
	wanted := hashOfKey(named)
	for hash := range slices.Chunk(a.KeyHashes, len(wanted)) {
		if bytes.Equal(hash, wanted) {
			return true
		}
	}
	return wire.HasKey([]byte(a.Key), named)
}

func hashOfKey(key string) []byte {
	sum := sha256.Sum256(wire.KeyText([]byte(key)))
	return sum[:8]
}

// Erase takes out of an action all that people, sources and SAP have written. It returns when
// that was first done, or zero if there never was any. An erasure's own record stays whole.
func (a *Action) Erase(now time.Time) time.Time {
	if a.Verb != Erase && (a.Why != "" || a.Detail != "" || a.Corrected != nil) {
		a.Why, a.Detail, a.Corrected, a.Erased = "", "", nil, now.UTC()
	}
	return a.Erased
}

// Erasures has, for each key whose postings were erased, when that was last done.
type Erasures map[string]time.Time

// Add takes in a line of the history. An erasure counts from its start, since it may have been cut short.
func (e Erasures) Add(action *Action) {
	if action.Verb == Erase && !action.SnapshotsOnly && action.At.After(e[action.Key]) {
		e[action.Key] = action.At
	}
}

// Covers reports whether a source record is from before its key's erasure. All such events had ended by then.
func (e Erasures) Covers(record *kafka.Record) bool {
	erased, known := e[string(wire.KeyText(record.Key))]
	return known && record.Time.Before(erased)
}

// ReadHistory visits each action once, oldest first, also if an erasure has rewritten the topic or was cut short.
func ReadHistory(ctx context.Context, client sarama.Client, consumer Consumer, visit func(*Action)) error {
	type line struct {
		original Original
		action   *Action
	}
	end, err := kafka.Offset(ctx, client, consumer.HistoryTopic(), 0, sarama.OffsetNewest)
	if err != nil {
		return err
	}
	var lines []line
	rewritten := false
	_, err = kafka.Scan(ctx, client, consumer.HistoryTopic(), 0, sarama.OffsetOldest, end, func(record *kafka.Record) error {
		action, err := DecodeAction(record)
		original, moved := OriginalOf(record)
		lines, rewritten = append(lines, line{original, &action}), rewritten || moved
		return err
	})
	if err != nil {
		return err
	}
	if rewritten {
		lines = AsFirstWritten(lines, func(l line) Original { return l.original })
	}
	for _, l := range lines {
		visit(l.action)
	}
	return nil
}
