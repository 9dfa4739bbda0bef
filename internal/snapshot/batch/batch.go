// Package batch lets concurrent callers share one expensive call, such as a commit.
package batch

import (
	"context"
	"runtime"
	"sync"
	"time"
)

// timeout ends a call to a server that has stopped answering.
const timeout = time.Minute

// Queue runs one call at a time, with all the items that came during the last
// one. A lone item leaves at once, so a quiet system adds no wait.
type Queue[T any] struct {
	call func(context.Context, []T) error

	mu      sync.Mutex
	next    *round[T]
	running bool
}

type round[T any] struct {
	items []T
	done  chan struct{}
	err   error
}

// New returns a queue for call, whose context belongs to no single caller.
func New[T any](call func(context.Context, []T) error) *Queue[T] { return &Queue[T]{call: call} }

// Do waits for the call that carries the items, side by side and in order, and returns its error.
func (q *Queue[T]) Do(items ...T) error {
	q.mu.Lock()
	if q.next == nil {
		q.next = &round[T]{done: make(chan struct{})}
	}
	joined := q.next
	joined.items = append(joined.items, items...)
	if !q.running {
		q.running = true
		go q.run()
	}
	q.mu.Unlock()
	<-joined.done
	return joined.err
}

func (q *Queue[T]) run() {
	for {
		// Callers that are ready to run join this round rather than the next.
		runtime.Gosched()
		q.mu.Lock()
		current := q.next
		q.next, q.running = nil, current != nil
		q.mu.Unlock()
		if current == nil {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		current.err = q.call(ctx, current.items)
		cancel()
		close(current.done)
	}
}
