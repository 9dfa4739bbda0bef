package config

import "time"

// Kafka says how to reach the brokers and how the group consumes.
type Kafka struct {
	Brokers        []string      `mapstructure:"brokers"`
	Group          string        `mapstructure:"group"`
	SessionTimeout time.Duration `mapstructure:"session_timeout"`
	// Start is where a group with no committed offset begins: empty, "earliest",
	// "latest" or an RFC 3339 time.
	Start string `mapstructure:"start"`
	// Window is how many events of one topic an instance holds in memory.
	Window int `mapstructure:"window"`
	// ReplicationFactor is that of the adapter's own topics. Zero means three,
	// or as many brokers as there are.
	ReplicationFactor int `mapstructure:"replication_factor"`
	// DeadLetterRetention is how long the copies on a new dead-letter topic last.
	DeadLetterRetention time.Duration `mapstructure:"dead_letter_retention"`
}

// Retry is the backoff of a failing event. Max also caps the wait between probes in an outage.
type Retry struct {
	Attempts int           `mapstructure:"attempts"`
	Initial  time.Duration `mapstructure:"initial"`
	Max      time.Duration `mapstructure:"max"`
}
