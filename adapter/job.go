package adapter

import (
	"context"
	"slices"
	"sync"

	"go.opentelemetry.io/otel/trace"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/internal/poster"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/mapping"
)

// job is a stream.Job on its way: route, recall, read and map, record, post, record the answer.
// One of these steps has it at a time.
type job struct {
	*stream.Job

	// rules is the one version of the mapping for all its events.
	rules *rules
	// events are the first of the Job's. The rest come back in another job.
	events []event
	// room is the first event's share of the memory budget. If the event had to wait for it, the job takes no other.
	room claim

	// mu guards what follows while details are read.
	mu sync.Mutex
	// ready is the first event that has failed, or len(events).
	ready int
	// nextRead is the first event whose read has not begun, and reading how many are under way.
	nextRead, reading int

	// sending are the events from Done on that are with the poster.
	sending *poster.Job
	// onEnd is set if copies of its event must wait for it.
	onEnd func()
}

// event is a stream.Event with what has been found out about it.
type event struct {
	*stream.Event

	// ctx is the job's, with the event's span.
	ctx    context.Context
	span   trace.Span
	routed mapping.Routed
	origin ledger.Event
	past   ledger.Past
	// recorded is the entry that a repost has brought, or nil.
	recorded *ledger.Entry
	// repeat says that posting is taken from the ledger.
	repeat bool
	// finished says that a repeat need not be sent.
	finished bool
	posting  fscd.Posting
	update   ledger.Update
	claim    claim
	err      error
}

// sendsNothing reports whether the event goes its way without a call or an attempt in the ledger.
func (e *event) sendsNothing() bool { return e.Report.Ignored || e.finished }

// isOld reports whether newer events may have been sent before this one.
func (e *event) isOld() bool { return e.origin.First != 0 || e.Late || e.Parked }

// Start implements stream.Handler.
func (a *Adapter) Start(started []*stream.Job) {
	if a.isReturn(started[0].Events[0].Topic) {
		stream.HandlerFunc(a.reportReturn).Start(started)
		return
	}
	rules, jobs := a.rules(), make([]*job, 0, len(started))
	for i := range started {
		j := &job{Job: started[i], rules: rules, room: claim{budget: a.budget}}
		if first, cached := a.decodeCached(rules, j.Events[0]); cached {
			a.route(j, first)
			jobs = append(jobs, j)
			continue
		}
		// The registry may be down, and the jobs whose schemas are known must not wait for it.
		go a.beginAlone(j)
	}
	a.begin(jobs)
}

// beginAlone routes and begins one job, and may wait for the schema registry.
func (a *Adapter) beginAlone(j *job) {
	a.route(j, a.decode(j.Context, j.rules, j.Events[0]))
	a.begin([]*job{j})
}

// begin takes routed jobs to their reads.
func (a *Adapter) begin(jobs []*job) {
	jobs = slices.DeleteFunc(jobs, a.waitsForCopy)
	if err := a.recall(jobs); err != nil {
		abandon(jobs, err)
		return
	}
	for _, j := range jobs {
		if j.ready < len(j.events) && j.events[j.ready].err == nil {
			j.ready++ // it failed to route, but its rows come from the ledger
		}
		a.readDetails(j)
	}
}

// route takes the job's events up to the first that fails, or before a copy of
// one of them: that must find its original in the ledger. It also stops before one whose schema must be fetched.
func (a *Adapter) route(j *job, record *decoded) {
	digests := map[ledger.Digest]bool{}
	for i, next := range j.Events {
		if i > 0 {
			var cached bool
			if record, cached = a.decodeCached(j.rules, next); !cached || j.room.granted > 0 {
				return
			}
		}
		e := routeEvent(j.rules, next, record)
		if digests[e.origin.Digest] && !e.routed.Ignored {
			return
		}
		digests[e.origin.Digest] = true
		e.ctx, e.span = a.tracer.start(j.Context, &e.Record)
		if e.claim = j.room; e.recorded != nil {
			e.err = e.holdPast()
		}
		if j.events = append(j.events, e); e.err != nil {
			return
		}
		j.ready++
	}
}

func routeEvent(rules *rules, next *stream.Event, record *decoded) event {
	if next.Recorded {
		return rules.recordedEvent(next)
	}
	e := event{Event: next}
	e.routed, e.err = record.route(rules)
	digest := ledger.DigestOfRecord(&record.Record, e.routed.HeaderID())
	e.Report = stream.Report{EventID: e.routed.ID, Digest: string(digest), Key: record.keyBySchema(next), Ignored: e.routed.Ignored}
	e.Report.Readable, e.origin = e.err == nil, rules.originOf(next)
	return e
}

// failAt stops the job before the event at index i.
func (j *job) failAt(i int, err error) {
	j.events[i].err, j.ready = err, min(j.ready, i)
}

// abandon gives back jobs that cannot go on.
func abandon(jobs []*job, err error) {
	for _, j := range jobs {
		j.Err = err
	}
	finish(jobs)
}

// finish gives jobs back to the engine.
func finish(jobs []*job) {
	finished := make([]*stream.Job, len(jobs))
	for n, j := range jobs {
		// Only a job's first event sits out an outage. One behind it tries again as the first.
		if j.Err == nil && j.Done < len(j.events) && (j.Done == 0 || !failure.Is(j.events[j.Done].err, failure.Wait)) {
			j.Err = j.events[j.Done].err
		}
		j.noteHeld()
		j.end()
		for i := range j.events {
			j.events[i].claim.shrink(0)
			endSpan(j.events[i].span, i-j.Done, j.Err)
		}
		finished[n] = j.Job
	}
	stream.Finish(finished...)
}
