package poster

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// The tests here run on synctest's clock, which moves only by the model's
// latencies. They measure the schedule, and give the same on any machine.

// perEvent is an event's share of full calls: an object and two items, over four slots.
const perEvent = 3 * 400 * time.Microsecond / 4

// billingRun posts one event for each of many policies through a window, retries
// the refused ones as the engine would, and returns the share of the gateway's limit.
func billingRun(t *testing.T, m *model, events int, isRefused func() bool) float64 {
	t.Helper()
	poster, began := m.poster(), time.Now()
	window := make(chan struct{}, 2000)
	var first, retries sync.WaitGroup
	good := 0
	for i := range events {
		posting, bad := editing(fmt.Sprint("P", i), i, 2), isRefused()
		if bad {
			marking(posting, refused)
		} else {
			good++
		}
		window <- struct{}{}
		first.Go(func() {
			time.Sleep(5 * time.Millisecond)
			_, err := poster.Post(t.Context(), "ipm", deliveriesOf(posting))
			<-window
			assert.Equal(t, bad, err != nil, "event %d: %v", i, err)
			if bad {
				retries.Go(func() {
					for wait := time.Second; wait < 10*time.Second; wait *= 2 {
						time.Sleep(wait)
						window <- struct{}{}
						again := deliveriesOf(posting)
						again[0].Retried = true
						_, _ = poster.Post(t.Context(), "ipm", again)
						<-window
					}
				})
			}
		})
	}
	first.Wait()
	share := float64(time.Duration(events)*perEvent) / float64(time.Since(began))
	retries.Wait()
	require.Empty(t, m.breaches)
	require.Len(t, m.items, 2*good)
	t.Logf("%.1f%% of the limit", 100*share)
	return share
}

func TestBillingRunFillsEveryCall(t *testing.T) {
	inBubble(t, func(t *testing.T, m *model) {
		require.Greater(t, billingRun(t, m, 10_000, func() bool { return false }), 0.97)
	})
}

func TestOnePercentOfRefusalsLeavesMostOfTheRate(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		named, firstErrorOnly bool
		least                 float64
	}{
		"named":                   {true, false, 0.65},
		"named, first error only": {true, true, 0.65},
		"unnamed":                 {false, true, 0.38},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, m *model) {
				const events = 10_000
				m.namesRow, m.firstErrorOnly = c.named, c.firstErrorOnly
				order := rand.New(rand.NewPCG(1, 2)).Perm(events)
				require.Greater(t, billingRun(t, m, events, func() bool {
					drawn := order[0]
					order = order[1:]
					return drawn < events/100
				}), c.least)
			})
		})
	}
}

func TestFleetPolicySharesCalls(t *testing.T) {
	inBubble(t, func(t *testing.T, m *model) {
		var postings []fscd.Posting
		for n := range 500 {
			postings = append(postings, editing("FLEET", n, 2))
		}
		done, err := m.poster().Post(t.Context(), "ipm", deliveriesOf(postings...))
		require.NoError(t, err)
		require.Equal(t, 500, done)
		require.Equal(t, []int{1}, m.calls["objects"])
		require.Len(t, m.calls["items"], 10)
		require.Equal(t, "state 499", m.objects["FLEET"].Get("INSOBEZ"))
	})
}

func TestQuietSystemAddsNoWait(t *testing.T) {
	inBubble(t, func(t *testing.T, m *model) {
		began := time.Now()
		_, err := m.poster().Post(t.Context(), "ipm", deliveriesOf(editing("P1", 1, 2)))
		require.NoError(t, err)
		require.Equal(t, 40600*time.Microsecond, time.Since(began))
	})
}

func TestJobsThatComeTogetherLeaveInFullCalls(t *testing.T) {
	inBubble(t, func(t *testing.T, m *model) {
		var jobs []*Job
		var waiting sync.WaitGroup
		for _, posting := range policies(200) {
			waiting.Add(1)
			jobs = append(jobs, &Job{Context: t.Context(), Topic: "ipm", Deliveries: deliveriesOf(posting), Owner: waiting.Done})
		}
		m.poster().Poster.Post(jobs)
		waiting.Wait()
		require.Equal(t, map[string][]int{"objects": {100, 100}, "items": {100, 100, 100, 100}}, m.calls)
	})
}

func TestBacklogOnOneTopicDoesNotStarveAnother(t *testing.T) {
	inBubble(t, func(t *testing.T, m *model) {
		poster := m.poster()
		backlog := postAll(t, poster, policies(3000))
		time.Sleep(100 * time.Millisecond)

		_, err := poster.Post(t.Context(), "ics", deliveriesOf(editing("C1", 1, 1)))
		require.NoError(t, err)
		m.locked(func() { assert.Less(t, len(m.items), 2000, "of 6000") })
		backlog()
	})
}

// itemsOnly returns events whose objects are in FS-CD already.
func itemsOnly(m *model, n int) []fscd.Posting {
	postings := policies(n)
	for i := range postings {
		m.objects[fmt.Sprint("P", i)] = postings[i].Objects[0]
		postings[i].Objects = nil
	}
	return postings
}

func TestFewObjectsInABacklogShareFewCalls(t *testing.T) {
	inBubble(t, func(t *testing.T, m *model) {
		poster, window := m.poster(), make(chan struct{}, 2000)
		var lanes sync.WaitGroup
		for i, posting := range itemsOnly(m, 10_000) {
			if i%50 == 0 {
				posting = editing(fmt.Sprint("P", i), i, 2)
			}
			window <- struct{}{}
			lanes.Go(func() {
				_, err := poster.Post(t.Context(), "ipm", deliveriesOf(posting))
				assert.NoError(t, err)
				<-window
			})
		}
		lanes.Wait()
		require.LessOrEqual(t, len(m.calls["objects"]), 10)
	})
}

func TestObjectOfAQuietTopicDoesNotWaitForAFullCall(t *testing.T) {
	inBubble(t, func(t *testing.T, m *model) {
		poster := m.poster()
		backlog := postAll(t, poster, itemsOnly(m, 3000))
		time.Sleep(100 * time.Millisecond)

		began := time.Now()
		_, err := poster.Post(t.Context(), "ics", deliveriesOf(editing("C1", 1, 1)))
		require.NoError(t, err)
		assert.LessOrEqual(t, time.Since(began), 200*time.Millisecond)
		require.Empty(t, backlog())
	})
}

func TestRateLimitSpacesCalls(t *testing.T) {
	inBubble(t, func(t *testing.T, m *model) {
		var starts []time.Time
		m.faultOf = func(string, []fscd.Row) fault {
			if starts = append(starts, time.Now()); len(starts) == 3 {
				return lostReply // the control call counts too
			}
			return noFault
		}
		poster := m.poster(func(o *Options) { o.Config.MaxCallsPerMinute = 120 })
		require.Empty(t, postAll(t, poster, policies(300))())
		for i := 1; i < len(starts); i++ {
			require.GreaterOrEqual(t, starts[i].Sub(starts[i-1]), 500*time.Millisecond)
		}
	})
}

func policies(n int) []fscd.Posting {
	postings := make([]fscd.Posting, n)
	for i := range postings {
		postings[i] = editing(fmt.Sprint("P", i), i, 2)
	}
	return postings
}

// postAll posts each in a lane of its own. The function returned waits, and gives the errors by index.
func postAll(t *testing.T, poster *testPoster, postings []fscd.Posting) func() map[int]error {
	var lanes sync.WaitGroup
	var mu sync.Mutex
	errs := map[int]error{}
	for i, posting := range postings {
		lanes.Go(func() {
			if _, err := poster.Post(t.Context(), "ipm", deliveriesOf(posting)); err != nil {
				mu.Lock()
				defer mu.Unlock()
				errs[i] = err
			}
		})
	}
	return func() map[int]error {
		lanes.Wait()
		return errs
	}
}
