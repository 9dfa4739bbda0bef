package adapter_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
)

// postedByTwoKeys has the first event set payer 7 on an object, and the second payer 8.
func postedByTwoKeys(l *rig) (first, second *stream.Event) {
	first, second = ofKey("K1", l.editing("1", paidBy("7"))), ofKey("K2", l.editing("2", paidBy("8")))
	l.mustPost(first)
	l.mustPost(second)
	return first, second
}

func TestAnOlderKeysErasedRepeatTakesNothingFromANewerEvent(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	first, second := postedByTwoKeys(l)
	l.mustPost(copyOf(first))
	l.erase("K1")
	l.sap.Restore(fscdtest.Mark{})

	l.mustPost(copyOf(second))

	require.Equal(t, "0000000008", l.payerOf("P1"))
}

func TestAnInterruptedRepeatIsNoNewerState(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	oldest := ofKey("K0", l.editing("0", paidBy("6")))
	l.mustPost(oldest)
	first, _ := postedByTwoKeys(l)
	l.crash(1, false, ofKey("K3", l.editing("3", paidBy("8"))))
	// It takes the unanswered event's fields, and so is recorded with its own again.
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	l.sap.OnCall(func(fscdtest.Call) fscdtest.Fault {
		stop()
		return fscdtest.Fault{Drop: true}
	})
	done, _ := stream.Deliver(ctx, l, []*stream.Event{copyOf(first)})
	require.Zero(t, done)
	l.sap.OnCall(nil)

	l.mustPost(copyOf(oldest))

	require.Equal(t, "0000000008", l.payerOf("P1"))
}
