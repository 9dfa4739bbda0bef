package adapter_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
)

// amountsSince returns what FS-CD has written to items after its first writes.
func (l *rig) amountsSince(written int) (amounts []string) {
	for _, write := range l.sap.ItemLog()[written:] {
		amounts = append(amounts, write.Row.Get("AMOUNT_TOTAL"))
	}
	return amounts
}

// readAgain returns the same records, in a group that was last rewound at the given time.
func readAgain(rewound time.Time, events ...*stream.Event) []*stream.Event {
	fresh := make([]*stream.Event, len(events))
	for i, e := range events {
		fresh[i] = again(e)
		fresh[i].Rewound = rewound
	}
	return fresh
}

func TestAChangeThatLacksOnlyItsCommitDoesNotUndoAnUnansweredOne(t *testing.T) {
	t.Parallel()
	for _, takesEffect := range []bool{true, false} {
		t.Run(fmt.Sprint("stored ", takesEffect), func(t *testing.T) {
			t.Parallel()
			l, started := start(t, fscdtest.Options{}, withCompany(t, "0100")), time.Now()
			earlier := l.editing("2", changeTo("150"))
			copied, later := copyOf(earlier), l.editing("3", changeTo("120"))
			l.mustPost(readAgain(started, l.editing("1", paidBy("6")), earlier, copied)...)
			l.crash(2, takesEffect, later)
			written := len(l.sap.ItemLog())

			l.mustPost(readAgain(started, earlier, copied, later)...)

			require.Equal(t, []string{"120.00"}, l.amountsSince(written))
		})
	}
}

func TestAChangeThatIsAskedForAgainReachesARestoredSAP(t *testing.T) {
	t.Parallel()
	for name, ask := range map[string]func(started time.Time, e *stream.Event) []*stream.Event{
		"by a repost or a reset of offsets": func(_ time.Time, e *stream.Event) []*stream.Event { return readAgain(time.Now(), e) },
		"by a repost whose clock is behind": func(started time.Time, e *stream.Event) []*stream.Event {
			return readAgain(started.Add(-time.Hour), e)
		},
		"by a copy":           func(started time.Time, e *stream.Event) []*stream.Event { return readAgain(started, copyOf(e)) },
		"for no known reason": func(_ time.Time, e *stream.Event) []*stream.Event { return readAgain(time.Time{}, e) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l, started := start(t, fscdtest.Options{}, withCompany(t, "0100")), time.Now()
			l.mustPost(l.editing("1", paidBy("6")))
			backup, change := l.sap.Mark(), l.editing("2", changeTo("150"))
			l.mustPost(readAgain(started, change)...)
			l.sap.Restore(backup)

			asked := ask(started, change)
			l.crash(1, false, readAgain(asked[0].Rewound, asked...)...)
			l.mustPost(asked...)

			require.Equal(t, []string{"150.00"}, l.held("AMOUNT_TOTAL"))
		})
	}
}

func TestACopyThatIsReadRightAfterADiscardStaysOut(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	e := l.editing("1", premium("1", "1", "no amount"))
	copied := copyOf(e)
	_, err := stream.Deliver(t.Context(), l, []*stream.Event{e})
	require.Error(t, err)
	l.describe("1", premium("1", "1", "200"))

	l.discard(e)
	l.mustPostAsOwner(copied)

	require.True(t, copied.Report.Ignored)
	require.Zero(t, l.sap.ItemCount())
}
