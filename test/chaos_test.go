package test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/internal/sim"
	"github.com/fscd-adapter/fscd-adapter/test/harness"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
	"github.com/fscd-adapter/fscd-adapter/test/ledgertest"
)

var (
	chaosSeed     = flag.Uint64("chaos.seed", 1, "seed of the events and the faults")
	chaosEvents   = flag.Int("chaos.events", 6000, "number of events")
	chaosKills    = flag.Int("chaos.kills", 4, "number of kill -9")
	chaosRestores = flag.Int("chaos.restores", 0, "number of restores of SAP, if not one for 20 kills")
	chaosSkip     = flag.Bool("chaos.skip-unchanged", false, "turn fscd.skip_unchanged_objects on")
)

const (
	chaosSession    = 3 * time.Second
	chaosPartitions = 6
)

// chaos drives three adapter processes through faults in a seeded order. The
// sleeps here shape the faults; nothing that is asserted depends on them.
type chaos struct {
	*harness.Env
	chaosBrokers
	chaosChanges

	t        *testing.T
	random   *rand.Rand
	group    *ops.Group
	adapters [3]*harness.Process
	limit    *chaosLimit
	done     map[string]int

	// unpublished are the events to come, of which faults publish the reserved number themselves.
	unpublished []sourcetest.Event
	reserved    int
	events      []sourcetest.Event
	ids         map[string]journal.ID
	// refused are the events that FS-CD rejects from the start, by the identity of one of their items.
	refused map[journal.ID]fscd.Identity
	// rejected are those identities until an operator has the cause mended.
	rejected sync.Map
	// discarding are the events that an operator tried to discard.
	discarding map[journal.ID]bool
}

func TestChaosLosesDoublesAndReordersNothing(t *testing.T) {
	runChaos(t, startChaosBrokers(t), false, *chaosEvents)
}

// Each event takes four calls there, so the same time has room for fewer. The broker's faults and
// the restore are left to the other run; the adapter's model test has restores with steps.
func TestChaosOnAStockSAP(t *testing.T) {
	runChaos(t, chaosBrokers{broker: kafkatest.Real(t)}, true, *chaosEvents/20)
}

func runChaos(t *testing.T, brokers chaosBrokers, stock bool, eventCount int) {
	// Not parallel: it starts a broker and three processes of its own.
	sabotage(t)
	c := &chaos{
		t: t, random: rand.New(rand.NewPCG(*chaosSeed, 0)), chaosBrokers: brokers, done: map[string]int{},
		ids: map[string]journal.ID{}, refused: map[journal.ID]fscd.Identity{}, discarding: map[journal.ID]bool{},
		Env: harness.Start(t, brokers.broker, func(o *sim.Options) { o.Partitions = chaosPartitions }),
	}
	c.Set("fscd.skip_unchanged_objects", strconv.FormatBool(*chaosSkip))
	c.Set("kafka.session_timeout", chaosSession.String())
	c.Set("fscd.timeout", "5s") // after each kill, the writes in doubt are held that long
	c.FSCD.Configure(func(o *fscdtest.Options) { o.CallLatency, o.MaxCalls = 20*time.Millisecond, 0 })
	c.FSCD.Reject(fscdtest.Rejection{Match: func(row fscd.Row) bool {
		_, rejected := c.rejected.Load(row.Identity())
		return rejected
	}})
	if stock {
		c.breakSessions()
	}
	c.unpublished = sourcetest.Mixed(*chaosSeed, eventCount)
	c.startChanges()
	c.startLimit()
	c.openGroup()
	c.startGranting()
	for i := range c.adapters {
		c.adapters[i] = c.RunBinary()
	}
	c.awaitRunning()

	faults := c.plan()
	between := len(c.unpublished) - c.reserved
	for i, fault := range faults {
		c.publishNext((i+1)*between/len(faults) - i*between/len(faults))
		c.pause(0, 300*time.Millisecond)
		c.changeItems()
		c.sendCopies()
		fault()
		c.operate()
		c.awaitLag(4 * between / len(faults))
	}
	c.settle()
	c.checkLimit()
	c.check()
}

// breakSessions changes to a stock SAP, where all along sessions end and replies are lost between a BAPI and its commit.
func (c *chaos) breakSessions() {
	useStockSAP(c.t, c.Env)
	c.FSCD.Configure(func(o *fscdtest.Options) { o.CallLatency, o.SessionTimeout = 2*time.Millisecond, time.Second })
	var bapis, commits atomic.Int64
	c.FSCD.OnCall(func(call fscdtest.Call) fscdtest.Fault {
		if strings.HasPrefix(call.Function, "BAPI_INSOBJECT") && bapis.Add(1)%97 == 0 {
			return fscdtest.CommitThenDropReply()
		} else if call.Function != "BAPI_TRANSACTION_COMMIT" {
			return fscdtest.Fault{}
		}
		switch commits.Add(1) % 150 {
		case 20:
			c.FSCD.EndSessions()
		case 70:
			return fscdtest.Fault{Drop: true}
		case 120:
			return fscdtest.CommitThenDropReply()
		}
		return fscdtest.Fault{}
	})
	c.t.Cleanup(func() { require.Greater(c.t, commits.Load(), int64(150), "not every fault was met") })
}

func (c *chaos) openGroup() {
	group, err := ops.Open(c.Config().Kafka)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = group.Close() })
	c.group = group
}

// plan returns the faults in their order. Even the shortest run has each kind.
func (c *chaos) plan() []func() {
	var faults []func()
	add := func(name string, count int, fault func()) {
		for range max(count, 1) {
			faults = append(faults, func() {
				c.done[name]++
				fault()
			})
		}
	}
	add("kills", *chaosKills, c.kill)
	add("freezes", *chaosKills/5, c.freeze)
	add("clean restarts", *chaosKills/5, func() {
		i := c.random.IntN(len(c.adapters))
		require.Zero(c.t, c.adapters[i].AwaitReady().Stop().Code)
		c.adapters[i] = c.RunBinary()
	})
	if c.server != nil || c.cluster != nil {
		c.planBrokerFaults(add)
		restores := cmp.Or(*chaosRestores, *chaosKills/20, 1)
		c.reserved += restores * faultEvents
		add("restores of SAP", restores, c.restore)
	}
	add("changes of mapping", *chaosKills/10, c.changeMapping)
	add("spells of lost replies", *chaosKills/3, func() { c.FSCD.FailNext(1+c.random.IntN(3), fscdtest.CommitThenDropReply()) })
	add("FS-CD outages", *chaosKills/5, func() {
		c.FSCD.Fail(fscdtest.Status([]int{http.StatusServiceUnavailable, http.StatusInternalServerError}[c.random.IntN(2)]))
		c.pause(500*time.Millisecond, 2*time.Second)
		c.FSCD.Recover()
	})
	add("source outages", *chaosKills/10, func() {
		c.IPM.Fail(fscdtest.Status(http.StatusServiceUnavailable))
		c.pause(500*time.Millisecond, 2*time.Second)
		c.IPM.Recover()
	})
	add("changes of gateway", *chaosKills/5, func() {
		naming := []fscdtest.Naming{fscdtest.NameRowAndV1, fscdtest.NameV1, fscdtest.NameNothing}[c.random.IntN(3)]
		c.FSCD.Configure(func(o *fscdtest.Options) { o.Naming = naming })
		// It holds for the instances that start from now on.
		c.Set("fscd.skip_lookup", strconv.FormatBool(c.random.IntN(3) == 0))
	})
	c.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return append(faults, c.planFailOver()...)
}

func (c *chaos) pause(least, most time.Duration) {
	time.Sleep(least + time.Duration(c.random.Int64N(int64(most-least))))
}

func (c *chaos) awaitRunning() {
	for _, adapter := range c.adapters {
		adapter.AwaitReady()
	}
}

// await is Eventually for what may stand behind a long run's repost: each 1,000 items that FS-CD takes begin the wait anew.
func (c *chaos) await(what string, condition func() bool) {
	for met := false; !met; {
		items := c.FSCD.ItemCount()
		c.Eventually(what, func() bool {
			met = condition()
			return met || c.FSCD.ItemCount() >= items+1000
		})
	}
}

// awaitLag keeps the faults from running ahead of the events, or most events would be posted in peace at the end.
func (c *chaos) awaitLag(most int) {
	c.await("the backlog to shrink", func() bool {
		lag := int64(0)
		for _, topic := range c.sources() {
			committed := c.Broker.Committed(c.Consumer.Group(), topic)
			for partition, end := range c.Broker.EndOffsets(topic) {
				lag += end - max(committed[partition], 0)
			}
		}
		return lag <= int64(most)
	})
}

// parked counts the events on the retry topics that are no dead letters.
func (c *chaos) parked() int {
	status, err := c.group.Status(c.t.Context())
	require.NoError(c.t, err)
	return status.Backlog.Retrying + status.Backlog.Waiting
}

// awaitReposts lets a long run work off the reposts that it has parked. Each 5,000 events begin the wait anew.
func (c *chaos) awaitReposts() {
	const step = 5000
	for left := c.parked(); left > step; left = c.parked() {
		c.Eventually("the parked events to get fewer", func() bool {
			time.Sleep(time.Second)
			return c.parked() <= max(left-step, step)
		})
	}
}

// awaitCall returns when FS-CD takes an item, so that the next fault meets work in flight.
func (c *chaos) awaitCall() {
	before := c.FSCD.ItemCount()
	for deadline := time.Now().Add(2 * chaosSession); c.FSCD.ItemCount() == before && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}

func (c *chaos) kill() {
	i := c.random.IntN(len(c.adapters))
	c.awaitCall()
	c.adapters[i].Signal(os.Kill)
	c.adapters[i].Wait()
	c.adapters[i] = c.RunBinary()
}

// freeze stops a process, mostly for so long that it loses its partitions.
func (c *chaos) freeze() {
	frozen := c.adapters[c.random.IntN(len(c.adapters))]
	c.awaitCall()
	frozen.Signal(syscall.SIGSTOP)
	if c.done["freezes"]%4 == 0 {
		c.pause(0, chaosSession)
	} else {
		c.pause(3*chaosSession/2, 2*chaosSession)
	}
	c.operate()
	frozen.Signal(syscall.SIGCONT)
}

func (c *chaos) publishNext(count int) {
	c.publish(c.unpublished[:count])
	c.unpublished = c.unpublished[count:]
}

// publish makes FS-CD refuse one event in 200.
func (c *chaos) publish(events []sourcetest.Event) {
	refused := map[int]fscd.Identity{}
	for i, event := range events {
		items := event.Items()
		if len(items) == 0 {
			continue
		}
		if c.random.IntN(200) == 0 {
			refused[i], events[i].Details = items[c.random.IntN(len(items))].Identity(), withOwnCostCentre(event.Details)
			c.rejected.Store(refused[i], true)
		}
		c.owners.Store(items[0].Identity(), events[i])
	}
	for i, record := range c.Publish(events...) {
		id := journal.ID{Topic: record.Topic, Partition: record.Partition, Position: journal.Position(record.Offset)}
		c.ids[events[i].ID] = id
		if identity, ok := refused[i]; ok {
			c.refused[id] = identity
		}
	}
	c.events = append(c.events, events...)
}

func (c *chaos) deadLetters() []ops.Event {
	listing, err := c.group.List(c.t.Context(), ops.Filter{}, ops.Page{})
	require.NoError(c.t, err)
	return listing.Events
}

// published returns the id under which an event was published. After a fail-over it may be parked under another.
func (c *chaos) published(id journal.ID, eventID string) journal.ID {
	return cmp.Or(c.ids[eventID], id)
}

// operate replays, mends and replays, discards, or leaves each open dead letter.
func (c *chaos) operate() {
	var replays, discards []journal.ID
	for _, letter := range c.deadLetters() {
		id := c.published(letter.ID, letter.EventID)
		if _, refused := c.refused[id]; !refused || letter.Reason != failure.Rejected {
			c.t.Logf("%s is dead by no plan of the test: %s", letter.ID, letter.Error)
		}
		_, stillRejected := c.rejected.Load(c.refused[id])
		switch choice := c.random.IntN(8); {
		case choice == 0:
			replays = append(replays, letter.ID)
		case choice <= 2 && !c.discarding[id]:
			c.rejected.Delete(c.refused[id])
			replays = append(replays, letter.ID)
		case choice == 3 && stillRejected:
			c.discarding[id] = true
			discards = append(discards, letter.ID)
		}
	}
	order := journal.Order{Who: "chaos", Why: "test"}
	selection, err := c.group.SelectIDs(c.t.Context(), replays...)
	require.NoError(c.t, err)
	_, err = c.group.Replay(c.t.Context(), selection, ops.Replay{Order: order}, ops.Watch{})
	require.NoError(c.t, err)
	selection, err = c.group.SelectIDs(c.t.Context(), discards...)
	require.NoError(c.t, err)
	_, err = c.group.Discard(c.t.Context(), selection, order, ops.Watch{})
	require.NoError(c.t, err)
}

// settle lets the adapters finish, with one more round of the operator's so that even a short run has some.
func (c *chaos) settle() {
	c.FSCD.Configure(func(o *fscdtest.Options) { o.Naming = fscdtest.NameRowAndV1 })
	c.awaitLag(0)
	c.awaitReposts()
	c.AwaitIdle()
	c.operate()
	c.AwaitIdle()
}

// check knows what must be in FS-CD from the dead letters and the history alone.
func (c *chaos) check() {
	history, err := c.group.History(c.t.Context(), ops.HistoryFilter{}, ops.Page{})
	require.NoError(c.t, err)
	discarded := map[journal.ID]bool{}
	for _, action := range history.Actions {
		c.done[fmt.Sprintf("%s %s", action.Verb, action.Outcome)]++
		if action.Verb == journal.Discard && action.Outcome == journal.Applied {
			id := c.published(*action.Event, action.EventID)
			require.True(c.t, c.discarding[id], "nobody discarded %s", action.Event)
			discarded[id] = true
		}
	}
	type key struct{ topic, key string }
	held, waiting := map[key]journal.Position{}, 0
	for _, letter := range c.deadLetters() {
		id := c.published(letter.ID, letter.EventID)
		require.NotZero(c.t, c.refused[id], "a fault of the systems made a dead letter of %s: %s", letter.ID, letter.Error)
		require.NotContains(c.t, held, key{letter.Topic, letter.Key}, "an event overtook a dead letter and failed")
		held[key{letter.Topic, letter.Key}] = id.Position
		waiting += letter.Waiting
	}
	finished := func(id journal.ID, ofKey string) bool {
		head, isHeld := held[key{id.Topic, ofKey}]
		return !discarded[id] && (!isHeld || id.Position < head)
	}
	expected := func(event sourcetest.Event) bool { return finished(c.ids[event.ID], event.Key) }

	if err := sourcetest.CheckFSCD(creations{c.FSCD}, c.events, expected); err != nil {
		c.fail(err)
	}
	waiting -= c.checkChanges(finished)
	c.checkHeld(finished, discarded)
	require.NoError(c.t, ledgertest.Check(c.FSCD.ItemLog(), ledgertest.Entries(c.t, c.Broker, c.Consumer.Base)))
	ledgertest.CheckTotals(c.t, c.MustCall, c.FSCD.Items())
	posted := len(slices.DeleteFunc(slices.Clone(c.events), func(e sourcetest.Event) bool { return !expected(e) }))
	require.Equal(c.t, len(c.events), posted+len(held)+waiting+len(discarded), "every event is posted, dead, waiting or discarded")
	require.NotEmpty(c.t, slices.DeleteFunc(history.Actions, isOfLimit))
	c.t.Logf("seed %d: %d events: %d posted (%d items), %d open dead letters, %d behind them, %d discarded; %v; %s",
		*chaosSeed, len(c.events), posted, c.FSCD.ItemCount(), len(held), waiting, len(discarded), c.done, c.describeStalls())
}

// fail also logs what the ledger and FS-CD have of the keys that an error names, since a long run cannot be repeated exactly.
func (c *chaos) fail(err error) {
	findings := err.Error()
	for _, e := range ledgertest.Entries(c.t, c.Broker, c.Consumer.Base) {
		if strings.Contains(findings, "/"+string(e.Event.Key)+"/") {
			c.t.Logf("ledger: %s %s, event %s at %s:%d:%d: %s, repeat %t, %+v",
				e.At.Format(time.StampMilli), e.Event.Key, e.Event.ID, e.Event.Topic, e.Event.Partition, e.Event.Offset, e.Outcome, e.Repeat, e.Results)
		}
	}
	for _, write := range c.FSCD.ItemLog() {
		if strings.Contains(findings, strconv.Quote(write.Row.Get("VTREF"))) {
			c.t.Logf("FS-CD: %s %v", write.At.UTC().Format(time.StampMilli), write.Row.Identity())
		}
	}
	c.t.Fatal(err)
}
