package adapter_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fscd-adapter/fscd-adapter/adapter"
	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/adapter/wire"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

func (l *rig) change(id, amount string) *stream.Event {
	return l.editing(id, details{Policy: "P1", Holder: "1", Changes: []item{{"1", "1", amount}}})
}

func TestLateChangeDoesNotStandInForANewerOneThatWasRefused(t *testing.T) {
	t.Parallel()
	for _, dated := range []bool{true, false} {
		l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
		l.mustPost(l.editing("1", premium("1", "1", "200")))
		late, newer := l.change("2", "150"), l.change("3", "120")
		lift := l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "1")})
		l.mustFail(failure.Rejected, newer)
		lift()
		if late.Late, late.Parked = true, true; dated {
			late.Headers = []wire.Header{{Name: adapter.HappenedHeader, Value: []byte(late.Time.Format(time.RFC3339Nano))}}
		}
		late.Time = time.Now()

		if !dated {
			_, err := l.handle(late)
			late.Released = failure.Of(err).Release.Digest
		}
		l.mustPost(late)
		l.mustPost(replayOf(newer))

		require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
	}
}

func TestCopyIsAsOldAsItsOriginalAlsoBesideOtherKeys(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", premium("1", "1", "200")))
	old, newer := l.change("2", "150"), l.change("3", "120")
	old.Key, newer.Key = nil, nil
	l.mustPost(old)
	lift := l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "1")})
	l.mustFail(failure.Rejected, newer)
	lift()
	l.mustPost(copyOf(old))
	retry := again(newer)
	retry.Parked = true
	l.mustPost(retry)
	require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
}

func TestAddingAnIDRuleForgetsNothing(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withMapping(t, fmt.Sprintf(editingMapping, "", "0100")))
	e := l.editing("1", premium("1", "1", "200"))
	l.crash(2, true, e)
	l.restart(withCompany(t, "0100"))
	l.describe("1", premium("2", "1", "200"))
	_, _ = l.handle(again(e))
	require.Equal(t, []string{"0000000001"}, l.held("GPART"))
}

func TestCopyNeedsNoRoute(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	e := l.editing("1", premium("1", "1", "200"))
	l.mustPost(e)
	l.restart(withMapping(t, `version: 1
topics:
  events: {id: "${event.id}", type: "${event.type}"}
routes:
  editing:
    topic: events
    type: editing2
    details: {source: ipm, path: "/editings/${event.id}"}
    object:
      fields: {INSOBJECT: "${details.policy}", INSOBJECTTYP: "01", PARTNER: "${details.holder}"}
`))
	l.mustPost(copyOf(e))
}

func TestEveryJobWaitsForTheIndexAfterARestart(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	var events []*stream.Event
	for n := range 3 {
		d := premium("1", "1", "200")
		d.Policy = fmt.Sprint("P", n)
		events = append(events, l.editing(d.Policy, d))
		l.mustPost(events[n])
		d.Holder = "2"
		l.describe(d.Policy, d)
	}
	slow := l.broker.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: ledger.Topic(l.options.Config.Kafka.Group), Err: kerr.NotLeaderForPartition, Count: -1})
	l.restart()
	time.AfterFunc(time.Second, slow.Remove)
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
	defer cancel()
	var all sync.WaitGroup
	for _, e := range events {
		all.Go(func() { _, _ = stream.Deliver(ctx, l, []*stream.Event{again(e)}) })
	}
	all.Wait()
	require.Equal(t, 3, l.sap.ItemCount())
}

func TestEventFromBeforeTheLedgerThatIsReadAgainUndoesNothing(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	created, older := l.editing("1", premium("1", "1", "200")), l.change("2", "150")
	older.Time = older.Time.Add(-time.Hour)
	l.mustPost(created, older)
	l.restart(func(o *adapter.Options) { o.Config.Kafka = l.newLedger() })
	l.mustPost(l.change("3", "120"))

	l.mustPost(again(older))
	require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
	l.mustPost(copyOf(older))
	require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
}

func TestACopyGetsASharedObjectsNewestStateAlsoFromBehindOtherCopies(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	other := "C0"
	for n := 1; ledger.PartitionOf([]byte(other)) == ledger.PartitionOf([]byte("P1")); n++ {
		other = fmt.Sprint("C", n)
	}
	oldest, old := ofKey(other, l.editing("1", paidBy("5"))), l.editing("2", paidBy("6"))
	for _, e := range []*stream.Event{oldest, old, l.editing("3", paidBy("7")), ofKey(other, l.editing("4", paidBy("8")))} {
		l.mustPost(e)
	}
	for range 4 {
		l.mustPost(copyOf(oldest))
	}

	l.mustPost(copyOf(old))

	require.Equal(t, "0000000008", l.payerOf("P1"))
}

func TestHundredsOfOlderCopiesDoNotHideTheNewestState(t *testing.T) {
	t.Parallel()
	for name, mapping := range map[string]func(testing.TB, string) func(*adapter.Options){"rows": withCompany, "steps": withSteps} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := start(t, fscdtest.Options{}, mapping(t, "0100"))
			l.mustPost(l.editing("first", paidBy("6")))
			var events []*stream.Event
			for n := range 301 {
				d := changeTo(fmt.Sprint(n + 1))
				d.Payer = fmt.Sprint(n + 1)
				events = append(events, l.editing(fmt.Sprint(n), d))
				l.mustPost(events[n])
			}

			for _, e := range events[:300] {
				l.mustPost(copyOf(e))
			}

			require.Equal(t, []string{"301.00"}, l.held("AMOUNT_TOTAL"))
			require.Equal(t, "0000000301", l.payerOf("P1"))
			require.LessOrEqual(t, len(l.entries()[len(l.entries())-1].Steps), 3, "copies must not pile up each other's steps")
		})
	}
}
