// Package workers reuses goroutines, since growing a new stack costs more than the rest of an event's scheduling.
package workers

import (
	"fmt"
	"runtime/debug"
	"sync"
)

// Pool has as many goroutines as it has had jobs at once. The zero value is ready, and safe for concurrent use.
type Pool struct {
	mu sync.Mutex
	// idle is a stack, so that the goroutine with the warmest memory is the next to work.
	idle   []chan func()
	closed bool
}

// Go runs job, and does not wait for it.
func (p *Pool) Go(job func()) {
	p.mu.Lock()
	last := len(p.idle) - 1
	if last < 0 {
		p.mu.Unlock()
		go p.work(job)
		return
	}
	worker := p.idle[last]
	p.idle = p.idle[:last]
	p.mu.Unlock()
	worker <- job
}

// Do runs job and waits for it, so that the caller's own stack stays small. It returns a panic of the job, with its stack.
func (p *Pool) Do(job func()) (panicked error) {
	var call struct {
		done  sync.WaitGroup
		cause error
	}
	call.done.Add(1)
	p.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				call.cause = fmt.Errorf("%v\n%s", cause, debug.Stack())
			}
			call.done.Done()
		}()
		job()
	})
	call.done.Wait()
	return call.cause
}

// Close ends the goroutines once they are idle. Later jobs still run, each on a new one.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, worker := range p.idle {
		close(worker)
	}
	p.idle, p.closed = nil, true
}

func (p *Pool) work(job func()) {
	for jobs := make(chan func(), 1); job != nil; job = <-jobs {
		job()
		if !p.rest(jobs) {
			return
		}
	}
}

func (p *Pool) rest(jobs chan func()) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.idle = append(p.idle, jobs)
	}
	return !p.closed
}
