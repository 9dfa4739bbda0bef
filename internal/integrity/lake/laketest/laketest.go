// Package laketest fills a lake without the witnesses.
package laketest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
)

// Topic is the one topic that the Kafka witness of such a lake watches.
const Topic = "ipm.events"

// At returns the lake in a folder, with default settings.
func At(t testing.TB, folder string) *lake.Lake {
	t.Helper()
	cfg := config.Defaults[config.Integrity]()
	cfg.Lake = folder
	opened, err := lake.Open(cfg, config.S3{})
	require.NoError(t, err)
	return opened
}

// Round stores rows as a witness's round at the given time would.
func Round[T any, P lake.Row[T]](t testing.TB, l *lake.Lake, witness lake.Witness, at lake.Micros, rows ...T) {
	t.Helper()
	writer, err := lake.NewWriter[T, P](t.Context(), l, witness)
	require.NoError(t, err)
	writer.Clock = func() lake.Micros { return at }
	for _, row := range rows {
		require.NoError(t, writer.Add(t.Context(), row))
	}
	progress := &writer.Progress
	if progress.Through = at; progress.Since == 0 {
		progress.Since = at.Add(-l.Config.Interval)
	}
	switch witness {
	case lake.Kafka:
		progress.Offsets = map[string][]int64{Topic: {}}
	case lake.Outbox:
		progress.Topics = []string{Topic}
	}
	require.NoError(t, writer.Commit(t.Context()))
}
