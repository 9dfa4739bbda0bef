package postings

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/sim"
	"github.com/fscd-adapter/fscd-adapter/mapping/input"
	"github.com/fscd-adapter/fscd-adapter/test/harness"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
	"github.com/fscd-adapter/fscd-adapter/test/ledgertest"
)

type listed struct {
	Key, EventID, Mapping, Answer string
	SentAt                        time.Time
	Row                           map[string]string
}

func TestEachItemCountsOnceThroughLostRepliesCopiesAndARepost(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Real(t))
	env.Set("ledger.time_zone", "Asia/Kolkata")
	empty, events := env.FSCD.Mark(), sourcetest.Mixed(1, 60)
	env.FSCD.FailNext(3, fscdtest.CommitThenDropReply())
	env.Run()
	env.Publish(events...)
	env.PublishLines(sim.Lines(events[:20])...)
	env.AwaitIdle()
	env.FSCD.Restore(empty)

	reconcile := []string{"integrity", "reconcile", "--from", "1h", "--by", "HVORG", "--output", "json"}
	lost := env.Call(reconcile...)
	require.Equal(t, 1, lost.Code)
	require.Contains(t, lost.Stderr, "in FS-CD it is missing")

	env.MustCall("repost", "--from", "1h", "--reason", "restore", "--yes")
	env.AwaitIdle()
	ledgertest.CheckTotals(t, env.MustCall, env.FSCD.Items())
	require.Equal(t, ledgertest.SumsOf(t, env.FSCD.Items(), "HVORG"), ledgertest.Sums{}.Read(t, env.MustCall(reconcile...), "HVORG"))
	require.Len(t, harness.CallJSON[[]listed](env, "postings", "list"), env.FSCD.ItemCount())

	event := events[slices.IndexFunc(events, func(e sourcetest.Event) bool { return e.ItemCount() > 0 })]
	sent := event.Items()[0]
	found := harness.CallJSON[[]listed](env, "postings", "list", "--key", event.Key, "--partner", strings.TrimLeft(sent.Get("GPART"), "0"),
		"--posnr", sent.Get("POSNR"), "--gsfnr", sent.Get("GSFNR"))
	require.Len(t, found, 1)
	require.Equal(t, []string{event.Key, event.ID, "+05:30"}, []string{found[0].Key, found[0].EventID, found[0].SentAt.Format("Z07:00")})
	require.NotEmpty(t, found[0].Mapping)
	for _, cell := range sent {
		require.Equal(t, cell.Value, found[0].Row[cell.Field], cell.Field)
	}
}

func TestAPOSNRIsFoundWithoutItsLeadingZerosAndAMissIsSaid(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Embedded(t))
	events := sourcetest.BillingRun(1, 2)
	env.Publish(events...)
	env.Run()
	env.AwaitIdle()
	posnr := events[0].Items()[0].Get("POSNR")
	short := strings.TrimLeft(posnr, "0")
	require.NotEqual(t, posnr, short)

	found := harness.CallJSON[[]listed](env, "postings", "list", "--posnr", short)

	require.Len(t, found, 1)
	require.Equal(t, posnr, found[0].Row["POSNR"])
	require.Equal(t, env.MustCall("postings", "list", "--posnr", posnr), env.MustCall("postings", "list", "--posnr", short))
	require.Contains(t, env.Call("postings", "list", "--posnr", short+"99").Stderr, "FS-CD took no such item")
}

func TestItemsOfAPartlyStoredSOAPCallCountOnce(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Embedded(t))
	env.UseProtocol("soap")
	env.FSCD.Configure(func(o *fscdtest.Options) { o.PartialCommit = true })
	events := sourcetest.BillingRun(1, 10)
	lift := env.FSCD.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", events[4].Items()[1].Get("POSNR"))})
	env.Publish(events...)
	env.Run()
	env.AwaitIdle()

	require.Equal(t, 19, env.FSCD.ItemCount(), "FS-CD has the dead letter's other item")
	ledgertest.CheckTotals(t, env.MustCall, env.FSCD.Items())

	lift()
	env.MustCall("dlq", "replay", "--all", "--yes")
	env.AwaitIdle()
	env.CheckFSCD()
	ledgertest.CheckTotals(t, env.MustCall, env.FSCD.Items())
	require.NotContains(t, env.Call("postings", "totals").Stderr, "not counted")
}

func TestHeldTotalsMapFollowersAndCountWhatTheyCannot(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Embedded(t))
	events := sourcetest.FleetPolicy(1, 4)
	env.FSCD.Reject(fscdtest.Rejection{Match: fscdtest.Where("GSFNR", events[1].Items()[0].Get("GSFNR"))})
	env.Run()
	env.Publish(events[:2]...)
	env.AwaitIdle()
	env.Publish(events[2:]...)
	env.PublishLines(input.Line{Topic: harness.IPM, Key: []byte("P9"), Event: []byte(`{"id": "x", "type": "unheard-of"}`)})
	env.AwaitIdle()

	held := env.Call("postings", "totals", "--held", "--by", "TVORG,topic", "--output", "json")

	require.Zero(t, held.Code, held.Stderr)
	open := slices.Concat(events[1].Items(), events[2].Items(), events[3].Items())
	require.Equal(t, ledgertest.SumsOf(t, open, "TVORG"), ledgertest.Sums{}.Read(t, held.Stdout, "TVORG"))
	require.Contains(t, held.Stdout, env.Topic(harness.IPM))
	require.Contains(t, held.Stderr, "not counted: 1 event whose amount is unknown")
	require.Equal(t, "[]\n", env.MustCall("postings", "totals", "--held", "--to", "1d", "--output", "json"))
	ledgertest.CheckTotals(t, env.MustCall, events[0].Items())
}

func TestTotalsSayWhatLiesBeyondTheLedger(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Real(t))
	notes := func(args ...string) string {
		result := env.Call(append([]string{"postings", "totals"}, args...)...)
		require.Zero(t, result.Code, result.Stderr)
		return result.Stderr
	}
	require.Contains(t, notes(), "is empty")
	events := sourcetest.BillingRun(1, 60)
	post := func(events []sourcetest.Event) {
		running := env.Run()
		env.Publish(events...)
		env.AwaitIdle()
		require.Zero(t, running.Stop().Code)
	}
	post(events[:20])
	first := harness.CallJSON[[]listed](env, "postings", "list")[0].SentAt.Format(time.RFC3339Nano)
	post(events[20:40])
	require.Empty(t, notes())
	require.Contains(t, notes("--from", "2d"), "the period reaches beyond the ledger, which begins at")

	commitAsAnEarlierRelease(t, env)
	require.Contains(t, notes(), env.Topic(harness.IPM)+" was read without the ledger")
	post(events[40:])
	require.Contains(t, notes(), env.Topic(harness.IPM)+" was read without the ledger")
	require.Empty(t, notes("--to", first))
	require.Empty(t, notes("--from", time.Now().Format(time.RFC3339Nano)))

	env.Broker.Purge(ledger.Topic(env.Consumer.Base))
	require.Contains(t, notes(), "has expired")
}

func commitAsAnEarlierRelease(t *testing.T, env *harness.Env) {
	client, err := kafka.Connect(env.Config().Kafka, nil)
	require.NoError(t, err)
	defer client.Close()
	coordinator, err := client.Coordinator(env.Consumer.Group())
	require.NoError(t, err)
	request, topic := &sarama.OffsetCommitRequest{Version: 2, ConsumerGroup: env.Consumer.Group(), ConsumerGroupGeneration: -1, RetentionTime: -1}, env.Topic(harness.IPM)
	for partition, end := range env.Broker.EndOffsets(topic) {
		request.AddBlock(topic, int32(partition), end, 0, "")
	}
	env.Eventually("the group to take the commit", func() bool {
		response, err := coordinator.CommitOffset(request)
		require.NoError(t, err)
		return response.Errors[topic][0] == sarama.ErrNoError
	})
}

func TestWrongCallsNameTheirMistake(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Embedded(t))
	for call, mistake := range map[string]string{
		"totals --by HVROG":                      `did you mean "HVORG"?`,
		"totals --from 31.01.2027":               "is not a time",
		"list --from 2027-02-01 --to 2027-01-31": "the period is empty",
		"list --key=":                            "it is empty",
	} {
		result := env.Call(strings.Fields("postings " + call)...)
		require.Equal(t, 2, result.Code, call)
		require.Contains(t, result.Stderr, mistake)
	}
	env.Set("ledger.time_zone", "Berlin")
	require.Contains(t, env.Call("postings", "totals").Stderr, "is not a time zone such as Europe/Berlin")
}

func TestAnItemThatComesUnderANewEventIDAfterARestoreCountsOnlyInItsFirstPeriod(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Embedded(t))
	empty, events := env.FSCD.Mark(), sourcetest.BillingRun(1, 5)
	adapter := env.Run()
	env.Publish(events[:3]...)
	env.AwaitIdle()
	adapter.Stop()
	before, restored := env.FSCD.ItemCount(), time.Now().Format(time.RFC3339Nano)
	env.FSCD.Restore(empty)

	lines := sim.Lines(events)
	for i := range lines {
		lines[i].Event = bytes.Replace(lines[i].Event, []byte(events[i].ID), []byte("again-"+events[i].ID), 1)
	}
	env.Run()
	env.PublishLines(lines...)
	env.AwaitIdle()

	require.Greater(t, env.FSCD.ItemCount(), before)
	require.Len(t, harness.CallJSON[[]listed](env, "postings", "list", "--to", restored), before)
	require.Len(t, harness.CallJSON[[]listed](env, "postings", "list", "--from", restored), env.FSCD.ItemCount()-before)
}
