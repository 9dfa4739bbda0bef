package ledger

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

func TestStoredFormOfVersion1(t *testing.T) {
	t.Parallel()
	noon := time.Date(2027, 1, 31, 12, 0, 0, 0, time.UTC)
	entry := &Entry{
		ID: "a-b", Stamp: 7, At: noon, Mapping: "5d41", Outcome: Posted, Ended: noon, ObjectFate: Stored,
		Event:   Event{Topic: "ipm", Partition: 1, Offset: 2, Time: noon, Key: []byte("P1"), ID: "e1", Digest: DigestOf("ipm", []byte("P1"), "e1", []byte("{}")), First: 7},
		Objects: []fscd.Row{{{Field: "INSOBJECT", Value: "P1"}, {Field: "ALT_PARTNER"}}},
		Items:   []fscd.Row{{{Field: "VTREF", Value: "P1"}, {Field: "POSNR", Value: `1"`}}},
		Results: []Result{{Fate: Duplicate, Call: "C", Earlier: true}},
	}

	record := entry.Record("group")

	require.Equal(t, `{"format":1,"id":"a-b","stamp":7,"at":"2027-01-31T12:00:00Z","event":{"topic":"ipm","partition":1,"offset":2,`+
		`"time":"2027-01-31T12:00:00Z","key":"UDE=","id":"e1","digest":"fc09852021e98620bc87f3964c7950bc","first":7},"mapping":"5d41",`+
		`"objects":[{"INSOBJECT":"P1","ALT_PARTNER":""}],"items":[{"VTREF":"P1","POSNR":"1\""}],"outcome":"posted",`+
		`"ended":"2027-01-31T12:00:00Z","objectFate":"stored","results":[{"fate":"duplicate","call":"C","earlier":true}]}`, string(record.Value))
	require.Equal(t, "0000000000000000070d49c9f54603bc624e65324a", hex.EncodeToString(record.Header(indexHeader)))
	require.Equal(t, "d628ebec941f26f4", hex.EncodeToString(record.Header(termsHeader)))
	require.Equal(t, int32(1), record.Partition)
	decoded, err := Decode(&record)
	require.NoError(t, err)
	require.Equal(t, entry, decoded)

	record.Value = []byte(strings.Replace(string(record.Value), `"format":1`, `"format":2`, 1))
	_, err = Decode(&record)
	require.ErrorContains(t, err, "format version 2 is not known")
}

// group is a ledger's topics on a broker.
type group struct {
	t        *testing.T
	broker   *kafkatest.Broker
	settings config.Kafka
}

func newGroup(t *testing.T, broker *kafkatest.Broker) *group {
	g := &group{t: t, broker: broker, settings: broker.Config()}
	for _, topic := range Specs(g.settings.Group, config.Ledger{}) {
		broker.CreateTopic(topic.Name, topic.Partitions, topic.Preferred)
	}
	return g
}

func (g *group) open(cfg config.Ledger) *Ledger {
	l := New(g.settings, cfg)
	g.t.Cleanup(l.Close)
	require.NoError(g.t, l.Maintain(g.t.Context()))
	return l
}

func eventNumber(n int) *Event {
	name := "P" + strconv.Itoa(n)
	return &Event{Key: []byte(name), ID: name, Digest: Digest(name)}
}

func (g *group) post(l *Ledger, from, to int) {
	g.write(l, from, to)
	require.NoError(g.t, l.Maintain(g.t.Context()))
}

// write records events of 100 items each, and their answers.
func (g *group) write(l *Ledger, from, to int) {
	batch := l.NewBatch()
	for n := from; n < to; n++ {
		entry := l.NewEntry(*eventNumber(n), Sending)
		for item := range 100 {
			entry.Items = append(entry.Items, fscd.Row{{Field: "VTREF", Value: entry.Event.ID}, {Field: "POSNR", Value: strconv.Itoa(item)}})
		}
		entry.Results = make([]Result, len(entry.Items))
		require.NoError(g.t, batch.Add(entry))
		entry.Outcome, entry.Results = Posted, slices.Repeat([]Result{{Fate: Stored}}, len(entry.Items))
		require.NoError(g.t, batch.Add(entry))
	}
	require.NoError(g.t, batch.Write(g.t.Context()))
	require.True(g.t, l.MayKnow(eventNumber(from)), "its own writes are known before they are read back")
}

func (g *group) known(l *Ledger, from, to int) (count int) {
	var events []*Event
	for n := from; n < to; n++ {
		events = append(events, eventNumber(n))
	}
	pasts, err := l.Pasts(g.t.Context(), events, func(*Entry) error { return nil })
	require.NoError(g.t, err)
	for _, past := range pasts {
		if past.Last != nil {
			require.Equal(g.t, Posted, past.Last.Outcome)
			count++
		}
	}
	return count
}

func TestIndexIsTheSameFromCheckpointsAsFromTheLedger(t *testing.T) {
	t.Parallel()
	kafkatest.Both(t, func(t *testing.T, broker *kafkatest.Broker) {
		g := newGroup(t, broker)
		checkpoints := CheckpointTopic(g.settings.Group)
		first, second := g.open(config.Ledger{}), g.open(config.Ledger{})
		g.post(first, 0, 1200)
		saved := broker.ReadAll(checkpoints)
		require.Len(t, saved, Partitions*(1+shards))
		require.NoError(t, second.Maintain(t.Context()))
		restarted := g.open(config.Ledger{})

		require.Len(t, broker.ReadAll(checkpoints), len(saved), "no instance saves what another has")
		require.Equal(t, first.index.bytes, restarted.index.bytes)
		require.Equal(t, 1200, g.known(restarted, 0, 1300))
		require.Greater(t, restarted.NewEntry(Event{}, Ignored).Stamp, first.index.stamp)
	})
}

func TestCheckpointsOfAnotherLogAreNotBelieved(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Embedded(t)
	g, mirror := newGroup(t, broker), newGroup(t, broker)
	g.post(g.open(config.Ledger{}), 0, 1200)
	mirror.post(mirror.open(config.Ledger{}), 5000, 5100)
	for _, topic := range []func(string) string{Topic, CheckpointTopic} {
		client, err := kafka.Connect(g.settings, nil)
		require.NoError(t, err)
		for _, record := range broker.ReadAll(topic(g.settings.Group)) {
			record.Topic, record.Headers = topic(mirror.settings.Group), nil
			require.NoError(t, kafka.Append(t.Context(), client, record))
		}
		require.NoError(t, client.Close())
	}

	require.Equal(t, 1200, mirror.known(mirror.open(config.Ledger{}), 0, 1200))
}

func TestSyncWaitsUntilANewLeaderShowsAllThatWasWritten(t *testing.T) {
	t.Parallel()
	g := newGroup(t, kafkatest.Embedded(t))
	next := g.open(config.Ledger{})
	g.post(g.open(config.Ledger{}), 0, 1)
	// Until its followers have fetched, a new leader answers a fetch with its old high watermark, and refuses to name its end.
	fake, behind := g.broker.Fake, true
	fake.ShufflePartitionLeaders()
	require.NoError(t, next.client.RefreshMetadata(Topic(g.settings.Group)))
	fake.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		response := request.ResponseKind().(*kmsg.FetchResponse)
		topic := request.(*kmsg.FetchRequest).Topics[0]
		response.Topics = []kmsg.FetchResponseTopic{{Topic: topic.Topic, Partitions: []kmsg.FetchResponseTopicPartition{{Partition: topic.Partitions[0].Partition}}}}
		return response, nil, behind
	})
	fake.ControlKey(int16(kmsg.ListOffsets), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
		topic := request.(*kmsg.ListOffsetsRequest).Topics[0]
		response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: topic.Topic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{
			{Partition: topic.Partitions[0].Partition, ErrorCode: kerr.OffsetNotAvailable.Code},
		}}}
		behind = false
		return response, nil, true
	})

	require.NoError(t, next.Sync(t.Context()))

	require.True(t, next.MayKnow(eventNumber(0)))
}

func TestStampsRiseAlsoAfterAnInstanceWhoseClockWasAhead(t *testing.T) {
	t.Parallel()
	g := newGroup(t, kafkatest.Embedded(t))
	ahead := g.open(config.Ledger{})
	stamp := ahead.index.nextStamp(time.Now().Add(time.Hour))
	g.post(ahead, 0, 1)

	require.Greater(t, g.open(config.Ledger{}).NewEntry(Event{}, Ignored).Stamp, stamp)
}

func TestLedgerThatOutlivesItsRetentionNoLongerClaimsToKeepAll(t *testing.T) {
	t.Parallel()
	l := newGroup(t, kafkatest.Embedded(t)).open(config.Ledger{})
	batch, longAgo := l.NewBatch(), time.Now().AddDate(-1, 0, 0)
	require.NoError(t, batch.Add(l.NewEntry(*eventNumber(1), Posted)))
	require.NoError(t, batch.Write(t.Context()))
	require.NoError(t, l.Sync(t.Context()))
	require.Equal(t, defaultRetention, l.retention)
	require.True(t, l.Keeps(longAgo))

	l.retention = time.Nanosecond

	require.False(t, l.Keeps(longAgo))
}
