package disaster

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/summary"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/test/harness"
)

func TestASourceTopicThatIsMadeAnewSkipsNothing(t *testing.T) {
	both(t, func(t *testing.T, s *site) {
		adapter := s.Run()
		s.publish(policies(200)...)
		s.stick()
		adapter.Stop()

		s.recreate(s.source, 2)
		s.publish(policies(500)...)

		s.requireRefusal(s.source + " was deleted and made anew.*fscd-adapter recover")
		assert.Contains(t, s.MustCall("status"), "BROKEN: topic "+s.source)
		assert.Equal(t, 1, s.Call("recover", "--dry-run").Code)
		assert.Equal(t, 2, s.Call("recover", "--reason", "nobody confirms").Code)
		assert.Regexp(t, `(?s)up to 500 events.*keep 1 dead letter and 2 other.*CANNOT BE RECOVERED.*only the former topic`, s.recoverGroup())
		s.Run()
		s.unstick()
		assert.Regexp(t, `recover .*an exercise`, s.MustCall("dlq", "history", "--verb", "recover"))
	})
}

func TestARunningAdapterStopsWhenItsSourceIsMadeAnewWithOtherPartitions(t *testing.T) {
	both(t, func(t *testing.T, s *site) {
		adapter := s.Run()
		s.publish(policies(20)...)
		s.stick()

		s.recreate(s.source, 7)

		stopped := adapter.Wait()
		assert.Equal(t, 1, stopped.Code)
		assert.Contains(t, stopped.Stderr, "fscd-adapter recover")
		s.publish(policies(100)...)
		s.recoverGroup()
		s.Run()
		s.unstick()
	})
}

func TestDeadLettersKeepTheirOrderThroughTwoNewTopicsAndALostRetryTopic(t *testing.T) {
	s := embedded(t)
	adapter := s.Run()
	s.publish(policies(40)...)
	lift := s.FSCD.Reject(fscdtest.Rejection{Match: fscdtest.Where("VTREF", "STUCK")})
	s.publish("STUCK", "STUCK")
	for range 2 {
		s.AwaitIdle()
		adapter.Stop()
		s.recreate(s.source, 2)
		s.recoverGroup()
		adapter = s.Run()
		s.publish("STUCK")
	}
	s.AwaitIdle()
	lift()
	s.MustCall("dlq", "replay", "--all", "--yes")
	s.requirePosted()
	adapter.Stop()

	// The history knows the dead letter by its last id, and it must not come back under an earlier one.
	s.Broker.DeleteTopic(s.retry)
	s.recoverGroup()
	s.Run()
	s.requirePosted()
}

func TestALostRetryTopicBringsDeadLettersAndFollowersBack(t *testing.T) {
	both(t, func(t *testing.T, s *site) {
		adapter := s.Run()
		s.publish(policies(40)...)
		s.stick()
		adapter.Stop()
		// An event that was still retrying has no copy among the dead letters.
		s.Set("retry", "{attempts: 3, initial: 1h, max: 1h}")
		s.FSCD.Reject(fscdtest.Rejection{Match: fscdtest.Where("VTREF", "RETRYING"), Times: 1})
		s.publish("RETRYING", "RETRYING")
		adapter = s.Run()
		s.Broker.AwaitCommitted(s.Consumer.Group(), s.source)
		adapter.Stop()
		require.Empty(t, s.amounts()["RETRYING"])

		s.Broker.DeleteTopic(s.retry)

		s.requireRefusal(s.retry + " is gone, and with it the dead letters")
		assert.Contains(t, s.Call("erase", "--key", "RETRYING", "--reason", "request 14", "--yes").Stderr, "nothing was erased. Run `recover` first")
		assert.Regexp(t, `(?s)keep 1 dead letter.*keep 1 discarded event out`, s.recoverGroup())
		s.Run()
		s.unstick()
	})
}

func TestALostStateTopicKeepsThePause(t *testing.T) {
	both(t, func(t *testing.T, s *site) {
		adapter := s.Run()
		s.publish(policies(20)...)
		s.stick()
		s.MustCall("pause", "--topic", s.Topic(harness.ICS))
		s.MustCall("resume")
		s.MustCall("pause", "--topic", s.source, "--by", "erika", "--reason", "month end")

		s.Broker.DeleteTopic(groupstate.Spec(s.Consumer.Base).Name)

		assert.Equal(t, 1, adapter.Wait().Code)
		s.publish(policies(20)...)
		s.requireRefusal(`\.state is gone or new, and has lost the pauses`)
		assert.Contains(t, s.Call("erase", "--key", "P1", "--reason", "request 14", "--yes").Stderr, "nothing was erased. Run `recover` first")
		assert.Regexp(t, `(?s)up to 20 events.*pause of `+s.source+` by erika`, s.recoverGroup())
		s.Run()
		status := s.MustCall("status")
		assert.Regexp(t, `PAUSED: `+s.source+`, by erika.*month end`, status)
		assert.Equal(t, 1, strings.Count(status, "PAUSED:"))
		s.MustCall("resume")
		s.unstick()
	})
}

func TestALostLedgerOrHistoryStopsTheGroupUntilSomeoneHasSeenIt(t *testing.T) {
	s := embedded(t)
	for topic, loss := range map[string]string{s.Consumer.LedgerTopic(): "the ledger is lost", s.Consumer.HistoryTopic(): "the history is lost"} {
		adapter := s.Run()
		s.publish(policies(20)...)
		s.AwaitIdle()
		adapter.Stop()

		s.Broker.DeleteTopic(topic)

		s.requireRefusal(topic + " is gone")
		assert.Contains(t, s.recoverGroup(), loss)
	}
	s.Broker.DeleteTopic(s.Consumer.LedgerTopic() + ".index")
	s.Broker.DeleteTopic(s.Consumer.DeadLetterTopic(s.source))
	s.Run()
	s.publish(policies(20)...)
	s.requirePosted()
}

func TestEventsOlderThanTheLedgerGoOnlyWithFromAndNoneFromBeforeTheTakeover(t *testing.T) {
	s := embedded(t)
	s.Broker.Publish(s.events("OTHER1", "OTHER2", "OTHER3", "OTHER4")...)
	s.Set("kafka.start", "latest")
	adapter := s.Run()
	s.publish("OLD")
	s.stick()
	adapter.Stop()
	s.Broker.DeleteTopic(s.Consumer.LedgerTopic())
	s.recoverGroup()
	adapter = s.Run()
	s.publish("NEW")
	s.AwaitIdle()
	adapter.Stop()
	s.Broker.DeleteTopic(s.retry)

	assert.Regexp(t, `CANNOT BE RECOVERED(?s:.*)older than the ledger.*--from`, s.recoverGroup())
	adapter = s.Run()
	s.unstick()
	assert.NotContains(t, adapter.Stop().Stderr, `"key":"OLD"`)

	s.Broker.DeleteTopic(groupstate.Spec(s.Consumer.Base).Name)
	s.recoverGroup("--from", "2001-01-01")
	adapter = s.Run()
	s.requirePosted()
	assert.Contains(t, adapter.Stop().Stderr, `"key":"OLD"`)
}

func TestFromNamesTheKeysWhoseLeftOutEventsItCannotSend(t *testing.T) {
	s := embedded(t)
	adapter := s.Run()
	s.publish("OLD")
	s.stick()
	adapter.Stop()
	s.Broker.DeleteTopic(s.Consumer.LedgerTopic())
	s.Broker.DeleteTopic(s.retry)
	require.Contains(t, s.recoverGroup(), "older than the ledger")

	printed := s.recoverGroup("--from", "2001-01-01")

	assert.Regexp(t, `CANNOT BE RECOVERED(?s:.*)key "DROPPED" has a dead letter or a decided event(?s:.*)key "STUCK" has`, printed)
	assert.NotContains(t, printed, `key "OLD"`)
}

func TestRecoverRefusesWhileAnAdapterRunsAndHasNothingToDoForASoundGroup(t *testing.T) {
	s := embedded(t)
	assert.Contains(t, s.MustCall("recover", "--reason", "none", "--yes"), "nothing to recover")
	s.Run()
	s.publish("P1")
	s.AwaitIdle()
	assert.Contains(t, s.MustCall("recover", "--reason", "none", "--from", "1h", "--yes"), "nothing to recover")
	assert.Equal(t, 2, s.Call("recover", "--yes").Code)

	// This instance does not need the topic that is lost, so it keeps running.
	other := s.Broker.Topic(1)
	s.Set("payment_returns.topic", other)
	s.Run().Stop()
	s.Broker.DeleteTopic(s.Consumer.RetryTopic(other))
	refused := s.Call("recover", "--reason", "too early", "--yes")

	assert.Equal(t, 1, refused.Code)
	assert.Contains(t, refused.Stderr, "1 instance running")
}

func TestTheIntegrityServiceIsNotClearAcrossATopicThatIsMadeAnew(t *testing.T) {
	both(t, func(t *testing.T, s *site) {
		s.Set("integrity", fmt.Sprintf("{lake: %q, grace: 500ms, interval: 200ms}", t.TempDir()))
		// awaitCheck waits for a check that has verified all that has happened so far.
		awaitCheck := func(inKafka int) (report summary.Summary) {
			began := time.Now()
			s.Eventually(fmt.Sprint("a check of ", inKafka, " events"), func() bool {
				time.Sleep(100 * time.Millisecond) // Checks in a tight loop would starve the witnesses.
				report = summary.Summary{}
				require.NoError(t, json.Unmarshal([]byte(s.Call("integrity", "check", "--output", "json").Stdout), &report))
				return report.VerifiedThrough.After(began) && report.Pending+report.Figures.Stuck == 0
			})
			assert.Equal(t, inKafka, report.Figures.Posted)
			return report
		}
		adapter, service := s.Run(), s.Spawn("integrity", "run").AwaitReady()
		s.publish(policies(20)...)
		s.AwaitIdle()
		require.Empty(t, awaitCheck(20).Gaps)
		adapter.Stop()
		service.Stop()

		s.recreate(s.source, 2)
		s.publish(policies(50)...)

		assert.Contains(t, s.Call("integrity", "run").Stderr, "was deleted and made anew")
		s.recoverGroup()
		s.Run()
		s.Spawn("integrity", "run").AwaitReady()
		s.requirePosted()
		gaps := awaitCheck(70).Gaps
		require.Len(t, gaps, 1)
		assert.Equal(t, summary.Unwitnessed, gaps[0].Stage)
	})
}
