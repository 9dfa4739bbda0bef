package poster

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// during injects a fault into the calls that when selects, for a time from now.
func (m *model) during(length time.Duration, injected fault, when func(operation string) bool) {
	end := time.Now().Add(length)
	m.faultOf = func(operation string, _ []fscd.Row) fault {
		if time.Now().Before(end) && (when == nil || when(operation)) {
			return injected
		}
		return noFault
	}
}

func TestOutageOfADayFailsNoEvent(t *testing.T) {
	onlyItems := func(operation string) bool { return operation == "items" }
	for name, c := range map[string]struct {
		fault fault
		when  func(string) bool
	}{
		"502": {unavailable, nil}, "500": {serverError, nil}, "lost replies": {lostReply, nil}, "time-outs": {commitsLate, nil},
		"502 for items": {unavailable, onlyItems}, "500 for items": {serverError, onlyItems},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, m *model) {
				m.during(24*time.Hour, c.fault, c.when)
				poster, began := m.poster(), time.Now()
				finished := postAll(t, poster, policies(500))

				time.Sleep(23 * time.Hour)
				require.True(t, poster.State().Down)
				m.locked(func() { assert.Less(t, len(m.calls["objects"])+len(m.calls["items"]), 2*24*60/4+60, "probes") })

				require.Empty(t, finished())
				require.Less(t, time.Since(began), 24*time.Hour+7*time.Minute)
				require.False(t, poster.State().Down)
				time.Sleep(2 * modelTimeout)
				m.locked(func() { require.Len(t, m.log, 1000) })
			})
		})
	}
}

func TestPoisonEventsPauseNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, m *model) {
		postings := policies(2000)
		for i := 0; i < len(postings); i += 200 {
			marking(postings[i], poison)
		}
		poster, began := m.poster(), time.Now()

		errs := postAll(t, poster, postings)()

		require.Len(t, errs, 10)
		require.Equal(t, failure.Retry, failure.Of(errs[0]).Kind)
		require.Zero(t, poster.State().Since, "FS-CD was taken for down")
		require.Less(t, time.Since(began), 4*2000*perEvent)
	})
}

func TestLonePoisonEventIsChargedAfterTwoControls(t *testing.T) {
	inBubble(t, func(t *testing.T, m *model) {
		deliveries := deliveriesOf(marking(editing("P1", 1, 2), poison))
		_, err := m.poster().Post(t.Context(), "ipm", deliveries)
		require.True(t, failure.Is(err, failure.Retry))
		require.Equal(t, []int{2, 0, 2, 0}, m.calls["items"])
		require.True(t, deliveries[0].MayHaveItems())
	})
}

func TestEventThatAloneMeetsAnOutageStepsAside(t *testing.T) {
	inBubble(t, func(t *testing.T, m *model) {
		poster := m.poster()
		turnedAway := postAll(t, poster, append(policies(200), marking(editing("BAD", 1, 2), turnsAway)))
		time.Sleep(time.Hour)

		for n := range 3 {
			began := time.Now()
			require.Empty(t, postAll(t, poster, []fscd.Posting{editing("GOOD", n, 2)})())
			require.Less(t, time.Since(began), 2*time.Second)
			time.Sleep(time.Hour)
		}

		errs := turnedAway()
		require.Len(t, errs, 1)
		require.True(t, failure.Is(errs[200], failure.Wait))
	})
}

func TestRefusedObjectIsChargedToItsOwnEvent(t *testing.T) {
	for name, named := range map[string]bool{"named": true, "unnamed": false} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, m *model) {
				m.namesRow = named
				var postings []fscd.Posting
				for n := range 9 {
					if postings = append(postings, editing("P1", n, 1)); n >= 6 {
						postings[n].Objects[0] = with(postings[n].Objects[0], "INSOBEZ", closed)
					}
				}
				deliveries := deliveriesOf(postings...)

				done, err := m.poster().Post(t.Context(), "ipm", deliveries)

				require.Equal(t, 6, done)
				require.Equal(t, "ZFSCD/018", failure.Of(err).Code)
				require.Len(t, m.log, 6)
				require.False(t, deliveries[6].MayHaveItems())
			})
		})
	}
}

func TestObjectWriteThatTimedOutCannotUndoALaterOne(t *testing.T) {
	inBubble(t, func(t *testing.T, m *model) {
		m.during(time.Millisecond, commitsLate, nil)
		poster, began := m.poster(), time.Now()

		_, err := poster.Post(t.Context(), "ipm", deliveriesOf(editing("P1", 1, 1)))
		require.NoError(t, err)
		require.Empty(t, postAll(t, poster, []fscd.Posting{editing("P2", 1, 1)})())
		require.Less(t, time.Since(began), modelTimeout+time.Second, "the same write and other objects need not wait")
		_, err = poster.Post(t.Context(), "ipm", deliveriesOf(editing("P1", 2, 1)))
		require.NoError(t, err)

		time.Sleep(2 * modelTimeout)
		m.locked(func() { require.Equal(t, "state 2", m.objects["P1"].Get("INSOBEZ")) })
	})
}

func TestHangingObjectIsFoundDespiteTheHold(t *testing.T) {
	inBubble(t, func(t *testing.T, m *model) {
		postings := []fscd.Posting{editing("P1", 1, 1), editing("P1", 2, 1), editing("P1", 3, 1)}
		postings[2].Objects[0] = with(postings[2].Objects[0], "INSOBEZ", hangs)
		done, err := m.poster().Post(t.Context(), "ipm", deliveriesOf(postings...))
		require.Equal(t, 2, done)
		require.True(t, failure.Is(err, failure.Retry))
	})
}

func TestCallsShrinkWhileLargeOnesTimeOut(t *testing.T) {
	inBubble(t, func(t *testing.T, m *model) {
		slow, timeOuts := true, 0
		m.faultOf = func(operation string, rows []fscd.Row) fault {
			if slow && operation == "items" && len(rows) > 30 {
				timeOuts++
				return commitsLate
			}
			return noFault
		}
		poster, postings := m.poster(), policies(4000)

		require.Empty(t, postAll(t, poster, append(postings[:2000:2000], editing("LARGE", 1, 450)))())
		time.Sleep(time.Hour)
		m.locked(func() {
			require.LessOrEqual(t, timeOuts, 16)
			slow, m.calls = false, map[string][]int{}
		})

		require.Empty(t, postAll(t, poster, postings[2000:])())
		require.Equal(t, 100, slices.Max(m.calls["items"]))
	})
}

// frozen is a context whose end only Err knows of, as after a process wakes up.
type frozen struct {
	context.Context
	at time.Time
}

func (f frozen) Err() error {
	if time.Now().After(f.at) {
		return context.Canceled
	}
	return nil
}

func TestNoCallStartsOnceTheContextHasEnded(t *testing.T) {
	inBubble(t, func(t *testing.T, m *model) {
		ctx := frozen{context.Background(), time.Now().Add(10 * time.Millisecond)}
		done, err := m.poster().Post(ctx, "ipm", deliveriesOf(editing("P1", 1, 2)))
		require.Zero(t, done)
		require.True(t, failure.Is(err, failure.Interrupted))
		require.Equal(t, map[string][]int{"objects": {1}}, m.calls)
	})
}

func TestCallInFlightEndsAndCounts(t *testing.T) {
	inBubble(t, func(t *testing.T, m *model) {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		defer cancel()
		done, err := m.poster().Post(ctx, "ipm", deliveriesOf(editing("P1", 1, 2)))
		require.NoError(t, err)
		require.Equal(t, 1, done)
	})
}

func TestShutdownDoesNotWaitForAnOutage(t *testing.T) {
	inBubble(t, func(t *testing.T, m *model) {
		m.during(24*time.Hour, unavailable, nil)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		began := time.Now()

		_, err := m.poster().Post(ctx, "ipm", deliveriesOf(editing("P1", 1, 2)))

		require.True(t, failure.Is(err, failure.Interrupted))
		require.Less(t, time.Since(began), time.Hour+time.Second)
	})
}

func TestNextOwnersWriteIsNotUndoneOnceItHasTheHolds(t *testing.T) {
	inBubble(t, func(t *testing.T, m *model) {
		former, next, first := m.poster(), m.poster(), editing("P1", 1, 1)
		m.during(time.Millisecond, commitsLate, nil)
		require.Empty(t, postAll(t, former, []fscd.Posting{first})())

		next.Hold(former.HoldsOn(deliveriesOf(first)[0].Entry))
		require.Empty(t, postAll(t, next, []fscd.Posting{editing("P1", 2, 1)})())

		time.Sleep(2 * modelTimeout)
		m.locked(func() { require.Equal(t, "state 2", m.objects["P1"].Get("INSOBEZ")) })
	})
}
