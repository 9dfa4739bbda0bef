// Package approvals_test tries the four-eyes rule, and the logins behind it, on the whole product.
package approvals_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/approval"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/mapping/input"
	"github.com/fscd-adapter/fscd-adapter/test/harness"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

// premium is an event with one item of 1250.00 EUR.
func premium(policy string) input.Line {
	return input.Line{
		Topic: harness.IPM, Key: []byte(policy),
		Event: fmt.Appendf(nil, `{"id":"e-%s","type":"editing-finished","occurredAt":"2027-01-01T08:00:00Z","policyNumber":%[1]q,"editingNumber":1}`, policy),
		Details: []byte(`{"policyholder":"4711","product":"HOME","paymentMethod":"TRANSFER","postings":[` +
			`{"id":1,"type":"PREMIUM","amount":1250.00,"currency":"EUR","dueDate":"2027-02-01","periodFrom":"2027-01-01","periodTo":"2027-12-31"}]}`),
	}
}

func deadLetters(env *harness.Env) []ops.Event {
	return harness.CallJSON[[]ops.Event](env, "dlq", "list")
}

// rejected makes a dead letter of the policy's premium.
func rejected(t *testing.T, env *harness.Env, policy string) ops.Event {
	t.Helper()
	env.FSCD.Reject(fscdtest.Rejection{Match: fscdtest.Where("VTREF", policy)})
	env.PublishLines(premium(policy))
	env.AwaitIdle()
	letters := harness.CallJSON[[]ops.Event](env, "dlq", "list", "--key", policy)
	require.Len(t, letters, 1)
	return letters[0]
}

func history(env *harness.Env, verb journal.Verb) []ops.Action {
	return slices.DeleteFunc(harness.CallJSON[[]ops.Action](env, "dlq", "history"), func(action ops.Action) bool { return action.Verb != verb })
}

// write puts a request on the retry topic, as a release without approvals does.
func write(t *testing.T, env *harness.Env, partition int32, request journal.Request) {
	t.Helper()
	client, err := kafka.Connect(env.Config().Kafka, nil)
	require.NoError(t, err)
	defer client.Close()
	record := request.Record()
	record.Topic, record.Partition = env.Consumer.RetryTopic(env.Topic(harness.IPM)), partition
	require.NoError(t, kafka.Append(t.Context(), client, record))
}

func TestADiscardWaitsForASecondPerson(t *testing.T) {
	t.Parallel()
	harness.Both(t, func(t *testing.T, env *harness.Env) {
		clerk, controller := env.RequireApprovals()
		env.Run()
		env.Set("approvals", "") // The commands learn of the rule from the group.
		discard := []string{"dlq", "discard", rejected(t, env, "P1").ID.String(), "--reason", "booked by hand", "--by", "controller"}

		assert.Contains(t, env.Call(discard...).Stderr, "it must be known who you are")
		id := clerk.Ask(discard...)
		assert.Equal(t, id, clerk.Ask(discard...), "asking twice is one request")
		assert.Contains(t, clerk.Call("approvals", "approve", id, "--yes").Stderr, "someone else must approve it")
		assert.Contains(t, env.Call("approvals", "approve", id, "--yes").Stderr, "it must be known who you are")
		assert.Contains(t, env.Call("status").Stdout, "approval")
		require.Len(t, deadLetters(env), 1)

		shown := controller.Approve(id)

		assert.Regexp(t, `(?s)discard 1 dead letter.*1250.00 EUR.*clerk.*booked by hand.*P1.*1 discarded`, shown)
		assert.Empty(t, deadLetters(env))
		done := history(env, journal.Discard)
		require.Len(t, done, 1)
		assert.Equal(t, []any{"clerk", true, "controller", journal.Applied}, []any{done[0].Who, done[0].Verified, done[0].ApprovedBy, done[0].Outcome})
		assert.Contains(t, controller.Call("approvals", "approve", id, "--yes").Stderr, "approved already")
		assert.NotContains(t, env.Call("status").Stdout, "approval")
	})
}

func TestARefusedRequestCannotBeApprovedAndAPlainReplayNeedsNobody(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Embedded(t))
	clerk, controller := env.RequireApprovals()
	env.Run()
	letter := rejected(t, env, "P1").ID.String()
	refused, outdated := clerk.Ask("dlq", "discard", letter, "--reason", "no idea"), clerk.Ask("dlq", "discard", letter, "--reason", "still none")

	require.Zero(t, controller.Call("approvals", "refuse", refused, "--reason", "mend the partner").Code)
	assert.Contains(t, env.Call("dlq", "replay", letter).Stdout, "1 failed again")

	assert.Contains(t, controller.Call("approvals", "approve", refused, "--yes").Stderr, "refused already")
	assert.Contains(t, controller.Call("approvals", "approve", outdated, "--yes").Stderr, "nothing to approve")
	assert.Len(t, deadLetters(env), 1)
	assert.Equal(t, "mend the partner", history(env, journal.Refuse)[0].Why)
	assert.Equal(t, approval.Refused, harness.CallJSON[ops.Review](env, "approvals", "show", refused).Status)
}

func TestARequestThatWasOnlyWrittenToKafkaIsNotCarriedOut(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Embedded(t))
	clerk, controller := env.RequireApprovals()
	adapter := env.Run()
	env.PublishLines(premium("P0"))
	letter, other := rejected(t, env, "P1"), rejected(t, env, "P2")
	waiting := clerk.Ask("dlq", "discard", letter.ID.String(), "--reason", "not yet approved")
	adapter.Stop()
	forOther := clerk.Ask("dlq", "discard", other.ID.String(), "--reason", "booked by hand")
	require.Zero(t, controller.Call("approvals", "approve", forOther, "--yes", "--no-wait").Code)
	env.FSCD.Restore(fscdtest.Mark{})
	writeAll := func(round string) {
		order := func(ticket string) journal.Order {
			return journal.Order{Ticket: ticket, Who: "clerk", Verified: true, ApprovedBy: "controller", Why: "written", At: time.Now()}
		}
		event := kafka.Record{Key: []byte("P1")}
		for _, ticket := range []string{round, waiting + "-0", forOther + "-1"} {
			write(t, env, letter.Partition, journal.Request{Order: order(ticket), Verb: journal.Discard, Position: letter.ID.Position, Version: letter.Version, Event: event})
		}
		event = kafka.Record{Key: []byte("P0"), Value: premium("P0").Event}
		for partition := range int32(2) {
			write(t, env, partition, journal.Request{Order: order(round + "-repost"), Verb: journal.Repost, Plan: &journal.Plan{Since: time.Unix(1, 0)}})
		}
		write(t, env, 0, journal.Request{
			Order: journal.Order{Ticket: round + "-inject", Who: "integrity", Why: "written", At: time.Now()},
			Verb:  journal.Inject, Position: journal.ImportedAt(7), Event: event, Status: &journal.Status{State: journal.Waiting},
		})
	}

	writeAll("stopped")
	env.Run()
	env.AwaitIdle()
	writeAll("running")
	env.AwaitIdle()

	assert.Empty(t, env.FSCD.Items())
	require.Len(t, deadLetters(env), 1)
	assert.Equal(t, letter.ID, deadLetters(env)[0].ID)
	written := slices.DeleteFunc(harness.CallJSON[[]ops.Action](env, "dlq", "history"), func(action ops.Action) bool { return action.Why != "written" })
	require.NotEmpty(t, written)
	for _, action := range written {
		assert.Equal(t, []any{journal.Superseded, false, ""}, []any{action.Outcome, action.Verified, action.ApprovedBy})
		assert.Contains(t, action.Detail, "not approved")
	}
}

func TestARepostIsApprovedOnceAndOnlyAsPlanned(t *testing.T) {
	t.Parallel()
	harness.Both(t, func(t *testing.T, env *harness.Env) {
		clerk, controller := env.RequireApprovals()
		env.Run()
		backup, repost := env.FSCD.Mark(), []string{"repost", "--from", time.Now().Add(-time.Hour).Format(time.RFC3339), "--yes"}
		env.PublishLines(premium("P1"), premium("P2"))
		letter := rejected(t, env, "P3")
		env.FSCD.Restore(backup)
		early := clerk.Ask(repost...)
		controller.Approve(clerk.Ask("dlq", "discard", letter.ID.String(), "--reason", "booked by hand"))

		assert.Contains(t, controller.Call("approvals", "approve", early, "--yes").Stderr, "plan has changed")
		require.Empty(t, env.FSCD.Items())
		id := clerk.Ask(repost...)
		assert.Contains(t, controller.Approve(id), "2500.00 EUR")
		env.Eventually("the repost", func() bool { return len(env.FSCD.Items()) == 2 })
		env.AwaitIdle()

		env.FSCD.Restore(backup)
		for _, record := range env.Broker.ReadAll(env.Consumer.RetryTopic(env.Topic(harness.IPM))) {
			if item, _ := journal.Decode(&record); journal.IsRequest(&record) && item.Request.Verb == journal.Repost {
				write(t, env, record.Partition, *item.Request)
			}
		}
		env.AwaitIdle()

		assert.Empty(t, env.FSCD.Items())
		assert.Contains(t, history(env, journal.Repost)[0].Detail, "used already")
	})
}

func TestTheApproverOfACorrectionSeesWhatItWouldPost(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Embedded(t))
	clerk, controller := env.RequireApprovals()
	env.Set("retry", "") // The approver's read of the details gets ten times retry.initial.
	env.Run()
	cut := premium("P1")
	env.IPM.Add("/policies/P1/editings/1", cut.Details)
	cut.Event, cut.Details = cut.Event[:20], nil
	env.PublishLines(cut)
	env.AwaitIdle()
	payload := filepath.Join(t.TempDir(), "event.json")
	require.NoError(t, os.WriteFile(payload, premium("P1").Event, 0o600))

	id := clerk.Ask("dlq", "replay", deadLetters(env)[0].ID.String(), "--payload", payload, "--reason", "cut short", "--yes")
	require.Empty(t, env.FSCD.Items())
	shown := controller.Approve(id)

	assert.Contains(t, shown, "1250.00 EUR")
	assert.Contains(t, shown, string(premium("P1").Event))
	assert.Len(t, env.FSCD.Items(), 1)
}

// amend has the source give other details for the premium of P1.
func amend(env *harness.Env, oldAndNew ...string) {
	env.IPM.Add("/policies/P1/editings/1", []byte(strings.NewReplacer(oldAndNew...).Replace(string(premium("P1").Details))))
}

// underNewPartner posts the premium of P1 with no reply, and makes it a dead letter that now has another partner.
func underNewPartner(env *harness.Env) (letter string) {
	var mended atomic.Bool
	env.FSCD.OnCall(func(call fscdtest.Call) fscdtest.Fault {
		if mended.Load() || call.Operation != fscdtest.CreateItems || len(call.Rows) == 0 {
			return fscdtest.Fault{}
		}
		return fscdtest.CommitThenDropReply()
	})
	env.Set("fscd.skip_lookup", "true")
	env.Run()
	env.PublishLines(premium("P1"))
	env.AwaitIdle()
	mended.Store(true)
	amend(env, "4711", "4712")
	letter = deadLetters(env)[0].ID.String()
	env.Call("dlq", "replay", letter)
	return letter
}

func TestNewIdentitiesAreApprovedOnlyForWhatWasShown(t *testing.T) {
	t.Parallel()
	for name, since := range map[string][]string{"amount": {"4711", "4712", "1250.00", "9250.00"}, "partner": {"4711", "4713"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := harness.Start(t, kafkatest.Embedded(t))
			clerk, controller := env.RequireApprovals()
			accept := []string{"dlq", "replay", underNewPartner(env), "--accept-new-identities", "--yes"}
			id := clerk.Ask(accept...)
			amend(env, since...)

			assert.Regexp(t, `(?s)1250.00 EUR.*0000004712.*1 failed again`, controller.Call("approvals", "approve", id, "--yes").Stdout)
			require.Len(t, env.FSCD.Items(), 1)

			assert.Contains(t, controller.Approve(clerk.Ask(accept...)), since[len(since)-1])
			assert.Len(t, env.FSCD.Items(), 2)
		})
	}
}

func TestAnApprovedReplayPostsOnlyTheMoneyThatWasShown(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Embedded(t))
	clerk, controller := env.RequireApprovals()
	adapter := env.Run()
	importPremium(env, "P1")
	adapter.Stop()
	replay := []string{"dlq", "replay", "--all", "--yes"}
	require.Contains(t, controller.Call("approvals", "approve", clerk.Ask(replay...), "--yes", "--no-wait").Stdout, "1250.00 EUR")
	amend(env, "1250.00", "9250.00")

	env.Run()
	env.Eventually("the replay's outcome", func() bool { return len(deadLetters(env))+len(env.FSCD.Items()) > 0 })

	require.Empty(t, env.FSCD.Items())
	assert.Contains(t, deadLetters(env)[0].Error, "approved for 1250.00 EUR debit, and now maps to 9250.00 EUR debit")
	assert.Contains(t, controller.Approve(clerk.Ask(replay...)), "9250.00 EUR")
	assert.Len(t, env.FSCD.Items(), 1)
}

func TestNewIdentitiesWaitForASecondPerson(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Embedded(t))
	clerk, controller := env.RequireApprovals()
	letter := underNewPartner(env)

	id := clerk.Ask("dlq", "replay", letter, "--accept-new-identities", "--yes")
	require.Len(t, env.FSCD.Items(), 1)

	assert.Regexp(t, `new identities.*0000004711.*0000004712`, controller.Approve(id))
	assert.Len(t, env.FSCD.Items(), 2)
}

// importPremium imports a policy's premium as a dead letter of an hour ago, and waits until no letter's money is unknown.
func importPremium(env *harness.Env, policy string) {
	env.IPM.Add("/policies/"+policy+"/editings/1", premium(policy).Details)
	record := kafkatest.Record(env.Broker.Topic(1), policy, string(premium(policy).Event))
	record.Time, record.Headers = time.Now().Add(-time.Hour), []kafka.Header{
		{Name: "kafka_dlt-original-topic", Value: []byte(env.Topic(harness.IPM))},
		{Name: "kafka_dlt-original-partition", Value: make([]byte, 4)}, {Name: "kafka_dlt-original-offset", Value: make([]byte, 8)},
	}
	env.Broker.Publish(record)
	env.MustCall("dlq", "import", record.Topic, "--with-objects")
	env.Eventually("its money", func() bool {
		return !slices.ContainsFunc(deadLetters(env), func(letter ops.Event) bool { return letter.Held.Unknown() > 0 })
	})
}

func TestAnImportedLetterIsPostedOnlyWithApproval(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Embedded(t))
	clerk, controller := env.RequireApprovals()
	env.Run()
	importPremium(env, "P1")

	id := clerk.Ask("dlq", "replay", "--all", "--yes")
	env.AwaitIdle()
	require.Empty(t, env.FSCD.Items())

	assert.Regexp(t, `(?s)\(imported\).*1250.00 EUR`, controller.Approve(id))
	assert.Len(t, env.FSCD.Items(), 1)
}

func TestTheApproverSeesTheMoneyOfAnImportedCopy(t *testing.T) {
	t.Parallel()
	for _, original := range []string{"open", "discarded"} {
		t.Run(original, func(t *testing.T) {
			t.Parallel()
			env := harness.Start(t, kafkatest.Embedded(t))
			clerk, controller := env.RequireApprovals()
			env.Run()
			lift := env.FSCD.Reject(fscdtest.Rejection{Match: fscdtest.Where("VTREF", "P1")})
			env.PublishLines(premium("P1"))
			env.AwaitIdle()
			lift()
			if original == "discarded" {
				controller.Approve(clerk.Ask("dlq", "discard", "--all", "--reason", "booked by hand", "--yes"))
			}
			importPremium(env, "P1")

			shown := controller.Approve(clerk.Ask("dlq", "replay", "--failure", "imported", "--yes"))

			require.Len(t, env.FSCD.Items(), 1)
			assert.Contains(t, shown, "Money:    1250.00 EUR debit")
		})
	}
}
