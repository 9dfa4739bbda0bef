package ledger

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

// BenchmarkArchive has the default index after four billing runs of 10,000,000 policies, each with an object and two items.
// Its segments are made up, so no entry is read. It takes 1.5 GB on the broker.
func BenchmarkArchive(b *testing.B) {
	const policies, runs, perSegment = 10_000_000, 4, segmentHashes / 4
	broker, ctx := kafkatest.Real(b), b.Context()
	settings := broker.Config()
	broker.CreateTopic(Topic(settings.Group), Partitions, nil)
	broker.CreateTopic(CheckpointTopic(settings.Group), checkpointPartitions, nil)
	defer broker.DeleteTopic(CheckpointTopic(settings.Group))
	writer := New(settings, config.Ledger{})
	defer writer.Close()
	require.NoError(b, writer.Sync(ctx))
	const segments = policies * runs / perSegment
	for n := range segments {
		s := &segment{span: span{partition: int32(n % Partitions), from: int64(n / Partitions), first: time.Now(), last: time.Now()}}
		s.to, s.offsets = s.from+1, make([]uint16, segmentHashes)
		for i := range perSegment {
			s.hashes = append(s.hashes, hash(rand.Uint32())|1, objectHash(strconv.Itoa((n*perSegment+i)%policies)), hash(rand.Uint32())&^1, hash(rand.Uint32())&^1)
		}
		slices.Sort(s.hashes)
		require.NoError(b, kafka.Append(ctx, writer.client, kafka.Record{Topic: Topic(settings.Group), Partition: s.partition}))
		if n > segments-300 {
			require.NoError(b, saveSegment(ctx, writer.client, kafka.Record{Topic: CheckpointTopic(settings.Group), Key: []byte(writer.checkpointKey(s))}, s))
		}
		writer.index.adopt(s)
		require.NoError(b, writer.Archive(ctx))
	}

	l := New(settings, config.Ledger{})
	defer l.Close()
	require.NoError(b, l.Sync(ctx))
	b.Run("start", func(b *testing.B) {
		for b.Loop() {
			started := New(settings, config.Ledger{})
			require.NoError(b, started.Sync(ctx))
			started.Close()
		}
		b.ReportMetric(float64(l.index.bytes)/(1<<20), "MiB")
		b.ReportMetric(float64(len(l.index.view().volumes)), "volumes")
	})
	b.Run("100 new events", func(b *testing.B) {
		count, alarms := 0, 0
		for b.Loop() {
			var known []*Event
			for range 100 {
				if count++; l.MayKnow(eventNumber(count)) {
					known = append(known, eventNumber(count))
				}
			}
			if alarms += len(known); len(known) > 0 {
				require.NoError(b, l.Sync(ctx))
				_, err := l.Pasts(ctx, known, func(*Entry) error { return nil })
				require.NoError(b, err)
			}
		}
		b.ReportMetric(100*float64(alarms)/float64(count), "%alarms")
	})
	b.Run("newest writes of 100 objects", func(b *testing.B) {
		for b.Loop() {
			searches := make([]*search, 100)
			for i := range searches {
				searches[i] = &search{hash: objectHash(strconv.Itoa(rand.IntN(policies))), limit: 4}
			}
			require.NoError(b, l.searchUntil(ctx, searches, func(i int) bool {
				return slices.ContainsFunc(searches[i].archived[:], func(offsets []int64) bool { return len(offsets) > 0 })
			}))
		}
	})
}
