package ledger

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

// brokerEntry is the nth event, which sets one field of an object that all write to n.
func brokerEntry(l *Ledger, n int, field string) *Entry {
	entry := l.NewEntry(*eventNumber(n), Posted)
	entry.Event.Time, entry.ObjectFate = entry.At, Stored
	entry.Objects = []fscd.Row{{{Field: "INSOBJECT", Value: "B1"}, {Field: field, Value: strconv.Itoa(n)}}}
	return entry
}

func postBroker(t testing.TB, l *Ledger, from, to int, field string) {
	batch := l.NewBatch()
	for n := from; n < to; n++ {
		require.NoError(t, batch.Add(brokerEntry(l, n, field)))
	}
	require.NoError(t, batch.Write(t.Context()))
	require.NoError(t, l.Sync(t.Context()))
}

func upToDate(t testing.TB, l *Ledger, old Entry) fscd.Row {
	require.NoError(t, l.BringUpToDate(t.Context(), []*Update{{Entry: &old}}))
	return old.Objects[0]
}

func TestALongHistoryIsReadOnceAndKeptThin(t *testing.T) {
	t.Parallel()
	g := newGroup(t, kafkatest.Embedded(t))
	l := g.open(config.Ledger{})
	old := *brokerEntry(l, 0, "INSOBEZ")
	postBroker(t, l, 1, 2, "INSOBEZ")
	postBroker(t, l, 2, 3001, "PYMET")

	row := upToDate(t, l, old)

	require.Equal(t, []string{"1", "3000"}, []string{row.Get("INSOBEZ"), row.Get("PYMET")})
	require.Len(t, l.histories.of(target{object: "B1"}).entries, 2)

	// Another search could no longer find the first event.
	for partition, end := range l.index.end() {
		g.broker.DeleteRecords(Topic(g.settings.Group), int32(partition), end)
	}
	postBroker(t, l, 3001, 3100, "PYMET")
	row = upToDate(t, l, old)
	require.Equal(t, []string{"1", "3099"}, []string{row.Get("INSOBEZ"), row.Get("PYMET")})
}

func TestALongHistoryReachesIntoTheArchive(t *testing.T) {
	t.Parallel()
	g := newGroup(t, kafkatest.Embedded(t))
	l := g.open(smallIndex)
	covered, old := *brokerEntry(l, 0, "PYMET"), *brokerEntry(l, 0, "INSOBEZ")
	postBroker(t, l, 10_000, 10_001, "INSOBEZ")
	for n := range 3 {
		postBroker(t, l, 20_000+1000*n, 21_000+1000*n, "PYMET")
		g.post(l, 800*n, 800*(n+1))
	}
	postBroker(t, l, 30_000, 30_500, "INSOBJECTTYP")
	requireBeyondMemory(t, l)

	require.Equal(t, "22999", upToDate(t, l, covered).Get("PYMET"))
	require.Equal(t, "10000", upToDate(t, l, old).Get("INSOBEZ"), "the remembered history did not go back so far")
}

func TestThinningChangesNothingThatAnOldEventSends(t *testing.T) {
	t.Parallel()
	for seed := range uint64(300) {
		random, began := rand.New(rand.NewPCG(seed, 0)), time.Now()
		var events, entries []*Entry
		for n := range Stamp(30) {
			// An event may be sent after a newer one of another key.
			value, happened := fmt.Sprint("v", n), began.Add(time.Duration(10*int(n)+random.IntN(50))*time.Second+time.Duration(n))
			event := entryOf(100*(n+1), "account="+value)
			event.Event.Key, event.Event.Time = []byte(value), happened
			event.Objects = []fscd.Row{{{Field: "INSOBJECT", Value: "B1"}, {Field: fmt.Sprint("F", random.IntN(3)), Value: value}}}
			events = append(events, event)
			for try := range Stamp(1 + random.IntN(3)) {
				attempt := *event
				attempt.ID, attempt.Stamp, attempt.Steps = fmt.Sprint(n, try), event.Stamp+try, slices.Clone(event.Steps)
				attempt.Outcome = []Outcome{Sending, Posted, Refused, Stopped}[random.IntN(4)]
				if attempt.ObjectFate = Stored; attempt.Outcome != Posted {
					attempt.ObjectFate = []Fate{NotStored, Unsure, Stored}[random.IntN(3)]
				}
				if attempt.Outcome == Stopped && random.IntN(2) == 0 {
					attempt.Overtaken = []uint32{uint32(objectHash("B1"))}
				}
				attempt.Steps[0].Fate, entries = attempt.ObjectFate, append(entries, &attempt)
			}
		}
		for n := range Stamp(10) {
			repeat := *events[random.IntN(len(events))]
			repeat.ID, repeat.Stamp, repeat.Repeat, repeat.PostedBefore, repeat.ObjectFate = fmt.Sprint("repeat ", n), 5000+n, true, true, Stored
			repeat.PostedAt, entries = repeat.Event.First, append(entries, &repeat)
		}
		sent := func(old Entry, withUnsure bool, thin func(target, []*Entry) []*Entry) []string {
			old.Steps = slices.Clone(old.Steps)
			require.NoError(t, bringUpToDate([]*Update{{Entry: &old, WithUnsure: withUnsure}}, new(placeCache), func(writes []*oldWrite) error {
				for _, w := range writes {
					w.found = thin(w.target, slices.Clone(entries))
				}
				return nil
			}))
			return []string{old.Objects[0].Get("F0"), old.Objects[0].Get("F1"), old.Objects[0].Get("F2"), namesOf(old.Steps)}
		}

		for n, old := range append(events, entries[len(entries)-10:]...) {
			whole := sent(*old, n%2 == 0, func(_ target, all []*Entry) []*Entry { return all })
			require.Equal(t, whole, sent(*old, n%2 == 0, target.thin), "seed %d, event %d", seed, n)
		}
	}
}

// BenchmarkLongHistory brings an event up to date that lies 100,000 writes of its object back.
func BenchmarkLongHistory(b *testing.B) {
	broker := kafkatest.Real(b)
	settings := broker.Config()
	for _, topic := range Specs(settings.Group, config.Ledger{}) {
		broker.CreateTopic(topic.Name, topic.Partitions, topic.Preferred)
	}
	l := New(settings, config.Ledger{})
	defer l.Close()
	old := *brokerEntry(l, 0, "INSOBEZ")
	postBroker(b, l, 1, 100_001, "PYMET")
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			l.histories.clear()
			upToDate(b, l, old)
		}
	})
	b.Run("again", func(b *testing.B) {
		for b.Loop() {
			upToDate(b, l, old)
		}
	})
}
