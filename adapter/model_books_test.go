package adapter_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/postings"
)

// bookings plays three keys that create, change and end the same items.
type bookings struct {
	*rig

	random    *rand.Rand
	published []*stream.Event
	items     int
}

// try may end in a refusal, which the books must get right too.
func (b *bookings) try(e *stream.Event) {
	if b.random.IntN(4) == 0 {
		b.crash(1+b.random.Int32N(2), b.random.IntN(2) == 0, e)
		e = again(e)
	}
	_, _ = b.handle(e)
}

func (b *bookings) publish(d details) {
	e := ofKey([]string{"P1", "P1", "K2", "K3"}[b.random.IntN(4)], b.editing(strconv.Itoa(len(b.published)), d))
	b.published = append(b.published, e)
	b.try(e)
}

func (b *bookings) step() {
	anyItem := func() string { return strconv.Itoa(1 + b.random.IntN(b.items)) }
	switch choice := b.random.IntN(8); {
	case b.items == 0 || choice == 0:
		b.items++
		b.publish(premium("1", strconv.Itoa(b.items), "100"))
	case choice <= 2:
		b.publish(details{Policy: "P1", Holder: "1", Changes: []item{{"1", anyItem(), strconv.Itoa(1 + b.random.IntN(200))}}})
	case choice == 3:
		b.publish(details{Policy: "P1", Holder: "1", Endings: []item{{"1", anyItem(), ""}}})
	case choice == 4:
		b.publish(premium("1", anyItem(), "100"))
	case choice == 5:
		b.try(copyOf(b.published[b.random.IntN(len(b.published))]))
	case choice == 6:
		b.try(replayOf(b.published[b.random.IntN(len(b.published))]))
	default:
		b.sap.Restore(fscdtest.Mark{})
		for _, e := range b.published {
			_, _ = b.handle(copyOf(e))
		}
	}
}

func TestTheBooksAgreeWithSAPAndOutlastOlderEntries(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*modelSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			b := &bookings{random: rand.New(rand.NewPCG(seed, 1))}
			if seed%2 == 0 {
				b.rig = start(t, fscdtest.Options{}, withCompany(t, "0100"))
			} else {
				b.rig = start(t, stockSAP, withCompany(t, "0100"), overSOAP)
			}
			topic := ledger.Topic(b.options.Config.Kafka.Group)
			var period postings.Period
			var ends []int64
			for step := range 16 {
				if step == 8 {
					period.From, ends = time.Now(), b.broker.EndOffsets(topic)
				}
				b.step()
			}
			b.checkBooks()

			want, _ := b.totals(period)
			for partition, end := range ends {
				b.broker.DeleteRecords(topic, int32(partition), end)
				got, _ := b.totals(period)
				require.Equal(t, want, got)
			}
		})
	}
}
