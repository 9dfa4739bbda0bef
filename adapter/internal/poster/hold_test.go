package poster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

func unanswered(objects ...fscd.Row) *ledger.Entry {
	return &ledger.Entry{Outcome: ledger.Sending, Objects: objects}
}

func TestARepeatWaitsIfAnotherUnansweredWriteMayUndoIt(t *testing.T) {
	t.Parallel()
	older, newer, until := row("INSOBJECT", "P1", "PARTNER", "1"), row("INSOBJECT", "P1", "PARTNER", "2"), time.Now().Add(time.Hour)
	for name, attempts := range map[string][]*ledger.Entry{
		"of two events": {unanswered(older), unanswered(newer)},
		"of one event":  {unanswered(older, newer)},
	} {
		var h holds
		for _, attempt := range attempts {
			h.add(HoldsAfter(attempt, until))
		}
		require.Positive(t, h.wait([]fscd.Row{newer}), name)
	}
}

func TestAnotherCrashDoesNotProlongTheWaitOfAWriteThatIsHeld(t *testing.T) {
	t.Parallel()
	waiting := unanswered(row("INSOBJECT", "P1", "PARTNER", "2"))
	waiting.Holds = HoldsAfter(unanswered(row("INSOBJECT", "P1", "PARTNER", "1")), time.Now().Add(time.Hour))

	require.Equal(t, waiting.Holds, HoldsAfter(waiting, time.Now().Add(2*time.Hour)))
}
