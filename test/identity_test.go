package test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/test/harness"
)

func TestAMergedPolicyholderIsPostedOnlyOnceAnOperatorAcceptsTheNewIdentities(t *testing.T) {
	t.Parallel()
	harness.Both(t, func(t *testing.T, env *harness.Env) {
		var mended atomic.Bool
		env.FSCD.OnCall(func(call fscdtest.Call) fscdtest.Fault {
			if mended.Load() || call.Operation != fscdtest.CreateItems || len(call.Rows) == 0 {
				return fscdtest.Fault{}
			}
			return fscdtest.CommitThenDropReply()
		})
		env.Set("fscd.skip_lookup", "true")
		unposted := env.FSCD.Mark()
		adapter := env.Run()
		env.PublishLines(editing("P1"))
		env.AwaitIdle()
		id := onlyDeadLetter(t, env)
		require.Equal(t, []string{"0000004711", "0000004711"}, postedPartners(env))

		adapter.Stop()
		mended.Store(true)
		env.IPM.Add("/policies/P1/editings/1", editing("P1", "4711", "4712").Details)
		env.Run()

		refused := env.Call("dlq", "replay", id)
		assert.Equal(t, 1, refused.Code)
		assert.Contains(t, refused.Stdout, "0 posted, 1 failed again")
		assert.Equal(t, id, onlyDeadLetter(t, env, "--failure", "identity-changed"))
		unconfirmed := env.Call("dlq", "replay", id, "--accept-new-identities")
		assert.Equal(t, 2, unconfirmed.Code)
		assert.Contains(t, unconfirmed.Stderr, "booked a second time")
		assert.Equal(t, []string{"0000004711", "0000004711"}, postedPartners(env))

		backup, from := backUp(env)
		env.FSCD.Restore(unposted) // accounting reverses the earlier items
		assert.Equal(t, "1 posted, 0 failed again\n", env.MustCall("dlq", "replay", id, "--accept-new-identities", "--yes", "--reason", "reversed"))

		assert.Equal(t, []string{"0000004712", "0000004712"}, postedPartners(env))
		assert.Equal(t, "[]\n", env.MustCall("dlq", "list", "--output", "json"))

		env.FSCD.Restore(backup)
		plan := repost(env, from, "--dry-run")
		assert.Equal(t, 1, plan.Code)
		assert.Contains(t, plan.Stdout+plan.Stderr, `e-P1 of "P1" was replayed with new identities`)
	})
}

func postedPartners(env *harness.Env) (partners []string) {
	for _, item := range env.FSCD.Items() {
		partners = append(partners, item.Get("GPART"))
	}
	return partners
}
