package stream

import (
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/fscd-adapter/fscd-adapter/internal/failure"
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
		report := &outcome.Event.Report
		fields := append(make([]zap.Field, 0, 5),
			zap.String("outcome", string(outcome.Result)), zap.String("id", outcome.ID.String()),
			zap.String("event_id", report.EventID), zap.ByteString("key", outcome.Event.Key[:min(len(outcome.Event.Key), messageBytes)]))
		if len(report.References) > 0 {
			fields = append(fields, zap.Strings("posnr", report.References))
		}
		if outcome.Err != nil {
			cause := failure.Of(outcome.Err)
			fields = append(fields, zap.String("reason", string(cause.Reason)), zap.String("error", clip(outcome.Err.Error(), errorBytes)))
		}
		line.Write(fields...)
	}
	var records []kafka.Record
	for _, observer := range e.options.Observers {
		if record := observer(outcome); record != nil {
			record.Partition = outcome.ID.Partition
			records = append(records, *record)
		}
	}
	return records
}
