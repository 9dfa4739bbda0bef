package limits

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/mapping/input"
	"github.com/fscd-adapter/fscd-adapter/test/harness"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

func TestALimitPausesItsTopicUntilMoreIsGranted(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Real(t))
	first := s.Run()
	s.PublishLines(payments("A", 6, 100)...)
	s.AwaitIdle()
	require.Zero(t, first.Stop().Code)
	s.PublishLines(payments("B", 9, 100)...)
	second := s.Run()

	limit := s.awaitStop(1)

	assert.Equal(t, []string{"1000.00", "0.00", "100.00"}, []string{limit.Used, limit.Left, limit.Stops[0].Needs})
	assert.LessOrEqual(t, s.paid(), int64(1000))
	assert.Regexp(t, `(?s)Someone must act.*needs 100.00 EUR, with 0.00 EUR left.*The limit payouts \(1000.00 EUR per 1h\) has paused`, s.Call("status").Stdout)
	s.Eventually("the status to say what waits", func() bool {
		return regexp.MustCompile(`Money waiting: -[5-9]00.00 EUR( credit)?\n`).MatchString(s.Call("status").Stdout)
	})
	s.Eventually("the metrics", func() bool {
		_, metrics := second.Get("/metrics")
		return strings.Contains(metrics, `fscd_adapter_limit_used_ratio{limit="payouts"} 1`) && strings.Contains(metrics, `kind="limit"`)
	})
	premiums := sourcetest.BillingRun(1, 3)
	s.Publish(premiums...)
	s.Eventually("the other topic to go on", func() bool {
		return len(slices.DeleteFunc(s.FSCD.Items(), func(item fscd.Row) bool { return item.Get("BLART") != "PR" })) == 6
	})

	s.MustCall("resume", "--topic", s.claims)
	s.awaitStop(2)
	assert.LessOrEqual(t, s.paid(), int64(1000), "resume gives no room")

	var outlook ops.Outlook
	s.Eventually("the backlog to be all that is not paid, once no call is in flight", func() bool {
		outlook = harness.CallJSON[ops.Outlook](s.Env, "limits", "backlog")
		return outlook.All.Money.Absolute("EUR").Int64() == 100*(1500-s.paid())
	})
	require.Equal(t, "500.00", outlook.Needs[0].Lacks)
	assert.Regexp(t, `(?s)route claim-payment .* EUR credit.*payouts +EUR +0.00 +500.00 +500.00`, s.MustCall("limits", "backlog"))

	assert.Contains(t, s.Call("limits", "grant", "payouts", "1.000", "--reason", "hail", "--yes").Stderr, "at most 2 decimals")
	assert.Contains(t, s.Call("limits", "grant", "payout", "500", "--reason", "hail", "--yes").Stderr, "it has: payouts")
	s.MustCall("limits", "grant", "payouts", "500", "--reason", "hail", "--by", "erika", "--yes")
	s.AwaitIdle()

	assert.EqualValues(t, 1500, s.paid())
	assert.Empty(t, s.deadLetters())
	assert.Equal(t, "0.00", s.limit().Left)
	assert.Regexp(t, `erika .*grant .*hail +Grant 500.00 EUR beyond the limit payouts`, s.MustCall("dlq", "history", "--verb", "grant"))
}

func TestCopiesRetriesAndRepostsDoNotCount(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Embedded(t))
	lift := s.FSCD.Reject(fscdtest.Rejection{Match: fscdtest.Where("VTREF", "A0-P")})
	empty := s.FSCD.Mark()
	s.Run()
	lines := payments("A", 10, 100)
	s.PublishLines(lines...)
	s.AwaitIdle()
	lift()
	s.MustCall("dlq", "replay", "--all", "--yes")
	s.PublishLines(lines...)
	renamed := payment("A1", 1, 100)
	renamed.Event = bytes.Replace(renamed.Event, []byte(`"A1-1"`), []byte(`"another id"`), 1)
	s.PublishLines(renamed)
	s.AwaitIdle()
	s.FSCD.Restore(empty)

	s.MustCall("repost", "--from", "1h", "--reason", "restored", "--yes")

	s.Eventually("the repost", func() bool { return s.paid() == 1000 })
	assert.Equal(t, "1000.00", s.limit().Used)
	assert.Empty(t, s.limit().Stops)
}

func TestARepostDoesNotCarryTheBacklogPastALimit(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Embedded(t))
	// The dead letter behind each payment is finished out of turn, so a repost reaches beyond the committed offset.
	var lines []input.Line
	for _, line := range payments("WRONG", 4, 50_000) {
		lines = append(lines, line)
		for i := range 8 {
			lines = append(lines, input.Line{Topic: harness.ICS, Key: fmt.Appendf(nil, "%s-%d", line.Key, i), Event: []byte("not JSON")})
		}
	}
	s.PublishLines(lines...)
	s.Run()
	s.awaitStop(1)
	s.Eventually("the dead letters", func() bool { return len(s.deadLetters()) == 32 })
	s.MustCall("repost", "--from", "1h", "--reason", "restored", "--yes", "--no-wait")
	s.Eventually("the repost to be queued", func() bool { return !strings.Contains(s.MustCall("dlq", "history", "--verb", "repost"), "pending") })

	assert.Equal(t, "200000.00", harness.CallJSON[ops.Outlook](s.Env, "limits", "backlog").Needs[0].Adds)
	s.MustCall("limits", "set-aside", "--all", "--reason", "test data", "--yes")
	s.AwaitIdle()

	assert.Zero(t, s.paid())
	assert.Len(t, s.deadLetters("--failure", "set-aside"), 4)
}

func TestAChangeCountsItsDifferenceToTheLedger(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Embedded(t))
	s.EditMapping("        BLART: CL\n", "        BLART: CL\n        AKTYP: ${event.action ?? \"01\"}\n")
	s.EditMapping("${-details.amount}", "${-(event.amount ?? details.amount)}")
	change := func(euros int) input.Line {
		line := payment("A", 1, 600)
		line.Event = bytes.Replace(line.Event, []byte(`"A-1"`), fmt.Appendf(nil, `"to %d","action":"02","amount":%[1]d`, euros), 1)
		return line
	}
	s.PublishLines(payment("A", 1, 600), change(800), change(700), change(801))
	s.Run()

	limit := s.awaitStop(1)

	assert.Equal(t, []string{"900.00", "101.00"}, []string{limit.Used, limit.Stops[0].Needs})
	assert.EqualValues(t, 700, s.paid())
}

func TestWrongPaymentsAreSetAsideAndTheRightOnesPosted(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Real(t))
	adapter := s.Run()
	assert.Contains(t, s.Call("limits", "set-aside", "--all", "--reason", "x", "--yes").Stderr, "no limit has paused a topic")
	s.PublishLines(payments("WRONG", 20, 50_000)...)
	s.awaitStop(1)
	s.PublishLines(append(payments("RIGHT", 3, 100), payment("WRONG0", 2, 40))...)
	large := []string{"--min-amount", "10000", "--currency", "EUR"}

	outlook := harness.CallJSON[ops.Outlook](s.Env, append([]string{"limits", "backlog"}, large...)...)
	assert.Equal(t, []int{24, 20}, []int{outlook.All.Events, outlook.Chosen.Events})
	assert.Equal(t, "-1000000.00 EUR", outlook.Chosen.Money.String())
	assert.Equal(t, []string{"999340.00", ""}, []string{outlook.Needs[0].Lacks, outlook.Needs[0].RestLacks})
	assert.Equal(t, "-50000.00", outlook.Largest[0].Amount)

	// The decision holds also for an instance that has no limit.
	require.Zero(t, adapter.Stop().Code)
	s.MustCall(append([]string{"limits", "set-aside", "--reason", "test data", "--by", "erika", "--yes"}, large...)...)
	s.Set("limits", "")
	s.Run()
	s.AwaitIdle()

	assert.EqualValues(t, 300, s.paid())
	letters := s.deadLetters("--failure", "set-aside")
	require.Len(t, letters, 20)
	assert.Equal(t, "set aside by erika: test data", letters[0].Error)
	assert.Empty(t, harness.CallJSON[[]ops.Limit](s.Env, "limits", "list"))

	s.MustCall("dlq", "discard", "--key", "WRONG0", "--reason", "test data", "--yes")
	s.MustCall("dlq", "replay", "--key", "WRONG1", "--yes")
	s.PublishLines(payment("LATER", 1, 20_000))
	s.AwaitIdle()
	assert.EqualValues(t, 300+40+50_000+20_000, s.paid(), "its follower, a replay and a later event are not set aside")
}

func TestAReplayThatTripsALimitCanBeSetAsideToo(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Embedded(t))
	s.Run()
	s.PublishLines(payments("WRONG", 3, 50_000)...)
	s.awaitStop(1)
	s.MustCall("limits", "set-aside", "--all", "--reason", "test data", "--yes")
	s.AwaitIdle()

	s.MustCall("dlq", "replay", "--all", "--yes", "--no-wait")
	s.awaitStop(2)
	assert.Equal(t, "-150000.00 EUR", harness.CallJSON[ops.Outlook](s.Env, "limits", "backlog").All.Money.String())
	s.MustCall("limits", "set-aside", "--all", "--reason", "replayed by mistake", "--yes")
	s.AwaitIdle()

	assert.Zero(t, s.paid())
	assert.Len(t, s.deadLetters("--search", "by mistake"), 3)
}

func TestInstancesThatComeAndAreKilledNeverPassTheLimit(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Real(t))
	s.limitTo(50_000)
	s.Set("fscd.max_items_per_call", "5")
	victim := s.RunBinary().AwaitReady()
	s.PublishLines(payments("A", 100, 100)...)
	s.Run()
	s.PublishLines(payments("B", 100, 100)...)
	require.NoError(t, s.FSCD.AwaitItems(t.Context(), 150))
	victim.Signal(syscall.SIGKILL)
	victim.Wait()
	s.Run()
	s.PublishLines(payments("C", 500, 100)...)

	limit := s.awaitStop(1)

	assert.LessOrEqual(t, s.paid(), int64(50_000))
	assert.LessOrEqual(t, limit.Percent, 100)
	// The kill may leave counted what its instance had taken ahead, and a batch that it had yet to record.
	s.MustCall("limits", "grant", "payouts", "40500", "--reason", "all is right", "--yes")
	s.AwaitIdle()
	assert.EqualValues(t, 70_000, s.paid())
}

func TestANewLimitCountsWhatWasPostedBeforeAndDoctorProposesIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Embedded(t))
	s.Set("limits", "")
	unlimited := s.Run()
	s.PublishLines(payments("A", 9, 100)...)
	s.AwaitIdle()
	require.Zero(t, unlimited.Stop().Code)

	assert.Contains(t, s.Call("doctor").Stdout, fmt.Sprintf("topic: %s, currency: EUR, amount: 1800.00, per: 1d}", s.claims))
	s.limitTo(1000)
	s.Run()
	s.PublishLines(payment("B", 1, 101))

	assert.Equal(t, "100.00", s.awaitStop(1).Left)
}

func TestARenamedLimitCountsWhatStepsHaveMovedBefore(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Embedded(t))
	s.EditMapping(paymentRoute, paymentRoute+`    steps:
      fee:
        {function: BAPI_SEPA_MANDATE_CREATE1, with: {MANDATE: {MNDID: "${claim-number}"}}, commit: true, subject: "fee ${claim-number}",
         repeat: {done: ZFSCD/031}, amount: "30", currency: EUR}
`)
	lift := s.FSCD.Reject(fscdtest.Rejection{Match: fscdtest.Where("VTREF", "A0-P")})
	before := s.Run()
	s.PublishLines(payments("A", 3, 100)...)
	s.AwaitIdle()
	lift()
	s.MustCall("dlq", "replay", "--all", "--yes")
	s.PublishLines(payments("A", 3, 100)...)
	s.AwaitIdle()
	require.Zero(t, before.Stop().Code)
	require.Equal(t, "390.00", s.limit().Used)

	s.Set("limits", "[{name: renamed, currency: EUR, amount: 1000, per: 1h}]")
	s.Run()
	s.AwaitIdle()

	assert.Equal(t, []string{"renamed", "390.00"}, []string{s.limit().Name, s.limit().Used}, "a step counts once, through a replay and copies")
}

func TestALimitThatWouldMissSomethingStopsTheStart(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Embedded(t))
	s.EditMapping(paymentRoute, paymentRoute+`    steps:
      pay: {function: Z_PAY, commit: true, repeat: harmless, subject: "${claim-number}"}
`)
	assert.Regexp(t, `the limit payouts cannot see what these steps move: pay \(.*mapping.yaml:\d+\)`, s.Call("run").Stderr)

	s.EditMapping("function: Z_PAY,", `function: Z_PAY, amount: "${details.amount}", currency: EUR,`)
	s.Run()
	s.PublishLines(payment("A", 1, 600))
	assert.Equal(t, "1200.00", s.awaitStop(1).Stops[0].Needs, "the item and the step")

	s.Set("limits", "[{name: typo, topic: ics.evnts, items: 1, per: 1h}]")
	assert.Contains(t, s.Call("run").Stderr, "the limit typo is for ics.evnts, which is not a topic of the mapping")
}
