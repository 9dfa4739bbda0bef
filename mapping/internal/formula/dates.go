package formula

import (
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // A container image or Windows may have no zone files.

	"github.com/fscd-adapter/fscd-adapter/mapping/internal/value"
)

func asDate(v value.Value) (time.Time, error) {
	date, err := time.Parse(time.DateOnly, v.Text)
	if err != nil {
		return date, fmt.Errorf("is %s, not a date in the calendar, written as 2027-01-31", v)
	}
	return date, nil
}

func ofDate(date time.Time) value.Value { return value.OfText(date.Format(time.DateOnly)) }

var zones sync.Map

func loadZone(name string) (*time.Location, error) {
	cached, _ := zones.Load(name)
	if zone, ok := cached.(*time.Location); ok {
		return zone, nil
	}
	zone, err := time.LoadLocation(name)
	// "Local" would give each instance its own dates.
	if err != nil || name == "" || name == "Local" {
		return time.UTC, fmt.Errorf(`%s is not a time zone such as "Europe/Berlin" or "UTC"`, value.Quote(name))
	}
	zones.Store(name, zone)
	return zone, nil
}

func (a *arguments) zone(i int) *time.Location {
	zone, err := loadZone(a.text(i))
	a.fail(err)
	return zone
}

func dateIn(a *arguments) value.Value {
	if len(a.text(0)) == len(time.DateOnly) {
		return ofDate(a.date(0))
	}
	instant, err := time.Parse(time.RFC3339, a.text(0))
	if err != nil {
		a.reject(0, "a date or a timestamp with its offset, such as 2027-01-31T23:30:00Z")
	}
	return ofDate(instant.In(a.zone(1)))
}

func today(a *arguments) value.Value { return ofDate(time.Now().In(a.zone(0))) }

func now(*arguments) value.Value { return value.OfText(time.Now().UTC().Format(time.RFC3339)) }

func addDays(a *arguments) value.Value {
	const century = 36525
	return ofDate(a.date(0).AddDate(0, 0, a.integer(1, -century, century)))
}

func endOfMonth(a *arguments) value.Value {
	year, month, _ := a.date(0).Date()
	return ofDate(time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC))
}

func formatDate(a *arguments) value.Value {
	date := ofDate(a.date(0)).Text
	return value.OfText(strings.NewReplacer("YYYY", date[:4], "YY", date[2:4], "MM", date[5:7], "DD", date[8:]).Replace(a.text(1)))
}
