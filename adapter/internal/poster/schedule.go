package poster

import (
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/breaker"
)

// dispatch starts calls until fscd.max_calls are out, or nothing may leave.
func (p *Poster) dispatch() {
	for p.calls < p.Config.MaxCalls {
		c := p.next()
		if c == nil {
			return
		}
		p.calls++
		go func() {
			p.send(c)
			p.onPacker(func() {
				p.calls--
				p.settle(c)
			})
		}()
	}
}

// next packs the most useful call that may leave now, or returns nil.
func (p *Poster) next() *call {
	for {
		c, wait := p.choose()
		if c == nil {
			if wait > 0 {
				p.alarm.Reset(wait)
			}
			return nil
		}
		if len(c.rows) > 0 {
			p.account(c)
			return c
		}
		// Its jobs have ended or are held, or they needed no row.
		c.turn.Cancel()
		p.release(c, proceed)
	}
}

// choose returns a call, or else how long until one may be possible. That is zero if there is no work.
func (p *Poster) choose() (*call, time.Duration) {
	if p.Config.MaxCallsPerMinute > 0 {
		if wait := time.Until(p.nextCall); wait > 0 {
			return nil, wait
		}
	}
	var shortest time.Duration
	due := func(wait time.Duration) bool {
		if wait > 0 && (shortest == 0 || wait < shortest) {
			shortest = wait
		}
		return wait <= 0
	}
	admit := func(q *queue, fresh bool) (breaker.Turn, bool) {
		turn, wait := q.breaker.Admit(fresh)
		return turn, due(wait)
	}

	for i, s := range p.searches {
		if turn, ok := admit(s.queue, false); ok {
			p.searches = slices.Delete(p.searches, i, i+1)
			return p.packSearch(s, turn), 0
		}
	}
	if len(p.repeats.waiting) > 0 {
		if turn, ok := admit(p.queues[createItems], true); ok {
			return p.packCheck(turn), 0
		}
	}
	// Full calls go first. Of those, items go before objects: they end events,
	// which makes room in the window. Partial calls leave only when nothing is
	// full, so they fill up under load and add no wait on a quiet system.
	for level := overdue; level < empty; level++ {
		for _, q := range p.queues {
			if q.urgency() != level {
				continue
			}
			fresh := q.firstFresh()
			if turn, ok := admit(q, fresh != nil); ok {
				return p.packQueue(q, turn, fresh), 0
			}
		}
	}
	return nil, shortest
}

// account charges a call to its queue's share, and to the rate limit.
func (p *Poster) account(c *call) {
	for _, q := range p.queues {
		switch {
		case q == c.queue && c.searching && q.retried:
			// A search among retried events uses up their queue's next turns, so that they cannot crowd out new events.
			q.passed = max(q.passed-q.patience(), -8*q.patience())
		case q == c.queue || q.rows == 0:
			q.passed = 0
		default:
			q.pass(c)
		}
	}
	p.reserveCall()
}

// reserveCall takes the rate limit's next call, and returns how long until it is due.
func (p *Poster) reserveCall() time.Duration {
	if p.Config.MaxCallsPerMinute == 0 {
		return 0
	}
	wait := max(time.Until(p.nextCall), 0)
	p.nextCall = time.Now().Add(wait + time.Minute/time.Duration(p.Config.MaxCallsPerMinute))
	return wait
}
