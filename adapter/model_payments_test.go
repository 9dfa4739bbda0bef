package adapter_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

// claims plays the source and the engine for keys whose events each set one shared payer and then pay.
type claims struct {
	*rig

	random       *rand.Rand
	published    []*stream.Event
	payerByEvent map[string]string
	open         map[string][]*stream.Event
}

func (c *claims) queue(e *stream.Event) { c.open[string(e.Key)] = append(c.open[string(e.Key)], e) }

// round gives each key's open events one try, all keys at once, and reports whether any is left.
func (c *claims) round() (left bool) {
	var lanes sync.WaitGroup
	done := make([]int, 3)
	for n := range done {
		lanes.Go(func() {
			var err error
			done[n], err = c.handle(readAgain(c.published[0].Time, c.open[strconv.Itoa(n)]...)...)
			assert.False(c.t, failure.Is(err, failure.Permanent), "%v", err)
		})
	}
	lanes.Wait()
	for n, count := range done {
		key := strconv.Itoa(n)
		c.open[key] = c.open[key][count:]
		left = left || len(c.open[key]) > 0
	}
	return left
}

func (c *claims) deliver() {
	kafkatest.Eventually(c.t, "all keys to end", func() bool { return !c.round() })
	require.Equal(c.t, c.payerByEvent, c.paidTo())
}

func (c *claims) anyPayer() string { return strconv.Itoa(7 + c.random.IntN(3)) }

func (c *claims) publish() {
	number := strconv.Itoa(len(c.published) + 1)
	c.payerByEvent[number] = c.anyPayer()
	c.published = append(c.published, c.claim(strconv.Itoa(c.random.IntN(3)), number, c.payerByEvent[number]))
	c.queue(c.published[len(c.published)-1])
}

func (c *claims) step() {
	switch choice := c.random.IntN(12); {
	case choice < 3:
		c.publish()
	case choice < 6:
		c.queue(copyOf(c.published[c.random.IntN(len(c.published))]))
	case choice < 8:
		key := strconv.Itoa(c.random.IntN(3))
		done := c.crash(1+c.random.Int32N(9), c.random.IntN(2) == 0, readAgain(c.published[0].Time, c.open[key]...)...)
		// The offsets of what was finished may not have been committed.
		c.open[key] = c.open[key][c.random.IntN(done+1):]
	case choice == 8:
		lift := c.sap.Reject(refusingPayer(c.anyPayer()))
		c.round()
		lift()
	case choice == 9:
		c.deliver()
		c.sap.Restore(fscdtest.Mark{})
		for _, e := range c.published {
			c.queue(copyOf(e))
		}
	default:
		c.round()
	}
}

func TestEachPaymentIsMadeOnceAndToItsOwnPayer(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*modelSeeds / 2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			c := &claims{rig: startClaims(t), payerByEvent: map[string]string{}, random: rand.New(rand.NewPCG(seed, 19)), open: map[string][]*stream.Event{}}
			c.publish()
			for range 30 {
				c.step()
			}
			c.deliver()
			// New events of different keys have no order, so only one that comes after them all is the newest.
			c.publish()
			c.deliver()
			for _, e := range c.published {
				c.queue(copyOf(e))
			}
			c.deliver()

			require.Len(t, c.payments(), len(c.published))
			require.Equal(t, len(c.published), c.sap.ItemCount())
			require.Equal(t, fmt.Sprintf("%010s", c.payerByEvent[strconv.Itoa(len(c.published))]), c.payerOf("P1"))
		})
	}
}
