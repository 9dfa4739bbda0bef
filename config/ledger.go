package config

import (
	"time"
	_ "time/tzdata" // A container image or Windows may have no zone files.
)

// Ledger is the record of what was sent to FS-CD.
type Ledger struct {
	// Retention is how long the entries on a new ledger topic last.
	Retention time.Duration `mapstructure:"retention" default:"120d"`
	// IndexMiB bounds the part in memory of the index by which an instance recognises what was sent before.
	IndexMiB int `mapstructure:"index_mib" default:"96"`
	// TimeZone says where the days of totals begin.
	TimeZone string `mapstructure:"time_zone" default:"UTC"`
}

// Zone returns the TimeZone of a configuration that has been checked.
func (l *Ledger) Zone() *time.Location {
	zone, err := time.LoadLocation(l.TimeZone)
	if err != nil {
		return time.UTC
	}
	return zone
}

func (l *Ledger) check(r report) {
	r.atLeast("retention", l.Retention, 24*time.Hour)
	r.between("index_mib", l.IndexMiB, 1, 65_536)
	// "Local" would give other totals on each host.
	if _, err := time.LoadLocation(l.TimeZone); err != nil || l.TimeZone == "Local" {
		r.add("time_zone", "%q is not a time zone such as Europe/Berlin", l.TimeZone)
	}
}
