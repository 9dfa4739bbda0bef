package fscd

import "time"

// end is where a lane joins a queue. One that has had its turn for nothing goes to the front.
type end bool

const (
	front end = true
	back  end = false
)

// queue holds the lanes that wait for one operation.
type queue struct {
	op      operation
	retried bool
	size    callSize

	// lines has one line for each topic, and they take turns.
	lines []*line
	turn  int
	// rows is the sum of the lanes' weights, and zero only when there is none.
	rows int
	// passed counts the calls that other queues got while this one waited.
	passed int
	// gatherUntil is set while a partial call waits for more rows.
	gatherUntil time.Time
}

// line is a list through its lanes, so that queueing allocates nothing.
type line struct {
	queue       *queue
	topic       string
	first, last *lane
	// cursor is the next lane to be offered to the call being packed.
	cursor *lane
}

func (q *queue) push(l *lane, weight int, at end) {
	line := q.lineOf(l.topic)
	l.line, l.weight = line, weight
	q.rows += weight
	switch {
	case line.first == nil:
		line.first, line.last = l, l
	case at == front:
		l.next, line.first.prev, line.first = line.first, l, l
	default:
		l.prev, line.last.next, line.last = line.last, l, l
	}
}

func (q *queue) lineOf(topic string) *line {
	for _, line := range q.lines {
		if line.topic == topic {
			return line
		}
	}
	added := &line{queue: q, topic: topic}
	q.lines = append(q.lines, added)
	return added
}

func (line *line) remove(l *lane) {
	if l.prev == nil {
		line.first = l.next
	} else {
		l.prev.next = l.next
	}
	if l.next == nil {
		line.last = l.prev
	} else {
		l.next.prev = l.prev
	}
	line.queue.rows -= l.weight
	l.line, l.prev, l.next = nil, nil, nil
}

// lanes yields the queued lanes, one of each topic in turn. The lane just yielded may be removed.
func (q *queue) lanes(yield func(*lane) bool) {
	for _, line := range q.lines {
		line.cursor = line.first
	}
	for idle := 0; idle < len(q.lines); {
		q.turn = (q.turn + 1) % len(q.lines)
		line := q.lines[q.turn]
		l := line.cursor
		if l == nil {
			idle++
			continue
		}
		idle, line.cursor = 0, l.next
		if !yield(l) {
			return
		}
	}
}

// firstFresh returns a lane whose next event has not been in a failed call, or nil.
func (q *queue) firstFresh() *lane {
	for i := range q.lines {
		for l := q.lines[(q.turn+1+i)%len(q.lines)].first; l != nil; l = l.next {
			if from, _ := l.span(q.op); l.deliveries[from].trial.Fresh() {
				return l
			}
		}
	}
	return nil
}

// urgency orders the queues when a slot is free.
type urgency int

const (
	overdue urgency = iota
	full
	fullOfRetries
	partial
	partialOfRetries
	empty
)

// patience is how many calls a queue lets others have before it takes one, full or not.
// Retries get the smaller share: most fail again, and each then costs a whole call.
func (q *queue) patience() int {
	if q.retried {
		return 48
	}
	return 8
}

func (q *queue) urgency() urgency {
	isFull := q.rows >= q.size.rows()
	switch {
	case q.rows == 0:
		return empty
	case q.passed >= q.patience():
		return overdue
	case isFull && q.retried:
		return fullOfRetries
	case isFull:
		return full
	case q.retried:
		return partialOfRetries
	default:
		return partial
	}
}
