package outbox

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	published                   prometheus.Counter
	active, heldKeys, oldestAge prometheus.Gauge
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	gauge := func(name, help string) prometheus.Gauge {
		return factory.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	return &metrics{
		published: factory.NewCounter(prometheus.CounterOpts{
			Name: "fscd_adapter_outbox_published_total", Help: "Outbox rows that Kafka has acknowledged.",
		}),
		active:    gauge("fscd_adapter_outbox_active", "1 on the relay that publishes, 0 on one that stands by."),
		heldKeys:  gauge("fscd_adapter_outbox_held_keys", "Keys that wait behind a row that cannot be published."),
		oldestAge: gauge("fscd_adapter_outbox_oldest_unpublished_age_seconds", "Age of the first unpublished row."),
	}
}

// standBy clears what only the publishing relay knows.
func (m *metrics) standBy() {
	m.active.Set(0)
	m.heldKeys.Set(0)
	m.oldestAge.Set(0)
}
