package adapter

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/breaker"
	"github.com/fscd-adapter/fscd-adapter/internal/httpclient"
	"github.com/fscd-adapter/fscd-adapter/mapping"
)

// readAhead is how many events of one job are read at once.
const readAhead = 32

// readDetails has the job's events read and mapped, up to the first that fails, and then hands it on to be recorded.
func (a *Adapter) readDetails(j *job) {
	j.mu.Lock()
	defer j.mu.Unlock()
	a.startReads(j)
}

func (a *Adapter) startReads(j *job) {
	for ; j.nextRead < j.ready && j.reading < readAhead; j.nextRead++ {
		i := j.nextRead
		e := &j.events[i]
		if e.Report.Ignored || e.repeat {
			e.claim.shrink(e.claim.used)
			continue
		}
		j.reading++
		// Only the first event sits out an outage: it may be ready, or have failed for good, while one behind it is stuck.
		a.readAndMap(e.ctx, e.Event, e.routed, &e.claim, i > 0 || j.rules.mixed[e.Topic], func(posting fscd.Posting, err error) {
			j.mu.Lock()
			defer j.mu.Unlock()
			if e.posting = posting; err != nil {
				j.failAt(i, err)
			}
			e.routed = mapping.Routed{Route: e.routed.Route} // The parsed event would stay until FS-CD answers.
			j.reading--
			a.startReads(j)
		})
	}
	if j.reading == 0 && a.fitToBudget(j) {
		a.toRecord.add(&a.toRecord.mapped, j)
	}
}

// readAndMap has an event's reads made and its rows mapped, and then calls done on another goroutine. A dry run takes this path as well.
// Room is left with what the rows need. With none to be had, the error is a noRoomError.
func (a *Adapter) readAndMap(ctx context.Context, event *stream.Event, routed mapping.Routed, room *claim, noWait bool, done func(fscd.Posting, error)) {
	first, err := a.sourceOf(routed.Details)
	if err != nil {
		go done(fscd.Posting{}, err)
		return
	}
	if usual := int(first.usualBytes.Load()); usual > FreeBytes && room.granted == 0 && a.budget.hasQueue() {
		// The reply would most likely be dropped, and the source asked twice.
		go done(fscd.Posting{}, &noRoomError{room.used + usual + usual/4})
		return
	}
	noWait = noWait || room.mustMove()
	r := newReading(ctx, a, event, routed, first, room)
	r.noWait, r.done = noWait, done
	start := r.next
	if routed.Details.From == mapping.FromEvent {
		// The rules run on a worker here too, and not on the partition's goroutine.
		start = func() {
			first.gate.Submit(ctx, breaker.Call{Operation: "map", Run: func(context.Context) error { return nil }}, r.after)
		}
	}
	if routed.ReadsOnce() {
		start()
		return
	}

	open := first.open[noWait]
	r.done = func(posting fscd.Posting, err error) {
		open.Release(1)
		done(posting, err)
	}
	if open.TryAcquire(1) {
		start()
		return
	}
	go func() {
		if open.Acquire(ctx, 1) == nil {
			start()
		} else {
			done(fscd.Posting{}, breaker.Interrupted(ctx))
		}
	}()
}

// reading is an event on its way through its reads. Each is a call on its source's
// queue, and the worker that gets the reply queues the next, or maps the rows.
type reading struct {
	*mapping.Reading

	adapter *Adapter
	ctx     context.Context
	event   *stream.Event
	route   string
	first   *gatedSource
	done    func(fscd.Posting, error)
	// noWait and spare are those of breaker.Call.
	noWait, spare bool

	room *claim
	// before is what the event had in memory before its reads, and documents what it and its replies take when parsed.
	before, documents int
}

func newReading(ctx context.Context, a *Adapter, event *stream.Event, routed mapping.Routed, first *gatedSource, room *claim) *reading {
	return &reading{
		Reading: routed.Begin(), adapter: a, ctx: ctx, event: event, route: routed.Route, first: first,
		room: room, before: room.used, documents: mapping.Footprint(event.Value),
	}
}

// end keeps room for the rows, and gives back that of the documents.
func (r *reading) end(posting fscd.Posting, err error) {
	kept := r.before
	if err == nil {
		rows := footprint(&posting)
		// Two events that end at once may lose an update, which does an estimate no harm.
		r.first.usualBytes.Store((3*r.first.usualBytes.Load() + int64(min(max(r.documents, rows), r.room.budget.bytes))) / 4)
		if err = r.room.use(kept + rows); err == nil {
			kept += rows
		} else {
			posting = fscd.Posting{}
		}
	}
	r.room.shrink(kept)
	r.done(posting, err)
}

// after goes on once a step has ended with err.
func (r *reading) after(err error) {
	if err != nil {
		r.end(fscd.Posting{}, err)
		return
	}
	r.next()
}

func (r *reading) next() {
	var posting fscd.Posting
	queued := false
	err := failure.Guard(func() error {
		read, needed, err := r.Next()
		switch {
		case err != nil:
		case needed:
			err = r.queue(read)
			queued = err == nil
		default:
			if posting, err = r.mapOrRelease(); err == nil {
				err = r.adapter.checkDecimals(posting.Items)
			}
		}
		return err
	})
	if !queued {
		r.end(posting, err)
	}
}

// mapOrRelease maps the event, past the mapping's requirements if an operator has released these very amounts.
func (r *reading) mapOrRelease() (fscd.Posting, error) {
	posting, err := r.Map()
	released, _, _ := strings.Cut(r.event.Released, releaseSeparator)
	if unmet, stopped := errors.AsType[*mapping.Unmet](err); stopped && failure.Of(err).Release.Digest == released {
		return unmet.Posting, nil
	}
	return posting, err
}

func (r *reading) queue(read mapping.Read) error {
	source, err := r.adapter.sourceOf(read.Location)
	if err != nil {
		return err
	}
	// One endpoint of a source may fail while the others work.
	operation := "read"
	if read.Name != mapping.Details {
		operation = "read-" + read.Name
	}
	var reply mapping.Reply
	var noRoom error
	source.gate.Submit(r.ctx, breaker.Call{
		Operation: operation, Event: new(subjectOf(r.event)), NoWait: r.noWait || r.room.mustMove(), Spare: r.spare, Reread: source.reread(read),
		Run: func(ctx context.Context) (err error) {
			reply, noRoom, err = r.try(ctx, source, read)
			return err
		},
	}, func(err error) {
		if err = cmp.Or(err, noRoom); err == nil {
			if err = failure.Guard(func() error { return r.Give(reply) }); !r.spare {
				err = judgeReady(source.gate.Operation("ready "+r.route+" "+read.Name), r.event, err)
			}
		}
		r.after(err)
	})
	return nil
}

// try makes a read once, and takes room for the reply. A lack of room is no failure of the source, and is told apart.
func (r *reading) try(ctx context.Context, source *gatedSource, read mapping.Read) (reply mapping.Reply, noRoom, err error) {
	held := r.room.held
	reply, err = source.read(httpclient.WithMeter(ctx, func(bytes int) error {
		noRoom = r.room.use(r.before + r.documents + 2*bytes) // a buffer that grows is there twice
		return noRoom
	}), read)
	switch {
	case noRoom != nil && httpclient.StatusOf(err) == 0:
		return mapping.Reply{}, noRoom, nil
	case err != nil:
		r.room.shrink(held) // the call may be queued again, for as long as an outage lasts
		return mapping.Reply{}, nil, err
	}
	r.documents += mapping.Footprint(reply.Body)
	return reply, r.room.use(r.before + r.documents), nil
}

// Read makes one try at a read, from whichever source it names. It is
// for tools, which report an outage where the adapter would wait for its end.
func (a *Adapter) Read(ctx context.Context, read mapping.Read) (mapping.Reply, error) {
	source, err := a.sourceOf(read.Location)
	if err != nil {
		return mapping.Reply{}, err
	}
	return source.read(ctx, read)
}

// checkDecimals refuses an amount that SAP could not hold exactly, whatever the client, and before any row of its event leaves.
func (a *Adapter) checkDecimals(items []fscd.Row) error {
	fields := a.mapping().ItemFields()
	for _, item := range items {
		if _, err := a.decimals.Write(item, fields); err != nil {
			return failure.New(failure.Permanent, failure.Mapping, err)
		}
	}
	return nil
}
