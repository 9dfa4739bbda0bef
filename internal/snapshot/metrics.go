package snapshot

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	sizes            prometheus.Histogram
	dropped, expired prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	return &metrics{
		sizes: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "fscd_adapter_snapshot_bytes", Help: "Size of each stored snapshot, as JSON.", Buckets: prometheus.ExponentialBuckets(1024, 4, 9),
		}),
		dropped: factory.NewCounter(prometheus.CounterOpts{
			Name: "fscd_adapter_snapshot_dropped_changes_total", Help: "Changes dropped because their transaction was discarded.",
		}),
		expired: factory.NewCounter(prometheus.CounterOpts{
			Name: "fscd_adapter_snapshot_expired_total", Help: "Versions that retention removed.",
		}),
	}
}

func (m *metrics) stored(sizes []int) {
	for _, size := range sizes {
		m.sizes.Observe(float64(size))
	}
}

func (m *metrics) removed(versions int) { m.expired.Add(float64(versions)) }
