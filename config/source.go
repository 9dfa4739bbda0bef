package config

import "strings"

// Source is an IPM or ICS instance.
type Source struct {
	Endpoint `mapstructure:",squash"`

	// MaxCalls is how many calls one instance makes to the source at once.
	MaxCalls int `mapstructure:"max_calls" default:"64"`
	// HealthPath is empty for a source that has none.
	HealthPath string `mapstructure:"health_path" default:"/health"`
}

func (s *Source) check(r report) {
	r.between("max_calls", s.MaxCalls, 1, 1024)
	if s.HealthPath != "" && !strings.HasPrefix(s.HealthPath, "/") {
		r.add("health_path", `is %q, and must start with / or be "" for a source that has none`, s.HealthPath)
	}
}
