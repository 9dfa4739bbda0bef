package cli

import (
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
		EncodeTime:     zapcore.TimeEncoderOfLayout("2006-01-02T15:04:05.000Z07:00"),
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
