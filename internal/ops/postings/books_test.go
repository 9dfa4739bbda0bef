package postings_test

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/postings"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

var start = time.Date(2025, 3, 28, 12, 0, 0, 0, time.UTC)

// books writes a ledger by a clock of its own.
type books struct {
	t       *testing.T
	broker  *kafkatest.Broker
	reader  ledger.Reader
	now     time.Time
	stamp   ledger.Stamp
	records []kafka.Record
}

func newBooks(t *testing.T, broker *kafkatest.Broker) *books {
	settings := broker.Config()
	for _, topic := range ledger.Specs(settings.Group, config.Ledger{}) {
		broker.CreateTopic(topic.Name, topic.Partitions, map[string]string{"retention.ms": "-1"})
	}
	client, err := kafka.Connect(settings, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return &books{t: t, broker: broker, reader: ledger.Reader{Client: client, Group: settings.Group}, now: start}
}

func row(pairs ...string) (row fscd.Row) {
	for pair := range slices.Chunk(pairs, 2) {
		row = append(row, fscd.Cell{Field: pair[0], Value: pair[1]})
	}
	return row
}

// attempt is the first of a new event.
func (b *books) attempt(key string, items ...fscd.Row) *ledger.Entry {
	b.stamp++
	id := strconv.Itoa(int(b.stamp))
	return &ledger.Entry{
		ID: id, Stamp: b.stamp, At: b.now, Outcome: ledger.Sending, Mapping: "m1", Items: items, Results: make([]ledger.Result, len(items)),
		Event: ledger.Event{Topic: "ipm", Key: []byte(key), ID: "e" + id, First: b.stamp},
	}
}

// again is the next attempt of an event, with the rows as recorded or mapped afresh.
func (b *books) again(last *ledger.Entry, repeat bool) *ledger.Entry {
	entry := b.attempt("", last.Items...)
	entry.Event, entry.Repeat, entry.PostedBefore = last.Event, repeat, last.EverPosted()
	for i := range entry.Results {
		entry.Results[i].Earlier = last.MayBeInFSCD(i)
	}
	return entry
}

func (b *books) write(entry *ledger.Entry) {
	record := entry.Record(b.reader.Group)
	record.Time = b.now
	b.records = append(b.records, record)
}

// note gives an attempt what the adapter would find in the entries that are not yet flushed.
func (b *books) note(entry *ledger.Entry) *ledger.Entry {
	latest := map[ledger.Stamp]*ledger.Entry{}
	for _, record := range b.records {
		earlier, err := ledger.Decode(&record)
		require.NoError(b.t, err)
		latest[earlier.Stamp] = earlier
	}
	entry.NoteBeforeFrom(slices.SortedFunc(maps.Values(latest), func(a, b *ledger.Entry) int { return cmp.Compare(a.Stamp, b.Stamp) }))
	return entry
}

func (b *books) answer(entry *ledger.Entry, outcome ledger.Outcome, fates ...ledger.Fate) *ledger.Entry {
	for i, fate := range fates {
		entry.Results[i].Fate = fate
	}
	b.now = b.now.Add(time.Second)
	entry.Outcome, entry.Ended = outcome, b.now
	b.write(entry)
	return entry
}

// erase writes a key's entries again with only their accounting fields.
func (b *books) erase(key string, compacted bool) {
	b.now = b.now.Add(24 * time.Hour)
	latest := map[string]*ledger.Entry{}
	b.records = slices.DeleteFunc(b.records, func(record kafka.Record) bool {
		entry, err := ledger.Decode(&record)
		require.NoError(b.t, err)
		if string(entry.Event.Key) == key {
			latest[entry.ID] = entry
		}
		return compacted && latest[entry.ID] != nil
	})
	for _, id := range slices.Sorted(maps.Keys(latest)) {
		entry := latest[id]
		for i := range entry.Items {
			entry.Items[i], entry.Results[i].Before = entry.Items[i].Accounting(), entry.Results[i].Before.Accounting()
		}
		entry.Erased = b.now
		b.write(entry)
	}
}

// flush appends what was written.
func (b *books) flush() {
	for _, record := range b.records {
		require.NoError(b.t, kafka.Append(b.t.Context(), b.reader.Client, record))
	}
	b.records = nil
}

func (b *books) list(selection postings.Selection) (all []postings.Item) {
	_, err := postings.List(b.t.Context(), b.reader, selection, func(items []postings.Item) error {
		all = append(all, items...)
		return nil
	})
	require.NoError(b.t, err)
	return all
}
