package poster

import (
	"container/list"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/internal/breaker"
)

// end is the front or the back of a queue. A job that must be sent again for another's fault goes to the front.
type end bool

const (
	front end = true
	back  end = false
)

// queue holds the jobs that wait for one operation.
type queue struct {
	op      operation
	name    string
	breaker *breaker.Operation
	retried bool
	size    callSize

	// lines has one line for each topic, and they take turns.
	lines []*line
	turn  int
	// rows is the sum of the jobs' weights, and zero only when there is none.
	rows int
	// passed counts the calls that other queues got while this one waited, and waived those that count for less.
	passed, waived int
}

// line is one topic's jobs in a queue.
type line struct {
	queue *queue
	topic string
	jobs  list.List
	// cursor is the next job to be offered to the call being packed.
	cursor *list.Element
}

func (q *queue) push(j *Job, weight int, at end) {
	j.line, j.weight = q.lineOf(j.Topic), weight
	q.rows += weight
	if at == front {
		j.place = j.line.jobs.PushFront(j)
	} else {
		j.place = j.line.jobs.PushBack(j)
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

func (j *Job) leaveQueue() {
	if j.line != nil {
		j.line.jobs.Remove(j.place)
		j.line.queue.rows -= j.weight
		j.line, j.place = nil, nil
	}
}

func jobAt(place *list.Element) *Job {
	j, _ := place.Value.(*Job)
	return j
}

// jobs yields the queued jobs, one of each topic in turn. The job just yielded may be removed.
func (q *queue) jobs(yield func(*Job) bool) {
	for _, line := range q.lines {
		line.cursor = line.jobs.Front()
	}
	for idle := 0; idle < len(q.lines); {
		q.turn = (q.turn + 1) % len(q.lines)
		line := q.lines[q.turn]
		place := line.cursor
		if place == nil {
			idle++
			continue
		}
		idle, line.cursor = 0, place.Next()
		if !yield(jobAt(place)) {
			return
		}
	}
}

// firstFresh returns a job whose next event has not been in a failed call, or nil.
func (q *queue) firstFresh() *Job {
	for i := range q.lines {
		for place := q.lines[(q.turn+1+i)%len(q.lines)].jobs.Front(); place != nil; place = place.Next() {
			j := jobAt(place)
			if from, _ := j.span(q.op); j.Deliveries[from].evidence.Fresh() {
				return j
			}
		}
	}
	return nil
}

// urgency orders the queues when a call may start.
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

// pass notes that another queue got a call. The few objects of a backlog that fills its calls lose nothing by waiting
// for more, so only every eighth call counts for them. Those of a quiet topic do lose.
func (q *queue) pass(c *call) {
	quiet := func(l *line) bool { return l.jobs.Len() > 0 && c.queue.lineOf(l.topic).jobs.Len() == 0 }
	if q.op == writeObjects && q.urgency() == partial && 2*len(c.rows) > c.queue.size.ceiling && !slices.ContainsFunc(q.lines, quiet) {
		if q.waived++; q.waived%8 != 0 {
			return
		}
	}
	q.passed++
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
