package erasure

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

func TestErasureReachesRequestsForApproval(t *testing.T) {
	s := newSite(t, kafkatest.Embedded(t))
	clerk, controller := s.RequireApprovals()
	s.Run()
	s.reject(erika)
	s.reject(other)
	s.PublishLines(erika.editing(1), other.editing(1))
	s.AwaitIdle()
	discard := clerk.Ask("dlq", "discard", "--key", erika.policy, "--reason", "paid by hand to "+erika.iban, "--yes")
	controller.Approve(discard)
	waiting := clerk.Ask("dlq", "discard", "--key", other.policy, "--reason", "paid by hand to "+other.iban, "--yes")
	repost := clerk.Ask("repost", "--from", "1h", "--yes")
	assert.Contains(t, s.erase(erika).Stderr, "a repost is queued or waits for approval")
	assert.Zero(t, controller.Call("approvals", "refuse", repost, "--reason", "not needed").Code)

	controller.Approve(clerk.Ask(erika.erasure()...))
	assert.Contains(t, s.mustErase(erika), "Erased 1 request for approval.")

	assert.False(t, s.readable(erika, s.Consumer.HistoryTopic()))
	assert.Contains(t, s.Call("approvals", "show", discard).Stderr, "there is no such request")
	assert.Contains(t, controller.Approve(waiting), "1 discarded")
}

func TestOnePersonCannotKeepAKeyOutOfARepost(t *testing.T) {
	s := newSite(t, kafkatest.Embedded(t))
	clerk, controller := s.RequireApprovals()
	s.Run()
	s.PublishLines(erika.editing(1), erika.editing(2), other.editing(4))
	s.AwaitIdle()
	listed := func() string { return s.MustCall("postings", "list", "--key", erika.policy, "--output", "json") }

	assert.Contains(t, s.erase(erika).Stderr, "this needs a second person's approval")
	request := clerk.Ask(erika.erasure()...)
	assert.Contains(t, clerk.Call("approvals", "approve", request, "--yes").Stderr, "someone else must approve it")
	assert.Equal(t, request, clerk.Ask(erika.erasure()...))
	require.Contains(t, listed(), erika.iban)

	assert.Regexp(t, "(?s)3.00 EUR debit.*Run the same `erase` again", controller.Approve(request))
	clerk.Ask(other.erasure()...)
	s.mustErase(erika)
	assert.NotContains(t, listed(), erika.iban)
	assert.Regexp(t, `"approvedBy": "controller"`, s.MustCall("dlq", "history", "--verb", "erase", "--output", "json"))

	s.mustErase(erika) // The second run gives nothing more up.
	s.PublishLines(erika.editing(3))
	s.AwaitIdle()
	assert.Contains(t, controller.Approve(clerk.Ask(erika.erasure()...)), "6.00 EUR debit")
}
