package limits

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/limits"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

func TestAnErasedSetAsideLosesItsKeyAndStaysInForce(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Embedded(t))
	s.Run()
	s.PublishLines(payment("WRONG", 1, 50_000))
	s.awaitStop(1)
	s.MustCall("limits", "set-aside", "--key", "WRONG", "--reason", "Erika is no claimant", "--yes")
	s.AwaitIdle()
	s.MustCall("dlq", "discard", "--key", "WRONG", "--reason", "test data", "--yes")
	s.AwaitIdle()

	s.MustCall("erase", "--key", "WRONG", "--reason", "request 14", "--yes")

	client, err := kafka.ConnectUntil(t.Context(), s.Config().Kafka, nil)
	require.NoError(t, err)
	defer client.Close()
	state := groupstate.New(client, s.Consumer.Base)
	require.NoError(t, state.Refresh(t.Context()))
	decisions, err := limits.ReadSetAsides(state)
	require.NoError(t, err)
	require.Len(t, decisions, 1)
	assert.Empty(t, decisions[0].Choice.Key)
	assert.NotContains(t, decisions[0].Why, "Erika")
	var id journal.ID
	for partition, end := range decisions[0].Ends {
		if end > 0 {
			id = journal.ID{Topic: s.claims, Partition: int32(partition)}
		}
	}
	assert.NotNil(t, decisions.Of(&limits.Event{ID: id, Key: "WRONG"}))
	assert.Nil(t, decisions.Of(&limits.Event{ID: id, Key: "RIGHT"}))
}

func TestAnErasureReachesTheReasonOfARequestForSeveralKeys(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Embedded(t))
	clerk, controller := s.RequireApprovals()
	s.FSCD.Reject(fscdtest.Rejection{Match: fscdtest.Where("BLART", "CL")})
	s.Run()
	s.PublishLines(payments("A", 2, 100)...)
	s.AwaitIdle()
	controller.Approve(clerk.Ask("dlq", "discard", "--all", "--reason", "Erika is paid by hand", "--yes"))
	s.AwaitIdle()

	for _, key := range []string{"A0", "A1"} {
		erase := []string{"erase", "--key", key, "--reason", "request 14", "--yes"}
		controller.Approve(clerk.Ask(erase...))
		assert.Contains(t, clerk.Call(erase...).Stderr, "1 request for approval with other keys too")
	}

	assert.NotContains(t, s.MustCall("dlq", "history", "--output", "json"), "Erika")
}
