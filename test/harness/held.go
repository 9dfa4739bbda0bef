package harness

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/app"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
)

func (e *Env) openGroup() *ops.Group {
	e.t.Helper()
	group, err := ops.Open(e.Config().Kafka)
	require.NoError(e.t, err)
	e.t.Cleanup(func() { _ = group.Close() })
	return group
}

// AwaitStatus waits until the group's status meets a condition, and returns it.
func (e *Env) AwaitStatus(what string, condition func(*ops.Status) bool) (status ops.Status) {
	e.t.Helper()
	group, met := e.openGroup(), false
	defer func() {
		assert.True(e.t, met, "the last status has %+v, and holds %s", status.Health, status.Backlog.Held.Sides())
	}()
	e.Eventually(what, func() bool {
		var err error
		status, err = group.Status(e.t.Context())
		met = err == nil && condition(&status)
		return met
	})
	return status
}

// AwaitHeld waits until the group's held money is as wanted, which takes the followers' estimates.
func (e *Env) AwaitHeld(want fscd.Totals) ops.Status {
	e.t.Helper()
	return e.AwaitStatus("held money of "+want.Sides(), func(status *ops.Status) bool { return status.Backlog.Held.Sides() == want.Sides() })
}

// HeldRows sums the rows that `postings totals --held` gets.
func (e *Env) HeldRows() (held fscd.Totals) {
	e.t.Helper()
	cfg, err := config.Load(e.ConfigFile(), app.Sections()...)
	require.NoError(e.t, err)
	require.NoError(e.t, app.HeldRows(e.t.Context(), app.Options{Config: cfg}, e.openGroup(), func(event app.HeldEvent) error {
		if held.Merge(event.Posting.Held()); event.Err != nil {
			held.AddUnknown(1)
		}
		return nil
	}))
	return held
}

// GivenUp sums the money of the history's discards.
func (e *Env) GivenUp() (money fscd.Totals) {
	e.t.Helper()
	for _, action := range CallJSON[[]ops.Action](e, "dlq", "history", "--verb", "discard") {
		money.Merge(action.Held)
	}
	return money
}
