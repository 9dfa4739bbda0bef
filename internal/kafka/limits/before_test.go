package limits

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

// books is a group whose ledger has what the test posts.
type books struct {
	*group

	postings []posting
}

type posting struct {
	topic string
	at    time.Time
	minor int64
}

func newBooks(t *testing.T) *books {
	b := &books{group: newGroup(t, kafkatest.Embedded(t))}
	b.past = func(_ context.Context, from, to time.Time, visit func(string, time.Time, Charge)) error {
		for _, p := range b.postings {
			if !p.at.Before(from) && p.at.Before(to) {
				visit(p.topic, p.at, cents(p.minor))
			}
		}
		return nil
	}
	return b
}

// post has each amount admitted and taken by SAP.
func (b *books) post(k *Keeper, topic string, amounts ...int64) {
	lane := laneOf(topic, amounts...)
	require.NoError(b.t, k.Admit(b.t.Context(), []*Lane{lane}))
	require.Equal(b.t, len(amounts), lane.Admitted)
	for _, minor := range amounts {
		b.postings = append(b.postings, posting{topic, b.now(), minor})
	}
	b.wait(100 * time.Millisecond)
}

// standing returns what the first limit has used, and what is left of its grants.
func (b *books) standing(k *Keeper) []int64 {
	statuses, err := statusesOf(k.state, k.rules, k.grants, b.now())
	require.NoError(b.t, err)
	return []int64{statuses[0].Used, statuses[0].Granted}
}

func (l Limit) per(period time.Duration) Limit { l.Per = period; return l }
func (l Limit) on(topic string) Limit          { l.Topic = topic; return l }
func (l Limit) named(name string) Limit        { l.Name = name; return l }

const day = 24 * time.Hour

func TestWhatAGrantPaidForStaysOutOfAChangedLimit(t *testing.T) {
	t.Parallel()
	renamed := payouts.named("claims")
	for name, starts := range map[string][][]Limit{
		"period":               {{payouts.per(day)}},
		"topic":                {{payouts.on("")}},
		"name":                 {{renamed}},
		"name and then period": {{renamed}, {renamed.per(day)}},
		"name twice":           {{renamed}, {payouts.named("third")}},
		"removed and added":    {{}, {payouts}},
		"there and back":       {{payouts.per(day)}, {payouts}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBooks(t)
			k := b.start(payouts)
			b.post(k, "claims", 100)
			b.grant("hail", 500)
			b.post(k, "claims", 400, 300)
			k.Close()

			for _, limits := range starts {
				k = b.start(limits...)
			}

			assert.Equal(t, []int64{300, 0}, b.standing(k))
			assert.EqualValues(t, 700, b.left(k))
		})
	}
}

func TestAGrantThatIsPartlyUsedGoesOnUnderTheChangedLimit(t *testing.T) {
	t.Parallel()
	b := newBooks(t)
	b.grant("hail", 500)
	b.post(b.start(payouts), "claims", 200)

	k := b.start(payouts.per(day))
	assert.Equal(t, []int64{0, 300}, b.standing(k))
	b.post(k, "claims", 350)

	assert.Equal(t, []int64{50, 0}, b.standing(b.start(payouts.per(2*day))))
}

func TestLapsedGrantsStillPayForTheirPostings(t *testing.T) {
	t.Parallel()
	b := newBooks(t)
	k, other := b.start(payouts), b.start(payouts)
	for _, night := range []string{"first", "second"} {
		b.grant(night, 500)
		b.post(k, "claims", 450)
		b.wait(3 * time.Hour)
		b.post(other, "claims", 150)
		b.wait(2 * day)
		require.NoError(t, k.keepUp(t.Context(), true))
	}

	k = b.start(payouts.per(7 * day))

	assert.Equal(t, []int64{200, 0}, b.standing(k))
	b.wait(3*day + 2*time.Hour)
	assert.Equal(t, []int64{100, 0}, b.standing(k), "the first night has left the period")
}

func TestAGrantPaysForNothingInThePeriodIfItWasUsedBefore(t *testing.T) {
	t.Parallel()
	b := newBooks(t)
	b.grant("hail", 500)
	k := b.start(payouts.per(day))
	b.post(k, "claims", 400)
	b.wait(2 * time.Hour)
	b.post(k, "claims", 700)

	assert.Equal(t, []int64{600, 0}, b.standing(b.start(payouts)))
}

func TestAGrantPaysOnlyForTheTopicsThatUsedIt(t *testing.T) {
	t.Parallel()
	b := newBooks(t)
	b.grant("hail", 500)
	k := b.start(payouts.on(""))
	b.post(k, "policies", 300)
	b.post(k, "claims", 200)
	b.wait(time.Second)
	b.post(k, "policies", 40)
	b.post(k, "claims", 70)

	assert.Equal(t, []int64{70, 0}, b.standing(b.start(payouts)))
	assert.Equal(t, []int64{40, 0}, b.standing(b.start(payouts.on("policies"))))
}

func TestWhatAGrantCountedAndSAPNeverGotPaysForNothingElse(t *testing.T) {
	t.Parallel()
	t.Run("refused", func(t *testing.T) {
		t.Parallel()
		b := newBooks(t)
		b.grant("hail", 500)
		b.ask(b.start(payouts), 500)
		b.post(b.start(payouts), "claims", 1000)

		assert.Equal(t, []int64{1000, 0}, b.standing(b.start(payouts.per(day))))
	})
	t.Run("a spare that is lost in a kill", func(t *testing.T) {
		t.Parallel()
		b := newBooks(t)
		b.grant("hail", 20)
		killed := b.start(payouts)
		b.post(killed, "claims", 5)
		b.post(killed, "claims", 5)
		b.post(b.start(payouts), "claims", 1000)

		assert.Equal(t, []int64{1000, 0}, b.standing(b.start(payouts.per(day))))
	})
}

func TestASpareThatWasGivenBackIsNotHeldAgainstAGrant(t *testing.T) {
	t.Parallel()
	b := newBooks(t)
	b.grant("hail", 500)
	k := b.start(payouts)
	b.post(k, "claims", 500)
	b.post(k, "claims", 5)
	k.Close()

	assert.Equal(t, []int64{5, 0}, b.standing(b.start(payouts.per(day))))
}

func TestAGrantPaysForNoOtherLimit(t *testing.T) {
	t.Parallel()
	b := newBooks(t)
	daily := payouts.named("daily").per(day)
	b.grant("hail", 500)
	b.post(b.start(payouts), "claims", 500)

	assert.Equal(t, []int64{500, 0}, b.standing(b.start(daily, payouts)), "added beside it")
	assert.Equal(t, []int64{500, 0}, b.standing(b.start(daily.per(2*day))), "changed while the other is removed")
}

func TestALimitThatComesBackAtOnceCountsNothingTwice(t *testing.T) {
	t.Parallel()
	b := newBooks(t)
	b.post(b.start(payouts), "claims", 300)
	b.post(b.start(), "claims", 50)

	assert.EqualValues(t, 650, b.left(b.start(payouts)))
}

func TestAChangedLimitCountsAllThatNoGrantPaidFor(t *testing.T) {
	t.Parallel()
	for seed := range uint64(10) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			b, random, refusals := newBooks(t), rand.New(rand.NewPCG(seed, 1)), seed%2 == 1
			topics, limit := []string{"claims", "policies", ""}, payouts.on("")
			limit.Most = 1e6
			keepers := []*Keeper{b.start(limit), b.start(limit)}
			var own []posting
			for step := range 80 {
				b.wait(2*postingLag + time.Duration(random.Int64N(int64(3*time.Hour))))
				k, topic, minor := keepers[random.IntN(2)], topics[random.IntN(2)], 1+random.Int64N(300)
				require.NoError(t, k.keepUp(t.Context(), true))
				switch n := random.IntN(10); {
				case n == 0:
					b.grant(fmt.Sprint(step), 3*minor)
				case n == 1:
					limit = limit.on(topics[random.IntN(3)]).per(time.Duration(step+1) * time.Hour)
					keepers = []*Keeper{b.start(limit), b.start(limit)}
					var want int64
					for _, p := range own {
						if !p.at.Before(b.now().Add(-limit.Per)) {
							want += limit.Cost(p.topic, cents(p.minor))
						}
					}
					used := b.standing(keepers[0])[0]
					require.GreaterOrEqual(t, used, want)
					require.True(t, refusals || used == want, "%d is used, and not %d", used, want)
				case n == 2 && refusals:
					b.ask(k, minor)
				default:
					granted := b.standing(k)[1]
					b.post(k, topic, minor)
					own = append(own, posting{topic, b.postings[len(b.postings)-1].at, minor - granted + b.standing(k)[1]})
				}
			}
		})
	}
}

func TestWhatWasTakenFromAGrantsSpareStaysOutOfAChangedLimit(t *testing.T) {
	t.Parallel()
	b := newBooks(t)
	b.grant("billing", 500)
	k := b.start(payouts)
	for range 250 {
		b.post(k, "claims", 2)
	}
	k.Close()
	assert.Equal(t, []int64{0, 0}, b.standing(k))

	assert.Equal(t, []int64{0, 0}, b.standing(b.start(payouts.per(day))))
}

func TestATrickleFromAGrantsSpareStaysOutOfAChangedLimit(t *testing.T) {
	t.Parallel()
	b, big := newBooks(t), payouts.per(day)
	big.Most = 1e6
	b.wait(big.slotEnd(b.now()).Sub(b.now()))
	b.grant("billing", 50000)
	k := b.start(big)
	for range 3000 { // five minutes
		b.post(k, "claims", 2)
	}
	k.Close()

	assert.Equal(t, []int64{0, 44000}, b.standing(b.start(big.per(2*day))))
}

func TestALimitHoldsWhileItChangesInARollingRestart(t *testing.T) {
	t.Parallel()
	for _, changed := range []Limit{payouts.per(day), payouts.named("claims")} {
		b := newBooks(t)
		old, read := b.start(payouts), b.past
		b.wait(day)
		b.past = func(ctx context.Context, from, to time.Time, visit func(string, time.Time, Charge)) error {
			if len(b.postings) == 0 {
				defer b.post(old, "claims", 400) // while the ledger is read
			}
			return read(ctx, from, to, visit)
		}
		renewed := b.start(changed)

		b.post(old, "claims", 500)

		assert.EqualValues(t, 100, b.left(renewed), changed.String())
	}
}
