package config

import "time"

// Endpoint is an HTTP system that the adapter calls.
type Endpoint struct {
	URL     string        `mapstructure:"url"`
	Timeout time.Duration `mapstructure:"timeout"`
}
