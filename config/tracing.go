package config

// Tracing sends OpenTelemetry spans to a collector, as OTLP over HTTP.
type Tracing struct {
	// Endpoint's URL is the collector's, with or without /v1/traces.
	Endpoint    `mapstructure:",squash"`
	ServiceName string `mapstructure:"service_name" default:"fscd-adapter"`
	// SampleRatio is the share of events without a traceparent that are traced.
	// An event that has one follows its sampled flag.
	SampleRatio float64 `mapstructure:"sample_ratio" default:"1"`
}

func (t *Tracing) check(r report) {
	if t.SampleRatio < 0 || t.SampleRatio > 1 {
		r.add("sample_ratio", "is %v, and must be between 0 and 1", t.SampleRatio)
	}
}
