package ledger

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAKeysLastFinishedEventIsNotAnEarlierOneThatWasRecordedLate(t *testing.T) {
	r := newReposting(t)
	r.write(1, "a2", 11, Posted)
	r.write(1, "a1", 10, Ignored) // recorded when its batch has ended
	r.write(1, "b1", 20, Posted)
	r.write(1, "b2", 21, Posted)
	r.write(2, "b1", 20, Posted, func(e *Entry) { e.Repeat = true }) // a repost, of the same millisecond
	r.write(1, "c1", 30, Posted)
	r.write(3, "c2", 0, Posted, func(e *Entry) { e.Event.Time = r.at(3) }) // in a mirror with other offsets

	events, err := r.LastFinished(t.Context(), "t")

	require.NoError(t, err)
	var ids []string
	for _, event := range events {
		ids = append(ids, event.ID)
	}
	assert.ElementsMatch(t, []string{"a2", "b2", "c2"}, ids)
}
