package config

import "time"

// MappingReload says whether a running adapter follows its mapping's files.
type MappingReload struct {
	// Enabled is false at sites where a change must come with an approved restart.
	Enabled bool `mapstructure:"enabled" default:"true"`
	// Interval is the time between two looks. A change counts when two in a row agree.
	Interval time.Duration `mapstructure:"interval" default:"1s"`
}

func (m *MappingReload) check(r report) { r.atLeast("interval", m.Interval, 10*time.Millisecond) }
