package test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/kafkatest"
	"github.com/fscd-adapter/fscd-adapter/test/harness"
)

// BenchmarkCostOfLogsAndMetrics compares two rates with no delays in the other systems: with a log line for each event
// and a scrape every second, and with neither. The counters themselves cannot be turned off, and are in both.
func BenchmarkCostOfLogsAndMetrics(b *testing.B) {
	var observed, silent float64
	for round := uint64(1); b.Loop(); round++ {
		// The order alternates, so that a broker that is warming up favours neither.
		for _, observe := range []bool{round%2 == 0, round%2 == 1} {
			if rate := postingRate(b, round, observe); observe {
				observed += rate
			} else {
				silent += rate
			}
		}
	}
	b.ReportMetric(observed/float64(b.N), "observed-events/s")
	b.ReportMetric(silent/float64(b.N), "silent-events/s")
	b.ReportMetric(100*(1-observed/silent), "%cost")
}

func postingRate(b *testing.B, seed uint64, observe bool) float64 {
	const events = 100_000
	env := harness.Start(b, kafkatest.Real(b))
	if !observe {
		env.Set("log.level", "error")
	}
	env.Publish(sourcetest.BillingRun(seed, events)...)
	adapter := env.RunBinary()

	ctx, done := context.WithTimeout(b.Context(), 5*time.Minute)
	var scraper sync.WaitGroup
	if observe {
		adapter.AwaitReady()
		scraper.Go(func() {
			for kafka.Sleep(ctx, time.Second) == nil {
				adapter.Get("/metrics")
			}
		})
	}
	err := env.FSCD.AwaitItems(ctx, 2*events)
	done()
	scraper.Wait()
	require.NoError(b, err)
	adapter.Stop()
	env.CheckLedger()
	log := env.FSCD.ItemLog()
	return events / log[len(log)-1].At.Sub(log[0].At).Seconds()
}
