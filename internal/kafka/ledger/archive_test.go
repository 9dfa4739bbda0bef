package ledger

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

var smallIndex = config.Ledger{IndexMiB: 1}

func requireBeyondMemory(t *testing.T, l *Ledger) {
	t.Helper()
	in := l.index.view()
	require.True(t, slices.ContainsFunc(in.volumes, in.isNeeded), "the oldest entries must have left the memory")
	require.LessOrEqual(t, l.index.bytes, l.index.maxBytes)
}

func TestIndexReachesAsFarBackAsTheLedger(t *testing.T) {
	t.Parallel()
	kafkatest.Both(t, func(t *testing.T, broker *kafkatest.Broker) {
		g := newGroup(t, broker)
		writer, follower := g.open(smallIndex), g.open(smallIndex)
		g.post(writer, 0, 1)
		began := time.Now()
		g.post(writer, 1, 2400)
		require.NoError(t, follower.Maintain(t.Context()))

		check := func(l *Ledger) {
			requireBeyondMemory(t, l)
			require.False(t, l.Reach().After(began))
			alarms := 0
			for n := range 2400 {
				require.True(t, l.MayKnow(eventNumber(n)))
				if l.MayKnow(eventNumber(10_000 + n)) {
					alarms++
				}
			}
			require.Less(t, alarms, 24, "new events need no call")
			require.Equal(t, 300, g.known(l, 0, 200)+g.known(l, 2300, 2500))
			histories, err := l.ItemHistories(t.Context(), []ItemRef{{Identity: fscd.Identity{VTREF: "P0", POSNR: "7"}}})
			require.NoError(t, err)
			require.Len(t, histories[0].Holders, 1)
		}
		check(writer)
		check(follower)
		check(g.open(smallIndex))
	})
}

func TestLostArchiveIsRebuiltAndNoEventLooksNewMeanwhile(t *testing.T) {
	t.Parallel()
	g := newGroup(t, kafkatest.Embedded(t))
	l := g.open(smallIndex)
	g.post(l, 0, 2400)
	g.broker.Purge(CheckpointTopic(g.settings.Group))

	var events []*Event
	for n := range 20 {
		events = append(events, eventNumber(n))
	}
	_, err := l.Pasts(t.Context(), events, func(*Entry) error { return nil })
	require.ErrorIs(t, err, errArchiveLost)

	require.NoError(t, l.Sync(t.Context()))
	requireBeyondMemory(t, l)
	require.Equal(t, 20, g.known(l, 0, 20))
}

func TestFullIndexThatCannotBeArchivedIsAnOutage(t *testing.T) {
	t.Parallel()
	g := newGroup(t, kafkatest.Embedded(t))
	l := g.open(smallIndex)
	fault := g.broker.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: CheckpointTopic(g.settings.Group), Err: kerr.TopicAuthorizationFailed, Count: -1})
	g.write(l, 0, 2400)

	require.ErrorContains(t, l.Sync(t.Context()), "has filled ledger.index_mib")

	fault.Remove()
	require.NoError(t, l.Sync(t.Context()))
	require.Equal(t, 20, g.known(l, 0, 20))
}

func TestOnlyOneInstanceWritesAVolume(t *testing.T) {
	t.Parallel()
	g, cfg := newGroup(t, kafkatest.Embedded(t)), config.Ledger{IndexMiB: 4}
	instances := []*Ledger{g.open(cfg), g.open(cfg), g.open(cfg)}
	g.write(instances[0], 0, 2400)

	kafkatest.Eventually(t, "a volume that all know", func() bool {
		var all errgroup.Group
		for _, l := range instances {
			require.NoError(t, l.Maintain(t.Context()))
			all.Go(func() error { return l.Archive(t.Context()) })
		}
		require.NoError(t, all.Wait())
		return !slices.ContainsFunc(instances, func(l *Ledger) bool { return len(l.index.view().volumes) == 0 })
	})

	stored := g.broker.ReadAll(CheckpointTopic(g.settings.Group))
	require.Len(t, slices.DeleteFunc(stored, func(r kafka.Record) bool { return r.Partition != volumePartition }), 1)
}

func TestNewestWriteIsFoundInTheArchiveThoughMemoryHasAnOlderOne(t *testing.T) {
	t.Parallel()
	g := newGroup(t, kafkatest.Embedded(t))
	l := g.open(smallIndex)
	var keys [Partitions][]int
	for n := range 9000 {
		partition := PartitionOf(eventNumber(n).Key)
		keys[partition] = append(keys[partition], n)
	}
	write := func(n int, payer string) *Entry {
		entry := l.NewEntry(*eventNumber(n), Posted)
		entry.Event.Time, entry.ObjectFate = entry.At, Stored
		entry.Objects = []fscd.Row{{{Field: "INSOBJECT", Value: "B1"}, {Field: "ALT_PARTNER", Value: payer}}}
		return entry
	}
	old, batch := write(keys[0][0], "1"), l.NewBatch()
	require.NoError(t, batch.Add(write(keys[0][1], "2")))
	require.NoError(t, batch.Add(write(keys[1][0], "3")))
	require.NoError(t, batch.Write(t.Context()))
	for _, n := range keys[1][1:2800] {
		g.write(l, n, n+1)
	}
	require.NoError(t, l.Sync(t.Context()))
	requireBeyondMemory(t, l)

	require.NoError(t, l.BringUpToDate(t.Context(), []*Update{{Entry: old}}))

	require.Equal(t, "3", old.Objects[0].Get("ALT_PARTNER"))
}

func TestStoredFormOfAVolume(t *testing.T) {
	t.Parallel()
	var parts []string
	s := &segment{span: span{partition: 1, from: 2, to: 9, first: time.UnixMilli(3), last: time.UnixMilli(4), stamp: 5}, hashes: []hash{6, 7}, offsets: []uint16{0, 1}}
	v, err := mergeSegments([]*segment{s}, func(_ *volume, _ int, value []byte) (int64, error) {
		parts = append(parts, hex.EncodeToString(value))
		return 0, nil
	})
	require.NoError(t, err)
	v.ID = [16]byte{}

	require.Equal(t, "00000000060000000100000007000000 01 04 40 04 80 40 08 40 01 01 04 02 08", strings.Join(parts, " "))
	require.Equal(t, "01"+strings.Repeat("00", 16)+"01000000"+"01000000"+"01000000"+
		"01000000"+"0200000000000000"+"0900000000000000"+"0300000000000000"+"0400000000000000"+"0500000000000000"+
		"06000000"+"07000000"+"0000000000000000", hex.EncodeToString(slices.Delete(v.encode(), 29, 29+8*filterPlanes)))
	decoded, ok := decodeVolume(v.encode())
	require.True(t, ok)
	require.Equal(t, v, decoded)
}
