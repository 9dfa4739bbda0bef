package stream

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

func TestMain(m *testing.M) {
	// Defaults only: -rapid.seed=0 -rapid.checks=100000 searches further.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "400", "rapid.steps": "150", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// world is Kafka, a handler's system and the operators around one machine, with no broker.
type world struct {
	now       time.Time
	source    []kafka.Record
	journal   []kafka.Record
	nextEntry int64
	committed int64
	metadata  string
	history   []journal.Action
	receipts  map[journal.Position]bool
	tickets   int
	imported  []journal.Position

	delivered map[journal.Position]bool
	// newest is what each key delivered last, as an insurance object would show.
	newest map[string]journal.Position

	// What a crash takes away.
	machine *machine
	fetched int
	tail    int64
	jobs    []*Job
	open    *transaction
	stored  bool
	round   []unestimated
}

var modelOptions = machineOptions{
	consumer: journal.Consumer{Base: "g"}, topic: "t", recordBytes: 1 << 20,
	retry: config.Retry{Attempts: 2, Initial: time.Second, Max: time.Minute},
	observe: func(o Outcome) []kafka.Record {
		if o.Result == Retrying || o.Result == Waiting || o.Result == Dead {
			return nil
		}
		return []kafka.Record{{Topic: "receipts", Key: []byte(strconv.FormatInt(int64(o.ID.Position), 10))}}
	},
}

func (w *world) read(t *rapid.T) *contents {
	contents := newContents()
	for _, record := range w.journal {
		require.NoError(t, contents.Add(&record))
	}
	return contents
}

func (w *world) restart(t *rapid.T) {
	w.machine, w.tail = newMachine(modelOptions, w.read(t), resumption{w.committed, decodeProgress(w.committed, w.metadata, kafka.LogID{})}, w.now), w.nextEntry
	w.fetched, w.jobs, w.open, w.stored, w.round = 0, nil, nil, false, nil
}

func (w *world) append(t *rapid.T, record *kafka.Record) {
	switch record.Topic {
	case "g.t.retry":
		record.Offset = w.nextEntry
		w.nextEntry++
		w.journal = append(w.journal, *record)
	case "g.history":
		action, err := journal.DecodeAction(record)
		require.NoError(t, err)
		w.history = append(w.history, action)
	case "receipts":
		position, err := strconv.ParseInt(string(record.Key), 10, 64)
		require.NoError(t, err)
		w.receipts[journal.Position(position)] = true
	}
}

func (w *world) ask(t *rapid.T, request journal.Request) {
	w.tickets++
	request.Ticket = strconv.Itoa(w.tickets)
	record := modelOptions.addressed(request.Record())
	w.append(t, &record)
}

func (w *world) discarded(position journal.Position) bool {
	return slices.ContainsFunc(w.history, func(a journal.Action) bool {
		return a.Verb == journal.Discard && a.Outcome == journal.Applied && a.Event.Position == position
	})
}

func (w *world) deliver(t *rapid.T, s *slot) {
	event := &s.live.event
	require.False(t, w.discarded(s.position), "%s was discarded and came back", s.position)
	require.Equal(t, "value "+s.position.String(), string(event.Value))
	require.Equal(t, s.position.Imported(), event.Late)
	w.delivered[s.position] = true
	if event.Key == nil || s.position.Imported() {
		return
	}
	for _, earlier := range w.source {
		if position := journal.Position(earlier.Offset); position < s.position && earlier.Value != nil && string(earlier.Key) == string(event.Key) {
			require.True(t, w.delivered[position] || w.discarded(position), "%s overtook %s", s.position, position)
		}
	}
	w.newest[string(event.Key)] = s.position
}

func (w *world) fetch() bool {
	if w.fetched == len(w.source) {
		return false
	}
	w.machine.arrive(w.source[w.fetched], w.now)
	w.fetched++
	return true
}

func (w *world) start(t *rapid.T) bool {
	w.machine.wake(w.now)
	j := w.machine.start(load{events: 3, bytes: 1 << 20}, w.now)
	if j == nil {
		return false
	}
	require.False(t, slices.ContainsFunc(w.jobs, func(other *Job) bool { return other.lane.key == j.lane.key }), "two jobs of one key")
	for _, s := range j.slots {
		if s.live == nil {
			i := slices.IndexFunc(w.journal, func(r kafka.Record) bool { return r.Offset == s.stored })
			require.GreaterOrEqual(t, i, 0, "the entry of %s was compacted away", s.position)
			item, err := journal.Decode(&w.journal[i])
			require.NoError(t, err)
			s.restore(&item.Entry)
		}
	}
	j.events(w.now)
	w.jobs = append(w.jobs, j)
	return true
}

func (w *world) finish(t *rapid.T, i, done int, err error) {
	j := w.jobs[i]
	w.jobs = slices.Delete(w.jobs, i, i+1)
	for _, s := range j.slots[:done] {
		w.deliver(t, s)
	}
	w.machine.finish(j, done, err, w.now)
}

// write takes one step of a transaction: begin, commit, or tell the machine.
func (w *world) write(t *rapid.T) bool {
	switch {
	case w.open == nil:
		if taken := w.machine.take(); len(taken.records) > 0 {
			w.open = &taken
		}
		return w.open != nil
	case !w.stored:
		for i := range w.open.records {
			w.append(t, &w.open.records[i])
		}
		w.stored = true
	default:
		w.machine.written(*w.open, w.now)
		w.open, w.stored = nil, false
	}
	return true
}

func (w *world) poll(t *rapid.T) {
	for _, record := range w.journal {
		if record.Offset >= w.tail && journal.IsRequest(&record) {
			item, err := journal.Decode(&record)
			require.NoError(t, err)
			w.machine.request(item.Request, w.now)
		}
	}
	w.tail = w.nextEntry
}

func (w *world) deadLetters(t *rapid.T) (requests []journal.Request) {
	for entry := range w.read(t).All() {
		if entry.State() == journal.Dead && !entry.Requested {
			requests = append(requests, journal.Request{Position: entry.Position, Version: entry.Note.retry.version, Event: kafka.Record{Key: []byte(entry.Key())}})
		}
	}
	return requests
}

func (w *world) compact() {
	last := map[string]int64{}
	for _, record := range w.journal {
		last[string(record.Key)] = record.Offset
	}
	w.journal = slices.DeleteFunc(w.journal, func(r kafka.Record) bool { return r.Value == nil || last[string(r.Key)] != r.Offset })
}

func (w *world) actions() map[string]func(*rapid.T) {
	keys := rapid.SampledFrom([][]byte{[]byte("A"), []byte("A"), []byte("B"), []byte("C"), nil})
	kinds := rapid.SampledFrom([]failure.Kind{failure.Retry, failure.Permanent, failure.Permanent, failure.Wait, failure.Outage, failure.Incomplete})
	actions := map[string]func(*rapid.T){
		"produce": func(t *rapid.T) {
			offset := int64(rapid.IntRange(0, 1).Draw(t, "gap"))
			if len(w.source) > 0 {
				offset += w.source[len(w.source)-1].Offset + 1
			}
			record := kafka.Record{Offset: offset, Time: w.now, Key: keys.Draw(t, "key"), Value: fmt.Appendf(nil, "value %d", offset)}
			if rapid.IntRange(0, 9).Draw(t, "null") == 9 {
				record.Value = nil
			}
			w.source = append(w.source, record)
		},
		"fetch": func(t *rapid.T) {
			for n := rapid.IntRange(1, 20).Draw(t, "records"); n > 0 && w.fetch(); n-- {
			}
		},
		"start": func(t *rapid.T) { w.start(t) },
		"finish": func(t *rapid.T) {
			if len(w.jobs) == 0 && !w.start(t) {
				return
			}
			i := rapid.IntRange(0, len(w.jobs)-1).Draw(t, "job")
			done := rapid.IntRange(0, len(w.jobs[i].slots)).Draw(t, "done")
			var err error
			if done < len(w.jobs[i].slots) && rapid.IntRange(0, 5).Draw(t, "interrupted") < 5 {
				err = &failure.Error{Kind: kinds.Draw(t, "kind"), Reason: "test", RetryAfter: 2 * time.Second, Err: errors.New("no")}
			}
			w.jobs[i].slots[len(w.jobs[i].slots)-1].live.event.Memo = rapid.SampledFrom([]string{"", "", "x", "y"}).Draw(t, "memo")
			if err != nil && rapid.Bool().Draw(t, "mapped") {
				failed := w.jobs[i].slots[done]
				failed.live.event.Report.Held = worth(failed.position)
			}
			w.finish(t, i, done, err)
		},
		"write": func(t *rapid.T) {
			for range rapid.IntRange(1, 3).Draw(t, "steps") {
				w.write(t)
			}
		},
		"commit": func(t *rapid.T) {
			w.committed = w.machine.watermark()
			if w.metadata = w.machine.progress().encode(w.committed); rapid.IntRange(0, 3).Draw(t, "answer lost") < 3 {
				w.machine.confirm(w.committed)
			}
		},
		"time passes": func(t *rapid.T) {
			w.now = w.now.Add(time.Duration(rapid.IntRange(1, 6).Draw(t, "seconds")) * time.Second)
		},
		"operator acts": func(t *rapid.T) {
			if dead := w.deadLetters(t); len(dead) > 0 {
				request := rapid.SampledFrom(dead).Draw(t, "dead letter")
				request.Verb = rapid.SampledFrom([]journal.Verb{journal.Replay, journal.Discard}).Draw(t, "verb")
				w.ask(t, request)
			}
		},
		"poll":     w.poll,
		"estimate": w.estimate,
		"rare": func(t *rapid.T) {
			switch rapid.SampledFrom([]string{"crash", "crash", "offsets expire", "compact", "import"}).Draw(t, "what") {
			case "offsets expire":
				w.committed, w.metadata = max(w.read(t).Checkpoint.Offset, 0), ""
				fallthrough
			case "crash":
				// Calls in flight may have arrived.
				for _, j := range w.jobs {
					for _, s := range j.slots[:rapid.IntRange(0, len(j.slots)).Draw(t, "arrived")] {
						w.deliver(t, s)
					}
				}
				w.restart(t)
			case "compact":
				w.compact()
			case "import":
				position := journal.ImportedAt(int64(len(w.imported)))
				w.imported = append(w.imported, position)
				w.ask(t, journal.Request{
					Verb: journal.Inject, Position: position, Status: &journal.Status{State: journal.Dead, Version: 1, Late: true},
					Event: kafka.Record{Key: keys.Draw(t, "key"), Value: []byte("value " + position.String())},
				})
			}
		},
		"": w.nothingIsLost,
	}
	actions["finish again"], actions["write again"] = actions["finish"], actions["write"]
	return actions
}

func (w *world) nothingIsLost(t *rapid.T) {
	parked, mark, beyond := w.read(t), w.machine.watermark(), w.machine.progress()
	for _, record := range w.source {
		position := journal.Position(record.Offset)
		if s := parked.Get(position); (record.Offset < mark || beyond.covers(record.Offset)) && (s == nil || s.Requested || !s.State().Open()) {
			require.True(t, record.Value == nil || w.delivered[position] || w.discarded(position), "the watermark %d has passed %d", mark, position)
			require.True(t, w.receipts[position], "the watermark %d has passed the receipt of %d", mark, position)
		}
	}
	counts := map[journal.State]int{}
	var oldest time.Time
	for _, l := range w.machine.lanes {
		if len(l.slots) > 0 && !l.slots[0].time().IsZero() && (oldest.IsZero() || l.slots[0].time().Before(oldest)) {
			oldest = l.slots[0].time()
		}
		for _, s := range l.slots[:l.parked] {
			counts[s.state()]++
		}
	}
	for state, count := range w.machine.parked {
		require.Equal(t, counts[state], count, state)
	}
	require.Equal(t, oldest, w.machine.oldest())
	w.moneyAddsUp(t)
}

// settle lets everything succeed, and replays every dead letter.
func (w *world) settle(t *rapid.T) {
	for round := 0; ; round++ {
		require.Less(t, round, 1000, "the lanes never drain")
		w.now = w.now.Add(time.Hour)
		w.poll(t)
		for busy := true; busy; {
			busy = w.fetch() || w.start(t) || w.write(t)
			if len(w.jobs) > 0 {
				w.finish(t, 0, len(w.jobs[0].slots), nil)
				busy = true
			}
		}
		w.committed = w.machine.watermark()
		w.machine.confirm(w.committed)
		for w.write(t) {
		}
		if left := w.read(t); left.Len() == 0 && len(left.Requests()) == 0 && len(w.machine.lanes) == 0 {
			return
		}
		for _, request := range w.deadLetters(t) {
			request.Verb = journal.Replay
			w.ask(t, request)
		}
	}
}

func TestMachineKeepsEveryEventInOrderThroughCrashes(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		w := &world{
			now: time.Unix(1_800_000_000, 0), receipts: map[journal.Position]bool{},
			delivered: map[journal.Position]bool{}, newest: map[string]journal.Position{},
		}
		w.restart(t)
		t.Repeat(w.actions())
		w.settle(t)

		newest := map[string]journal.Position{}
		for _, record := range w.source {
			position := journal.Position(record.Offset)
			require.Greater(t, w.committed, record.Offset)
			if record.Value != nil && !w.discarded(position) {
				require.True(t, w.delivered[position], "%d is lost", position)
				newest[string(record.Key)] = position
			}
		}
		for key, position := range newest {
			if key != "" {
				// A discarded event may have been delivered before a crash made it fail.
				require.GreaterOrEqual(t, w.newest[key], position, "key %s ends in an older state", key)
			}
		}
		for _, position := range w.imported {
			require.True(t, w.delivered[position] || w.discarded(position), "%s is lost", position)
		}
		tickets := map[string]bool{}
		for _, action := range w.history {
			require.False(t, tickets[action.Ticket], "request %s has two outcomes", action.Ticket)
			tickets[action.Ticket] = true
		}
		require.Len(t, tickets, w.tickets, "every request has an outcome")
		require.Zero(t, w.machine.unfinished.load)
		require.Zero(t, w.machine.loaded)
		require.Empty(t, w.machine.held.events)
	})
}

func TestAWaitingEventTakesLittleMemory(t *testing.T) {
	t.Parallel()
	require.LessOrEqual(t, unsafe.Sizeof(slot{}), uintptr(48))
}
