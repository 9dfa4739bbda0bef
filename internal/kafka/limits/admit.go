package limits

import (
	"context"
	"crypto/rand"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
)

const (
	// A busy instance takes a hundredth of a limit ahead, so that few of its batches wait for the state.
	// It does not within the last tenth, where the others may need all that is left.
	aheadParts, exactParts = 100, 10
	// mostBackoff spreads the next tries of instances that wanted the same room.
	mostBackoff = 20 * time.Millisecond
)

// Lane is the next events of one key, which go in order.
type Lane struct {
	Topic string
	// Events has the charges of each.
	Events [][]Charge

	// Admitted is how many of the events are counted, and may be recorded.
	Admitted int
	// Refusal is set for a lane whose first event has no room. The topic's lanes after it get nothing.
	Refusal *Refusal
}

// Admit counts as many of the lanes' events as the limits have room for. After an error it has counted none.
func (k *Keeper) Admit(ctx context.Context, lanes []*Lane) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.takeFromSpare(lanes) {
		return nil
	}
	if err := k.refresh(ctx); err != nil {
		return err
	}
	for {
		if claimed, err := k.claim(ctx, lanes); claimed || err != nil {
			return err
		}
		// Another instance has written at the same time. Until this one takes its claim back, that may find no room either.
		if err := k.giveBack(ctx); err != nil {
			return err
		}
		if err := kafka.Sleep(ctx, mathrand.N(mostBackoff)); err != nil {
			return err
		}
		if err := k.refresh(ctx); err != nil {
			return err
		}
	}
}

// Paused reports whether the topic was paused when the state was last read.
func (k *Keeper) Paused(topic string) bool { return k.state.Paused(topic) }

// takeFromSpare admits all the lanes' events without a call, or reports that it cannot.
func (k *Keeper) takeFromSpare(lanes []*Lane) bool {
	now, left := k.now(), make([]int64, len(k.rules))
	for i := 0; i < len(k.rules) && now.Before(k.spareUntil); i++ {
		left[i] = k.own[k.rules[i].counter()].Spare
	}
	costs := k.allot(lanes, left)
	if slices.ContainsFunc(lanes, func(lane *Lane) bool { return lane.Admitted < len(lane.Events) }) {
		return false
	}
	for i, cost := range costs {
		if its := k.own[k.rules[i].counter()]; cost > 0 {
			its.Spare -= cost
			its.tallyFromSpare(cost, now)
			k.own[k.rules[i].counter()], k.admitted = its, now
		}
	}
	return true
}

// allot sets each lane's Admitted and Refusal, given what each limit has left, and returns what the admitted events cost each.
func (k *Keeper) allot(lanes []*Lane, left []int64) []int64 {
	costs, event, refused := make([]int64, len(k.rules)), make([]int64, len(k.rules)), map[string]bool{}
	for _, lane := range lanes {
		lane.Admitted, lane.Refusal = 0, nil
		for ; lane.Admitted < len(lane.Events) && !refused[lane.Topic]; lane.Admitted++ {
			full := -1
			for i := range k.rules {
				if event[i] = k.rules[i].costSince(k.rules[i].Since, lane.Topic, lane.Events[lane.Admitted]); event[i] > left[i]-costs[i] {
					full = i
				}
			}
			if full >= 0 {
				if lane.Admitted == 0 {
					lane.Refusal, refused[lane.Topic] = &Refusal{Limit: k.rules[full].Limit, Needs: event[full], Left: left[full] - costs[full]}, true
				}
				break
			}
			for i := range costs {
				costs[i] += event[i]
			}
		}
	}
	return costs
}

// claim writes what fits into the instance's counts, and reports whether it still fits beside what others have written meanwhile.
func (k *Keeper) claim(ctx context.Context, lanes []*Lane) (bool, error) {
	now := k.now()
	if k.own.expired(now) && !k.stale {
		// Others delete a document that has long expired, and must not hit one that has just been written again.
		k.instance, k.own = rand.Text()[:16], counts{}
	}
	next := k.settled(now)
	rooms, err := k.rooms(next, now)
	if err != nil {
		return false, err
	}
	left := make([]int64, len(rooms))
	for i := range rooms {
		left[i] = rooms[i].left()
	}
	costs := k.allot(lanes, left)
	k.explainRefusals(lanes, rooms)
	if !slices.ContainsFunc(costs, func(cost int64) bool { return cost > 0 }) {
		return true, nil
	}

	drawn, until := make([][]slot, len(rooms)), now.Add(time.Hour)
	for i, r := range k.rules {
		its := next[r.counter()]
		if ahead := r.Most / aheadParts; now.Sub(k.admitted) < upkeep && costs[i] <= ahead && left[i]-costs[i]-ahead >= r.Most/exactParts {
			its.Spare = ahead
		}
		drawn[i] = rooms[i].draw(r.Limit, costs[i]+its.Spare, now)
		for _, part := range drawn[i] {
			its.Slots = addSlot(its.Slots, part)
		}
		its.addTally(r.Limit, rooms[i], drawn[i], now)
		if next[r.counter()] = its; its.Spare > 0 && r.slotEnd(now).Before(until) {
			until = r.slotEnd(now)
		}
	}
	// The write gives the old spare back, and may arrive although it fails. It also reads the state to its end.
	k.own, k.stale = k.settled(now), true
	if err := groupstate.Put(ctx, k.state, countPrefix+k.instance, next); err != nil {
		return false, err
	}
	if rooms, err = k.rooms(next, now); err != nil {
		return false, err
	}
	for i := range rooms {
		if !rooms[i].holds(drawn[i]) {
			return false, nil
		}
	}
	k.own, k.stale, k.admitted, k.spareUntil = next, false, now, until
	return true, nil
}

// rooms returns where each limit stands, with the given counts as this instance's.
func (k *Keeper) rooms(own counts, now time.Time) ([]room, error) {
	instances, err := groupstate.All[counts](k.state, countPrefix)
	if err != nil {
		return nil, err
	}
	instances[k.instance] = own
	rooms := make([]room, len(k.rules))
	for i, r := range k.rules {
		rooms[i] = roomOf(r, k.grants, instances, now)
	}
	return rooms, nil
}

func (k *Keeper) explainRefusals(lanes []*Lane, rooms []room) {
	for _, lane := range lanes {
		if refusal := lane.Refusal; refusal != nil {
			i := slices.IndexFunc(k.rules, func(r rule) bool { return r.Name == refusal.Limit.Name })
			refusal.Grants, refusal.Unsure = slices.Sorted(maps.Keys(k.grants)), refusal.Needs <= refusal.Left+rooms[i].spare
		}
	}
}
