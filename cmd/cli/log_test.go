package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap/zapcore"
)

func TestEveryLineHasItsOwnTime(t *testing.T) {
	t.Parallel()
	encoder := zapcore.NewJSONEncoder(zapcore.EncoderConfig{TimeKey: "time", EncodeTime: newTimeEncoder()})
	at := time.Date(2027, 1, 31, 23, 59, 59, 998_100_000, time.UTC)
	for _, c := range []struct {
		at   time.Time
		want string
	}{
		{at, "2027-01-31T23:59:59.998Z"},
		{at.Add(800 * time.Microsecond), "2027-01-31T23:59:59.998Z"},
		{at.Add(900 * time.Microsecond), "2027-01-31T23:59:59.999Z"},
		{at, "2027-01-31T23:59:59.998Z"},
		{at.In(time.FixedZone("", 3600)), "2027-02-01T00:59:59.998+01:00"},
	} {
		line, err := encoder.EncodeEntry(zapcore.Entry{Time: c.at}, nil)
		require.NoError(t, err)
		require.JSONEq(t, `{"time": "`+c.want+`"}`, line.String())
	}
}
