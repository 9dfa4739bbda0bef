package config

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

var leadingDays = regexp.MustCompile(`^(\d{1,5})d(.*)$`)

// ParseDuration reads Go's durations and also days, as in "90d" or "1d12h".
// It refuses a negative one, and a number without a unit.
func ParseDuration(text string) (time.Duration, error) {
	var days time.Duration
	rest := text
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		count, _ := strconv.Atoi(match[1])
		days, rest = time.Duration(count)*24*time.Hour, match[2]
		if rest == "" {
			return days, nil
		}
	}
	duration, err := time.ParseDuration(rest)
	if err != nil || duration < 0 || days+duration < 0 {
		if _, err := strconv.ParseUint(text, 10, 64); err == nil {
			return 0, fmt.Errorf("%q needs a unit, as in %ss, %[2]sm or %[2]sms", text, text)
		}
		return 0, fmt.Errorf("%q is not a duration such as 500ms, 30s, 5m, 2h or 90d", text)
	}
	return days + duration, nil
}

// Bytes is a size, written as 512KiB, 16MiB or a plain number of bytes.
type Bytes int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *Bytes) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	// The library drops commas, which would read a German 1,5MiB as 15 MiB.
	if err != nil || size > math.MaxInt64 || strings.Contains(string(text), ",") {
		return fmt.Errorf("%q is not a size such as 512KiB or 16MiB", text)
	}
	*b = Bytes(size)
	return nil
}

func (b Bytes) String() string { return humanize.IBytes(uint64(b)) }

// setValue parses text by the type of its target, never by its looks, so that 042 stays 042.
func setValue(target reflect.Value, text string) error {
	switch pointer := target.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return pointer.UnmarshalText([]byte(text))
	case *time.Duration:
		duration, err := ParseDuration(text)
		*pointer = duration
		return err
	}
	switch {
	case target.Kind() == reflect.String:
		target.SetString(text)
	case target.Kind() == reflect.Bool:
		switch strings.ToLower(text) {
		case "true", "yes", "on", "1":
			target.SetBool(true)
		case "false", "no", "off", "0":
			target.SetBool(false)
		default:
			return fmt.Errorf("%q is neither true nor false", text)
		}
	case target.CanInt():
		number, err := strconv.ParseInt(text, 10, target.Type().Bits())
		if err != nil {
			return fmt.Errorf("%q is not a whole number", text)
		}
		target.SetInt(number)
	case target.CanFloat():
		number, err := strconv.ParseFloat(text, target.Type().Bits())
		if err != nil || math.IsNaN(number) {
			return fmt.Errorf("%q is not a number such as 0.25", text)
		}
		target.SetFloat(number)
	default:
		return errors.New("cannot be set")
	}
	return nil
}
