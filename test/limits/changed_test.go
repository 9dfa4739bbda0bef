package limits

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

func TestANewLimitCountsTheReplayOfWhatWasRefusedBeforeIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Embedded(t))
	s.Set("limits", "")
	lift := s.FSCD.Reject(fscdtest.Rejection{Match: fscdtest.Where("BLART", "CL")})
	adapter := s.Run()
	s.PublishLines(payments("A", 5, 600)...)
	s.AwaitIdle()
	adapter.Stop()
	lift()
	s.limitTo(1000)
	s.Run()

	s.MustCall("dlq", "replay", "--all", "--yes", "--no-wait")

	s.awaitStop(1)
	assert.EqualValues(t, 600, s.paid())
}

func TestAGrantStaysUsedUpWhenItsLimitsPeriodChanges(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Embedded(t))
	adapter := s.Run()
	s.Eventually("the limit", func() bool {
		return s.Call("limits", "grant", "payouts", "5000", "--reason", "hail", "--yes").Code == 0
	})
	s.PublishLines(payments("A", 6, 1000)...)
	s.AwaitIdle()
	adapter.Stop()
	s.Set("limits", fmt.Sprintf("[{name: payouts, topic: %s, currency: EUR, amount: 1000, per: 1d}]", s.claims))
	s.Run()

	s.PublishLines(payments("B", 6, 1000)...)

	assert.Equal(t, "1000.00", s.awaitStop(1).Used, "the grant paid for the rest")
	assert.EqualValues(t, 6000, s.paid())
}

func TestALimitHoldsThroughARollingChangeOfItsPeriod(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Embedded(t))
	old := s.Run()
	s.PublishLines(payment("Z", 1, 100))
	s.AwaitIdle()
	s.Set("limits", fmt.Sprintf("[{name: payouts, topic: %s, currency: EUR, amount: 1000, per: 1d}]", s.claims))
	s.Run()
	s.Eventually("the new limit", func() bool { return strings.Contains(fmt.Sprint(s.limit()), "1d") })
	s.PublishLines(payments("A", 18, 50)...)
	s.AwaitIdle()
	old.Stop()

	s.PublishLines(payments("B", 20, 50)...)

	s.awaitStop(1)
	assert.EqualValues(t, 1000, s.paid())
}

func TestACleanStopGivesTheSpareBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Embedded(t))
	s.limitTo(100000)
	adapter := s.Run()
	for _, line := range payments("A", 3, 10) {
		s.PublishLines(line)
		s.AwaitIdle()
	}

	adapter.Stop()

	assert.Equal(t, "30.00", s.limit().Used)
}
