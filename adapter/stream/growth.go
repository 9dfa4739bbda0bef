package stream

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

const growthRecheck = 500 * time.Millisecond

// growthGuard keeps each key's order while a topic that has gained partitions
// may hold one key in several. It assumes nothing of the producers' partitioner.
//
// An event runs only when all that was in any partition before it is finished
// or parked, and no other partition has an older parked event of its key. The
// first condition ends once every producer has had time to learn the new count,
// and the second once the events from before then are gone.
type growthGuard struct {
	session *session
	topic   *topic
	inner   Handler
	// journals and tails belong to the goroutine that watches.
	journals []*journal.Index[struct{}]
	tails    []int64

	mutex sync.RWMutex
	// covered are the offsets below which the first condition holds.
	covered []int64
	settled bool
	// heads are each key's first parked events, one for each partition that has any. Nil while they are not known.
	heads map[string][]head
}

type head struct {
	partition int32
	position  journal.Position
	millis    int64
}

func (h head) before(event *Event) bool {
	millis := event.Time.UnixMilli()
	return h.partition != event.Partition && (h.millis < millis || (h.millis == millis && h.partition < event.Partition))
}

// guardGrowth returns the engine's handler, guarded if the topic has grown.
func (s *session) guardGrowth(t *topic) (Handler, error) {
	subscription, _, err := s.groupState.Subscription(s.engine.consumer.Name, t.name)
	if err != nil || subscription.Grown.IsZero() {
		return s.engine.options.Handler, err
	}
	guard := &growthGuard{session: s, topic: t, inner: s.engine.options.Handler}
	s.loops.Go(func() { s.end(guard.watch(s.ctx)) })
	return HandlerFunc(guard.handle), nil
}

// handle delivers the events before the first one that must wait.
func (g *growthGuard) handle(ctx context.Context, events []*Event) (int, error) {
	for _, event := range events {
		event.KeyMayMove = true
	}
	allowed := slices.IndexFunc(events, g.held)
	if allowed < 0 {
		return Deliver(ctx, g.inner, events)
	}
	if allowed > 0 {
		// Events that are incomplete without the held ones wait with them.
		if done, err := Deliver(ctx, g.inner, events[:allowed]); done < allowed && !failure.Is(err, failure.Incomplete) {
			return done, err
		} else if done < allowed {
			allowed = done
		}
	}
	return allowed, &failure.Error{
		Kind: failure.Wait, Reason: "partitions-added", RetryAfter: growthRecheck,
		Err: errors.New("the topic has gained partitions, and an earlier event of this key may be in another one"),
	}
}

func (g *growthGuard) held(event *Event) bool {
	if len(event.Key) == 0 {
		return false
	}
	g.mutex.RLock()
	defer g.mutex.RUnlock()
	if g.heads == nil || (!g.settled && event.Position() >= g.covered[event.Partition]) {
		return true
	}
	return slices.ContainsFunc(g.heads[string(event.Key)], func(h head) bool { return h.before(event) })
}
