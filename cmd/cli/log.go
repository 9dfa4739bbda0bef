package cli

import (
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/fscd-adapter/fscd-adapter/config"
)

const (
	logBufferBytes   = 64 << 10
	logFlushInterval = 100 * time.Millisecond
)

func newLogger(cfg config.Log, out zapcore.WriteSyncer) *zap.Logger {
	layout := zapcore.EncoderConfig{
		TimeKey: "time", LevelKey: "level", NameKey: "logger", MessageKey: "msg",
		EncodeLevel:    zapcore.LowercaseLevelEncoder,
		EncodeTime:     newTimeEncoder(),
		EncodeDuration: zapcore.StringDurationEncoder,
	}
	encoder := zapcore.NewJSONEncoder(layout)
	if cfg.Format == "text" {
		encoder = zapcore.NewConsoleEncoder(layout)
	}
	// The configuration's check has refused any other level, and the empty one is info.
	level, _ := zapcore.ParseLevel(cfg.Level)
	return zap.New(zapcore.NewCore(encoder, out, level))
}

// newTimeEncoder formats each millisecond once, since the events of a call end together.
func newTimeEncoder() zapcore.TimeEncoder {
	type stamp struct {
		millisecond int64
		zone        *time.Location
		text        string
	}
	var latest atomic.Pointer[stamp]
	return func(at time.Time, out zapcore.PrimitiveArrayEncoder) {
		known := latest.Load()
		if known == nil || known.millisecond != at.UnixMilli() || known.zone != at.Location() {
			known = &stamp{at.UnixMilli(), at.Location(), at.Format("2006-01-02T15:04:05.000Z07:00")}
			latest.Store(known)
		}
		out.AppendString(known.text)
	}
}
