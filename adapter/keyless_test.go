package adapter_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
)

// secondInstance returns a rig with another adapter on the same systems and ledger.
func (l *rig) secondInstance() *rig {
	other := *l
	other.Adapter = nil
	other.restart()
	l.t.Cleanup(other.Close)
	return &other
}

// mustPostAsOwner posts with the same context each time, so that only the first is a takeover.
func (l *rig) mustPostAsOwner(e *stream.Event) {
	l.t.Helper()
	_, err := stream.Deliver(l.t.Context(), l, []*stream.Event{e})
	require.NoError(l.t, err)
}

func TestCopiesWithNoKeyThatComeAtOnceAreMappedOnce(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	original := l.editing("1", premium("1", "1", "200"))
	original.Key = nil

	var copies errgroup.Group
	for range 10 {
		copies.Go(func() error {
			_, err := l.handle(copyOf(original))
			return err
		})
	}

	require.NoError(t, copies.Wait())
	require.Equal(t, 1, l.ipm.Reads("/editings/1"), "another read could give another identity")
	require.Equal(t, []string{"200.00"}, l.held("AMOUNT_TOTAL"))
}

func TestCopyWithNoKeyIsKnownToAnotherInstanceAtOnce(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	other := l.secondInstance()
	other.mustPostAsOwner(l.bill("OTHER", "1"))
	original := l.editing("1", premium("1", "1", "200"))
	original.Key = nil
	l.mustPost(original)
	l.describe("1", premium("2", "1", "200"))

	other.mustPostAsOwner(copyOf(original))

	require.Equal(t, []string{"10.00", "200.00"}, l.held("AMOUNT_TOTAL"))
}
