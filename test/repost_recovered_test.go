package test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/test/harness"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

func TestARepostSendsAPostedEventWhoseSecondReadingWasDiscarded(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Embedded(t))
	adapter := env.Run()
	env.PublishLines(editing("P1"))
	env.AwaitIdle()
	adapter.Stop()
	env.Broker.DeleteTopic(env.Consumer.RetryTopic(env.Topic(harness.IPM)))
	env.MustCall("recover", "--reason", "lost", "--yes")
	lift := env.FSCD.Reject(fscdtest.Rejection{Objects: true, Match: fscdtest.Where("INSOBJECT", "P1")})
	env.Run()
	env.AwaitIdle()
	env.MustCall("dlq", "discard", onlyDeadLetter(t, env), "--reason", "SAP has it already")
	lift()
	env.FSCD.Restore(fscdtest.Mark{})

	require.Zero(t, repost(env, "1h").Code)

	require.Equal(t, 2, env.FSCD.ItemCount())
}

func TestARepostGoesBeforeADeadLetterFromALogWithMorePartitions(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Embedded(t))
	adapter := env.Run()
	env.Publish(sourcetest.BillingRun(1, 30)...)
	env.PublishLines(editing("P1"))
	env.AwaitIdle()
	posted := env.FSCD.ItemCount()
	lift := env.FSCD.Reject(fscdtest.Rejection{Match: fscdtest.Where("VTREF", "P1")})
	env.PublishLines(editing("P1", "e-P1", "second", `"editingNumber":1`, `"editingNumber":2`, `"id":1`, `"id":3`, `"id":2`, `"id":4`))
	env.AwaitIdle()
	lift()
	adapter.Stop()
	env.Broker.DeleteTopic(env.Topic(harness.IPM))
	env.Broker.CreateTopic(env.Topic(harness.IPM), 1, nil)
	env.MustCall("recover", "--reason", "made anew", "--yes")
	env.Run()
	env.FSCD.Restore(fscdtest.Mark{})

	require.Zero(t, repost(env, "1h").Code)
	require.Equal(t, posted, env.FSCD.ItemCount(), "nothing waits behind the dead letter")
	env.MustCall("dlq", "replay", onlyDeadLetter(t, env))

	require.Equal(t, posted+2, env.FSCD.ItemCount())
}
