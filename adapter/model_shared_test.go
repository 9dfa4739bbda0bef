package adapter_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

// deliverAtOnce hands each key's events to one of the instances until all are posted. What has waited comes from the retry topic.
func deliverAtOnce(t *testing.T, instances []*rig, lanes [][]*stream.Event) {
	waited := make([]bool, len(lanes))
	kafkatest.Eventually(t, "all keys to end", func() bool {
		var running sync.WaitGroup
		for n, lane := range lanes {
			running.Go(func() {
				events := readAgain(time.Unix(1, 0), lane...)
				for _, e := range events {
					e.Parked = waited[n]
				}
				done, err := instances[n%len(instances)].handle(events...)
				assert.True(t, err == nil || failure.Is(err, failure.Wait), "%v", err)
				lanes[n], waited[n] = lane[done:], true
			})
		}
		running.Wait()
		return len(slices.Concat(lanes...)) == 0
	})
}

// Each round has one new event and copies of older ones. All write one object and change one item, under four keys and on two instances.
func TestCopiesNeverOutlastANewEventOfAnotherKey(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*modelSeeds / 2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 23))
			l := start(t, fscdtest.Options{}, rowsAndSteps[[]string{"rows", "steps"}[seed%2]](t, "0100"))
			instances := []*rig{l, l.secondInstance()}
			l.mustPost(l.editing("first", paidBy("6")))
			var mu sync.Mutex
			delays := rand.New(rand.NewPCG(seed, 29))
			l.sap.OnCall(func(fscdtest.Call) fscdtest.Fault {
				mu.Lock()
				defer mu.Unlock()
				return fscdtest.CommitLate(time.Duration(delays.IntN(15)) * time.Millisecond)
			})

			var published []*stream.Event
			for round := 1; round <= 12; round++ {
				d := changeTo(strconv.Itoa(100 + round))
				d.Payer = strconv.Itoa(10 + round)
				newest := ofKey(strconv.Itoa(random.IntN(4)), l.editing(strconv.Itoa(round), d))
				events := []*stream.Event{newest}
				for range min(len(published), 4) {
					events = slices.Insert(events, random.IntN(len(events)+1), copyOf(published[random.IntN(len(published))]))
				}
				lanes := make([][]*stream.Event, 4)
				for _, e := range events {
					lanes[e.Key[0]-'0'] = append(lanes[e.Key[0]-'0'], e)
				}

				deliverAtOnce(t, instances, lanes)

				require.Equal(t, fmt.Sprintf("%010s", d.Payer), l.payerOf("P1"), "round %d", round)
				require.Equal(t, []string{fmt.Sprint(100+round, ".00")}, l.held("AMOUNT_TOTAL"), "round %d", round)
				published = append(published, newest)
			}
		})
	}
}
