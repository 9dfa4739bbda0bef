package integrity

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/summary"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

func TestNotYetKnownBecomesAFailureWhenItLasts(t *testing.T) {
	t.Parallel()
	now := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	behind := func(age time.Duration) summary.Summary {
		return summary.Summary{
			CheckedAt: now, Verdict: summary.NotYetKnown, VerifiedThrough: now.Add(-age - 5*time.Minute),
			Witnesses: []summary.Witness{{Name: "kafka", Through: now.Add(-age), Behind: true}},
		}
	}
	var text strings.Builder
	require.NoError(t, WriteCheck(&text, output.AsTable, behind(10*time.Minute)))

	assert.Equal(t, "Result: not yet known for events after 2027-01-01T11:45:00Z.\nThe kafka witness is behind, at 2027-01-01T11:50:00Z.\n", text.String())
	assert.NoError(t, Stale(behind(19*time.Minute), 5*time.Minute))
	assert.ErrorContains(t, Stale(behind(21*time.Minute), 5*time.Minute), "the kafka witness is 21m0s behind")
}
