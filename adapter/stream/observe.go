package stream

import (
	"cmp"
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// observe counts and logs an outcome, and returns what the observers want stored with it.
func (e *Engine) observe(outcome Outcome) []kafka.Record {
	e.topics[outcome.ID.Topic].outcomes[outcome.Result].Add(1)
	level := zapcore.InfoLevel
	if outcome.Result == Retrying || outcome.Result == Dead {
		level = zapcore.WarnLevel
	}
	if line := e.log.Check(level, "event"); line != nil {
		line.Write(zap.Inline(outcomeLine(outcome)))
	}
	var records []kafka.Record
	for _, observer := range e.options.Observers {
		if record := observer(outcome); record != nil {
			records = append(records, *record)
		}
	}
	return records
}

// outcomeLine writes its fields itself, since a list of zap's would be the largest garbage of an event.
type outcomeLine Outcome

func (o outcomeLine) MarshalLogObject(line zapcore.ObjectEncoder) error {
	line.AddString("outcome", string(o.Result))
	line.AddString("id", o.ID.String())
	line.AddString("event_id", o.Event.Report.EventID)
	key := o.Event.KeyText()
	line.AddByteString("key", key[:min(len(key), messageWidth)])
	var err error
	if len(o.Event.Report.References) > 0 {
		err = line.AddArray("posnr", (*references)(&o.Event.Report.References))
	}
	if len(o.Event.Report.Duplicates) > 0 {
		err = line.AddArray("duplicates", (*references)(&o.Event.Report.Duplicates))
	}
	if o.Err != nil {
		line.AddString("reason", string(failure.Of(o.Err).Reason))
		line.AddString("error", o.errorText())
	}
	return err
}

// aboutData are the reasons whose messages are about an event's values.
var aboutData = []failure.Reason{
	failure.Unreadable, failure.Mapping, failure.NotReady, failure.Conflict, failure.IdentityChanged, failure.Rejected, failure.SetAside,
}

// errorText leaves out a message that may quote personal data, since no erasure reaches a log.
func (o outcomeLine) errorText() string {
	cause := failure.Of(o.Err)
	if !slices.Contains(aboutData, cause.Reason) {
		return clip(failure.Unquoted(o.Err), errorWidth)
	}
	return clip(cmp.Or(cause.Code, string(cause.Reason)), messageWidth) + ": the message may quote personal data; see dlq show " + o.ID.String()
}

type references []string

func (r *references) MarshalLogArray(list zapcore.ArrayEncoder) error {
	for _, reference := range *r {
		list.AppendString(reference)
	}
	return nil
}
