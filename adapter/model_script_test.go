package adapter_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

// queued is an event in its key's lane. Event n sets the payer n, and may change the first item to 100+n.
type queued struct {
	*stream.Event

	n              int
	parked, failed bool
	requested      time.Time
}

// mishaps plays the engine and the operator for three keys that share an object and an item.
type mishaps struct {
	*rig

	random *rand.Rand
	pays   bool
	// inOrder parks a new event that a later one of another key has passed. Otherwise the two have no order.
	inOrder bool
	lanes   [3][]*queued
	// midway marks the keys whose first event may have left an old state for now.
	midway                        [3]bool
	events                        map[int]*stream.Event
	changes, items, tried, posted map[int]bool
	rewound                       time.Time
	backup                        fscdtest.Mark
	restored, discarded           bool
}

// run gives a key's events one try. With commits unset, those that are finished come again.
func (m *mishaps) run(key int, commits bool, deliver func(...*stream.Event) (int, error)) {
	lane := m.lanes[key]
	var events []*stream.Event
	for _, q := range lane {
		for n := range m.tried {
			q.parked = q.parked || m.inOrder && m.tried[n] && n > q.n && !m.tried[q.n] && m.events[n].Key[0] != q.Key[0]
		}
		e := again(q.Event)
		e.Rewound, e.Parked, e.Replayed, e.Requested = m.rewound, q.parked, !q.requested.IsZero(), q.requested
		events = append(events, e)
	}
	if len(events) == 0 {
		return
	}
	done, err := deliver(events...)
	for i, q := range lane {
		if i < done && !events[i].Report.Ignored {
			m.posted[q.n] = true
		}
		m.tried[q.n] = m.tried[q.n] || i <= done
	}
	m.t.Logf("key %d from event %d: %d of %d done, %.70v: %s", key, lane[0].n, done, len(lane), fmt.Sprint(err), m.state())
	m.midway[key] = done < len(lane) && (err == nil || failure.Is(err, failure.Wait) || m.pays && (m.midway[key] || errorSaysOldState(err)))
	if m.lanes[key] = lane[done:]; err != nil {
		lane[done].failed, lane[done].Memo, lane[done].requested = !failure.Is(err, failure.Wait), events[done].Memo, time.Time{}
		for _, q := range lane[done:] {
			q.parked = true
		}
	} else if !commits {
		m.lanes[key] = lane
	}
	if m.inOrder && !m.restored && m.midway == [3]bool{} {
		payer, _ := strconv.Atoi(m.payerOf("P1"))
		amount, _ := strconv.Atoi(strings.TrimSuffix(m.held("AMOUNT_TOTAL")[0], ".00"))
		for n := range m.posted {
			require.False(m.t, payer < n || m.changes[n] && amount < 100+n, "SAP is behind event %d", n)
		}
	}
}

func errorSaysOldState(err error) bool {
	return strings.Contains(err.Error(), "SAP is left in this event's state")
}

func (m *mishaps) state() string {
	object := m.sap.Objects()["P1"]
	return fmt.Sprintln(object.Get("ALT_PARTNER"), object.Get("PARTNER"), m.held("AMOUNT_TOTAL")[0])
}

func (m *mishaps) deliverAll() {
	kafkatest.Eventually(m.t, "all keys to end", func() bool {
		for _, key := range m.random.Perm(len(m.lanes)) {
			m.run(key, true, m.handle)
		}
		return len(slices.Concat(m.lanes[:]...)) == 0
	})
	m.restored = false
}

func (m *mishaps) queue(e *stream.Event, n int, parked bool) {
	lane := &m.lanes[e.Key[0]-'0']
	*lane = append(*lane, &queued{Event: e, n: n, parked: parked || len(*lane) > 0 && (*lane)[len(*lane)-1].parked})
}

func (m *mishaps) restore() {
	m.deliverAll()
	m.t.Log("restore")
	m.sap.Restore(m.backup)
	m.restored, m.rewound = true, time.Now()
	for _, n := range slices.Sorted(maps.Keys(m.posted)) {
		m.queue(copyOf(m.events[n]), n, true)
	}
}

func (m *mishaps) publish(key int) {
	n := len(m.events) + 2
	d := details{Policy: "P1", Holder: "1", Payer: strconv.Itoa(n)}
	if m.items[n] = m.random.IntN(4) > 0; m.items[n] {
		d.Items = []item{{Number: d.Payer, Amount: "10"}}
	}
	if m.changes[n] = m.random.IntN(3) == 0; m.changes[n] {
		d.Changes = []item{{"1", "1", strconv.Itoa(100 + n)}}
	}
	m.events[n] = ofKey(strconv.Itoa(key), m.editing(d.Payer, d))
	m.t.Logf("key %d publishes %+v", key, d)
	m.queue(m.events[n], n, false)
}

func (m *mishaps) step() {
	key, anyEvent := m.random.IntN(len(m.lanes)), 2+m.random.IntN(len(m.events)+1)
	lane := m.lanes[key]
	switch choice := m.random.IntN(20); {
	case choice < 5:
		m.publish(key)
	case choice < 7 && m.posted[anyEvent]:
		m.queue(copyOf(m.events[anyEvent]), anyEvent, false)
	case choice == 7 && m.random.IntN(3) == 0:
		m.restore()
	case len(lane) == 0 || choice < 10:
		m.run(key, true, m.handle)
	case choice < 15:
		n := strconv.Itoa(lane[m.random.IntN(len(lane))].n)
		rejections := []fscdtest.Rejection{
			{Match: fscdtest.Where("POSNR", n)},
			{Match: fscdtest.Where("POSNR", "1")},
			{Objects: true, Match: fscdtest.Where("INSOBJECT", "PAY"+n)},
			refusingPayer(n), refusingPayer(strconv.Itoa(anyEvent)),
		}
		defer m.sap.Reject(rejections[m.random.IntN(len(rejections))])()
		m.run(key, true, m.handle)
	case choice < 17:
		m.run(key, m.random.IntN(2) == 0, func(events ...*stream.Event) (int, error) {
			return m.crash(1+m.random.Int32N(5), m.random.IntN(2) == 0, events...), nil
		})
	case !lane[0].failed:
	case choice < 19:
		lane[0].requested = time.Now()
	case !m.midway[key] && !m.posted[lane[0].n]:
		m.t.Log("discard", lane[0].n)
		m.discard(again(lane[0].Event))
		m.discarded, m.lanes[key] = true, lane[1:]
	}
}

func (m *mishaps) checkMoney() {
	numbers, paid := m.held("POSNR"), m.paidTo()
	for n := range m.posted {
		name := strconv.Itoa(n)
		require.True(m.t, !m.items[n] || slices.Contains(numbers, name), "the item of event %d is lost", n)
		require.True(m.t, !m.pays || paid[name] == name, "event %d has paid %q", n, paid[name])
	}
}

func TestNoCopyChangesWhatKeysShareAndARepostBringsItBack(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*modelSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := &mishaps{
				random: rand.New(rand.NewPCG(seed, 31)), pays: seed%3 == 2, inOrder: seed%2 == 0, rewound: time.Now(),
				events: map[int]*stream.Event{}, changes: map[int]bool{}, items: map[int]bool{}, tried: map[int]bool{}, posted: map[int]bool{},
			}
			if m.pays {
				m.rig = startClaims(t)
			} else {
				m.rig = start(t, fscdtest.Options{}, rowsAndSteps[[]string{"rows", "steps"}[seed%3]](t, "0100"))
			}
			m.mustPost(m.editing("1", paidBy("1")))
			m.backup = m.sap.Mark()
			for range 30 {
				m.step()
			}
			m.deliverAll()
			m.checkMoney()

			settled := m.state()
			for _, n := range slices.Sorted(maps.Keys(m.posted)) {
				m.queue(copyOf(m.events[n]), n, false)
				m.deliverAll()
				require.Equal(t, settled, m.state(), "after a copy of event %d", n)
			}
			m.restore()
			m.deliverAll()
			if m.checkMoney(); !m.discarded {
				require.Equal(t, settled, m.state(), "after a repost")
			}
		})
	}
}
