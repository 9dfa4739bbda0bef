package poster

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/breaker"
	"github.com/fscd-adapter/fscd-adapter/internal/breaker/lease"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// operation is a kind of call to FS-CD. Among equally urgent queues, the one listed first here goes first.
type operation int

const (
	lookUpItems operation = iota
	createItems
	writeObjects
	// callFunction is a step of the mapping. It must stay last: it has a queue for each function, and no entry in
	// operationNames.
	callFunction
)

var operationNames = [...]string{lookUpItems: "lookup", createItems: "postings", writeObjects: "insurance-objects"}

// call is one call to the gateway, from packing to settling.
type call struct {
	queue *queue
	turn  breaker.Turn
	parts []part
	// owners[i] says whose rows[i] is.
	rows   []fscd.Row
	owners []owner
	// searching says that parts are the first half of a search's suspects, and rest is the second.
	searching bool
	rest      []part

	// check is set for the one event that asks whether FS-CD still has an earlier call's rows.
	check *repeatCheck
	// step is that of a callFunction, and doneAlready says that SAP had its effect before.
	step        *ledger.Step
	doneAlready bool
	// looksUp says that a duplicate in this call is settled by a look-up.
	looksUp bool

	began time.Time
	took  time.Duration
	reply fscd.Reply
	found []fscd.Row
	err   error
	// finding says, after an ambiguous failure, whether the operation works for other calls.
	finding breaker.Finding
	// duplicates are the reply's messages that call an item a duplicate.
	duplicates []fscd.Message
	// histories are by row. unjudged says that the ledger could not be asked for them.
	histories map[int]ledger.ItemHistory
	unjudged  bool
}

// part is a job's deliveries from its next one up to, not including, to.
type part struct {
	job *Job
	to  int
}

// owner is the event, and the item or object in it, that a row of a call comes from.
type owner struct {
	job      *Job
	delivery int
	// item is the index among the delivery's items, or among its objects.
	item int
	// merged says that an object's row also stands for earlier deliveries' writes.
	merged bool
}

func (o owner) event() *Delivery { return &o.job.Deliveries[o.delivery] }

func (o owner) sameEvent(other owner) bool {
	return o.job == other.job && o.delivery == other.delivery
}

// events yields the first row's owner of each event in the call.
func (c *call) events(yield func(owner) bool) {
	for i, o := range c.owners {
		if (i == 0 || !o.sameEvent(c.owners[i-1])) && !yield(o) {
			return
		}
	}
}

// alone reports whether all rows are one event's.
func (c *call) alone() bool {
	return !slices.ContainsFunc(c.owners, func(o owner) bool { return o.merged || !o.sameEvent(c.owners[0]) })
}

// send makes the call, and asks what is needed to judge it: the ledger after a
// duplicate, and a control call after an ambiguous failure.
func (p *Poster) send(c *call) {
	op := c.queue.op
	ctx, span := c.startSpan()
	c.began = time.Now()
	control := func(ctx context.Context) error { return p.control(ctx, op) }
	if op == callFunction {
		// No call of an arbitrary function is known to be harmless, so only other events' calls are its control.
		control = nil
		c.reply, c.err = p.callStep(ctx, c)
	} else {
		c.reply, c.found, c.err = p.invoke(ctx, op, c.rows)
	}
	c.took = time.Since(c.began)
	p.metrics.observe(c)
	if c.err != nil {
		span.SetStatus(codes.Error, failure.Unquoted(c.err))
	}
	span.SetAttributes(attribute.String("fscd.result", c.result()))
	span.End()

	evidence := asEvidence(c.err)
	c.turn.End(evidence)
	live := c.liveContext()
	switch {
	case c.err == nil && op != callFunction:
		c.duplicates = slices.DeleteFunc(slices.Clone(c.reply.Messages), func(m fscd.Message) bool { return !is(m, p.Config.Duplicate) })
		c.unjudged = p.askLedger(live, c) != nil
	case failure.Is(evidence, failure.Ambiguous) && live.Err() == nil:
		c.finding = c.turn.Check(live, control)
	}
}

// liveContext returns the context of one of the call's jobs, by preference one that has not ended.
func (c *call) liveContext() context.Context {
	live := slices.IndexFunc(c.parts, func(part part) bool { return part.job.Context.Err() == nil })
	return c.parts[max(live, 0)].job.Context
}

// control makes a call with no rows. If that works, the gateway is up, and a failure before it may be an event's
// fault.
func (p *Poster) control(ctx context.Context, op operation) error {
	time.Sleep(p.askPacker(p.reserveCall))
	_, _, err := p.invoke(ctx, op, []fscd.Row{})
	return asEvidence(err)
}

var errNoVerdict = errors.New("FS-CD neither committed the call nor gave an error message")

func (p *Poster) invoke(ctx context.Context, op operation, rows []fscd.Row) (reply fscd.Reply, found []fscd.Row, err error) {
	// A site's own client may have no time-out.
	ctx, cancel := context.WithTimeout(ctx, p.Config.Timeout)
	defer cancel()
	err = failure.Guard(func() (err error) {
		switch op {
		case lookUpItems:
			found, err = p.lookUp(ctx, rows)
		case createItems:
			reply, err = p.Client.CreateItems(ctx, rows)
		case writeObjects:
			reply, err = p.Client.MaintainObjects(ctx, rows)
		}
		return err
	})
	if op == lookUpItems {
		return reply, found, err
	}
	if err == nil && !reply.Committed && len(p.objections(reply)) == 0 {
		unsure := failure.Unsure(fscd.System, errNoVerdict)
		unsure.Messages = describeAll(reply.Messages)
		err = unsure
	}
	return reply, nil, err
}

var errLookUpGone = errors.New("the gateway no longer offers the look-up that it had; if that is meant, set fscd.skip_lookup")

func (p *Poster) lookUp(ctx context.Context, rows []fscd.Row) ([]fscd.Row, error) {
	identities := make([]fscd.Identity, len(rows))
	for i, row := range rows {
		identities[i] = row.Identity()
	}
	found, err := p.Client.LookUp(ctx, identities)
	switch {
	case err == nil:
		p.LookUpWorked.Store(true)
	case errors.Is(err, fscd.ErrNoLookUp) && p.LookUpWorked.Load():
		// Doing without it would let conflicts pass as posted.
		err = fscd.Unavailable(failure.Mark(errLookUpGone, failure.ErrMisconfigured), 0)
	}
	return found, err
}

// asEvidence turns every error but an outage into an ambiguous one for the circuit breaker. Even a 400 or 404 may
// come from a broken gateway rather than from a row, and only a control call can tell.
func asEvidence(err error) error {
	if err == nil || errors.Is(err, fscd.ErrNoLookUp) {
		return nil
	}
	failed, classified := errors.AsType[*failure.Error](err)
	switch {
	case !classified:
		return failure.Unsure(fscd.System, err)
	case failed.Kind == failure.Outage:
		return err
	}
	ambiguous := *failed
	ambiguous.Kind = failure.Ambiguous
	return &ambiguous
}

func timedOut(err error) bool {
	network, isNetwork := errors.AsType[net.Error](err)
	return errors.Is(err, context.DeadlineExceeded) || isNetwork && network.Timeout()
}

// mayHaveArrived reports whether SAP may have executed a call that failed.
func mayHaveArrived(err error) bool {
	failed, classified := errors.AsType[*failure.Error](err)
	if errors.Is(err, failure.ErrNotSent) || errors.Is(err, failure.ErrTooLarge) {
		return false
	}
	return !classified || failed.Kind == failure.Outage || failed.Kind == failure.Ambiguous || failed.Kind == failure.Interrupted
}

func (c *call) result() string {
	switch {
	case c.err != nil && !errors.Is(c.err, fscd.ErrNoLookUp):
		return "failed"
	case c.reply.Committed || c.queue.op == lookUpItems:
		return "ok"
	default:
		return "refused"
	}
}

// startSpan makes the call a child of its first traced event, with links to the others.
func (c *call) startSpan() (context.Context, trace.Span) {
	// The jobs of one call are those of one group member, and share its lease.
	ctx := lease.With(context.Background(), lease.Of(c.parts[0].job.Context))
	var links []trace.Link
	for o := range c.events {
		if span := o.event().Trace; span.IsSampled() {
			links = append(links, trace.Link{SpanContext: span})
		}
	}
	if len(links) == 0 {
		return ctx, trace.SpanFromContext(ctx)
	}
	return otel.Tracer("fscd-adapter").Start(trace.ContextWithSpanContext(ctx, links[0].SpanContext),
		"fscd "+c.queue.name, trace.WithSpanKind(trace.SpanKindClient), trace.WithLinks(links[1:]...),
		trace.WithAttributes(attribute.Int("fscd.rows", len(c.rows))))
}
