package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseDuration(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]time.Duration{"0": 0, "1.5s": 1500 * time.Millisecond, "7d": 168 * time.Hour, "1d30m": 1470 * time.Minute} {
		got, err := ParseDuration(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "30", "1.5", "-1s", "1d-1h", "1d5", "999999d", "99999d2000000h", "5 minutes"} {
		_, err := ParseDuration(text)
		assert.Error(t, err, text)
	}
}

func TestParseTime(t *testing.T) {
	t.Parallel()
	midnight := time.Date(2027, 1, 31, 0, 0, 0, 0, time.UTC)
	for _, text := range []string{"2027-01-31", "2027-01-31T01:00:00+01:00", "2h"} {
		got, err := ParseTime(text, midnight.Add(2*time.Hour))
		require.NoError(t, err, text)
		assert.True(t, midnight.Equal(got), text)
	}
	for _, text := range []string{"31.01.2027", "2027-01-31 08:00", "2"} {
		_, err := ParseTime(text, midnight)
		assert.ErrorContains(t, err, "is not a time", text)
	}
}

func TestBytes(t *testing.T) {
	t.Parallel()
	var size Bytes
	require.NoError(t, size.UnmarshalText([]byte("16MiB")))
	assert.EqualValues(t, 16<<20, size)
	assert.Error(t, size.UnmarshalText([]byte("1,5MiB")))
}
