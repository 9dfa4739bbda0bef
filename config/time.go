package config

import (
	"fmt"
	"time"
)

// ParseTime reads a point in time as users give it: RFC 3339, a date (its
// start, in UTC), or an age such as 2h or 7d, which counts back from now.
func ParseTime(text string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	if age, err := ParseDuration(text); err == nil {
		return now.Add(-age), nil
	}
	return time.Time{}, fmt.Errorf("%q is not a time such as 2027-01-31T08:00:00+01:00, a date such as 2027-01-31, or an age such as 2h", text)
}
