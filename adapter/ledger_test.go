package adapter_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fscd-adapter/fscd-adapter/adapter"
	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// editingMapping takes a policy's details. Its %s are the id rule and the company code.
const editingMapping = `version: 1
topics:
  events: {%s type: "${event.type}"}
routes:
  editing:
    topic: events
    type: editing
    details: {source: ipm, path: "/editings/${event.id}"}
    object:
      fields: {INSOBJECT: "${details.policy}", INSOBJECTTYP: "01", PARTNER: "${details.holder}", ALT_PARTNER: '${details.payer ?? ""}'}
    items:
      - each: details.items
        fields: {GPART: "${details.holder}", VTREF: "${details.policy}", POSNR: "${item.number}", AMOUNT_TOTAL: "${item.amount}", CURR: EUR, CCODE: "%s"}
      - each: details.changes
        fields: {AKTYP: "02", GPART: "${item.holder}", VTREF: "${details.policy}", POSNR: "${item.number}", AMOUNT_TOTAL: "${item.amount}", CURR: EUR}
      - each: details.endings
        fields: {AKTYP: "02", GPART: "${item.holder}", VTREF: "${details.policy}", POSNR: "${item.number}", PMEND: "2027-06-30"}
`

func withCompany(t testing.TB, code string) func(*adapter.Options) {
	return withMapping(t, fmt.Sprintf(editingMapping, `id: "${event.id}",`, code))
}

// details are those of editingMapping.
type details struct {
	Policy  string `json:"policy"`
	Holder  string `json:"holder"`
	Payer   string `json:"payer,omitempty"`
	Items   []item `json:"items"`
	Changes []item `json:"changes"`
	Endings []item `json:"endings"`
}

type item struct {
	Holder string `json:"holder"`
	Number string `json:"number"`
	Amount string `json:"amount"`
}

func premium(holder, number, amount string) details {
	return details{Policy: "P1", Holder: holder, Items: []item{{Number: number, Amount: amount}}}
}

func (l *rig) describe(id string, d details) {
	for _, list := range []*[]item{&d.Items, &d.Changes, &d.Endings} {
		*list = append([]item{}, *list...)
	}
	text, err := json.Marshal(d)
	require.NoError(l.t, err)
	l.ipm.Add("/editings/"+id, text)
}

var offsets atomic.Int64

// editing serves an event's details, and returns it as the next record of its policy.
func (l *rig) editing(id string, d details) *stream.Event {
	l.describe(id, d)
	e := event("events", `{"id": "`+id+`", "type": "editing"}`)
	e.Key = []byte(d.Policy)
	return copyOf(e)
}

// copyOf is the event as the source publishes it once more.
func copyOf(e *stream.Event) *stream.Event {
	copied := event(e.Topic, string(e.Value))
	copied.Key, copied.Offset, copied.Time, copied.Published = e.Key, offsets.Add(1), time.Now(), time.Now()
	return copied
}

// again is the same record after a restart, or on the retry topic.
func again(e *stream.Event) *stream.Event {
	return &stream.Event{Record: e.Record, Memo: e.Memo, Mapped: e.Report.Mapped, Published: time.Now()}
}

func replayOf(e *stream.Event) *stream.Event {
	replay := again(e)
	replay.Parked, replay.Replayed = true, true
	return replay
}

func (l *rig) mustPost(events ...*stream.Event) {
	l.t.Helper()
	done, err := l.handle(events...)
	require.NoError(l.t, err)
	require.Len(l.t, events, done)
}

func (l *rig) mustFail(reason failure.Reason, e *stream.Event) (text string) {
	l.t.Helper()
	_, err := l.handle(e)
	require.Error(l.t, err)
	require.Equal(l.t, reason, failure.Of(err).Reason, "%v", err)
	return err.Error()
}

// held returns one field of every item that FS-CD has.
func (l *rig) held(field string) (values []string) {
	for _, row := range l.sap.Items() {
		values = append(values, row.Get(field))
	}
	return values
}

func (l *rig) breakLedger() (mend func()) {
	return l.broker.Fake.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.Produce}, Topic: ledger.Topic(l.options.Config.Kafka.Group), Err: kerr.TopicAuthorizationFailed, Count: -1,
	}).Remove
}

// crash ends the adapter when FS-CD gets its nth call with rows, so that the ledger never has an answer.
func (l *rig) crash(nth int32, takesEffect bool, events ...*stream.Event) (done int) {
	l.t.Helper()
	ctx, kill := context.WithCancel(l.t.Context())
	defer kill()
	var calls atomic.Int32
	mend := make(chan func(), 1)
	l.sap.OnCall(func(call fscdtest.Call) fscdtest.Fault {
		if len(call.Rows) == 0 && call.Function == "" || calls.Add(1) != nth {
			return fscdtest.Fault{}
		}
		mend <- l.breakLedger()
		kill()
		return fscdtest.Fault{TakeEffect: takesEffect, Drop: true}
	})
	done, _ = stream.Deliver(ctx, l, events)
	l.sap.OnCall(nil)
	if len(mend) > 0 {
		(<-mend)()
	}
	l.restart()
	return done
}

// gateways runs a story with a look-up, and as on a stock SAP: over SOAP, with terse errors and no sure rollback.
func gateways(t *testing.T, story func(t *testing.T, l *rig)) {
	t.Parallel()
	t.Run("look-up", func(t *testing.T) {
		t.Parallel()
		story(t, start(t, fscdtest.Options{}, withCompany(t, "0100")))
	})
	t.Run("stock SAP", func(t *testing.T) {
		t.Parallel()
		story(t, start(t, stockSAP, withCompany(t, "0100"), overSOAP))
	})
}

var stockSAP = fscdtest.Options{Naming: fscdtest.NameNothing, FirstErrorOnly: true}

func overSOAP(o *adapter.Options) { o.Config.FSCD.Protocol = "soap" }

func TestCrashAndAMergedPolicyholderPostOnce(t *testing.T) {
	gateways(t, func(t *testing.T, l *rig) {
		e := l.editing("1", premium("1", "1", "200"))
		require.Zero(t, l.crash(2, true, e))
		l.describe("1", premium("2", "1", "200"))

		redelivered := again(e)
		l.mustPost(redelivered)

		require.Equal(t, []string{"0000000001"}, l.held("GPART"))
		require.Equal(t, []string{"1"}, redelivered.Report.Duplicates)
	})
}

func TestCopyIsSentAsRecordedWhateverHasChanged(t *testing.T) {
	gateways(t, func(t *testing.T, l *rig) {
		e := l.editing("1", premium("1", "1", "200"))
		l.mustPost(e, copyOf(e))
		require.Empty(t, e.Report.Duplicates)
		l.restart(withCompany(t, "0200"))
		l.ipm.Unplug()

		l.mustPost(copyOf(e))
		l.sap.Restore(fscdtest.Mark{})
		l.mustPost(copyOf(e))

		require.Equal(t, []string{"0100"}, l.held("CCODE"))
	})
}

func TestCopyDoesNotBringARemovedPayerBack(t *testing.T) {
	gateways(t, func(t *testing.T, l *rig) {
		withPayer := premium("1", "1", "200")
		withPayer.Payer = "7"
		first := l.editing("1", withPayer)
		l.mustPost(first)
		l.mustPost(l.editing("2", premium("2", "2", "200")))
		written := len(l.sap.ObjectLog())

		l.mustPost(copyOf(first))
		for _, write := range l.sap.ObjectLog()[written:] {
			require.Empty(t, write.Row.Get("ALT_PARTNER"))
		}
		l.sap.Restore(fscdtest.Mark{})
		l.mustPost(copyOf(first))

		object := l.sap.Objects()["P1"]
		require.Equal(t, []string{"0000000002", ""}, []string{object.Get("PARTNER"), object.Get("ALT_PARTNER")})
		require.Equal(t, []string{"0000000001"}, l.held("GPART"), "the item needs its own partner on the object")
	})
}

func TestReplayUndoesNoLaterWriteUnderAnotherKey(t *testing.T) {
	gateways(t, func(t *testing.T, l *rig) {
		withPayer := premium("1", "1", "oops")
		withPayer.Payer = "7"
		older, newer := l.editing("1", withPayer), l.editing("2", premium("1", "2", "200"))
		older.Key, newer.Key, older.Time = []byte("3f2a"), []byte("9c1e"), newer.Time.Add(-time.Second)
		l.mustFail(failure.Mapping, older)
		l.mustPost(newer)
		withPayer.Items[0].Amount = "100"
		l.describe("1", withPayer)

		l.mustPost(replayOf(older))

		require.Empty(t, l.sap.Objects()["P1"].Get("ALT_PARTNER"))
		require.Equal(t, 2, l.sap.ItemCount())
	})
}

func TestAnotherItemUnderAUsedIdentityIsAConflict(t *testing.T) {
	for name, second := range map[string]func(*testing.T, *rig) *stream.Event{
		"AMOUNT_TOTAL": func(_ *testing.T, l *rig) *stream.Event { return l.editing("2", premium("1", "1", "150")) },
		"CCODE": func(t *testing.T, l *rig) *stream.Event {
			l.restart(withCompany(t, "0200"))
			e := l.editing("2", premium("1", "1", "200"))
			e.Key = []byte("another key")
			return e
		},
	} {
		t.Run(name, func(t *testing.T) {
			gateways(t, func(t *testing.T, l *rig) {
				first := l.editing("1", premium("1", "1", "200"))
				l.mustPost(first)

				_, err := l.handle(second(t, l))

				require.True(t, failure.Is(err, failure.Permanent))
				require.Equal(t, failure.Conflict, failure.Of(err).Reason)
				require.Equal(t, name, failure.Of(err).Code)
				l.mustPost(copyOf(first))
			})
		})
	}
}

func TestTwoEventsMayGiveTheSameItem(t *testing.T) {
	gateways(t, func(t *testing.T, l *rig) {
		l.mustPost(l.editing("1", premium("1", "1", "200")), l.editing("2", premium("1", "1", "200")))
		require.Equal(t, 1, l.sap.ItemCount())
	})
}

func TestLookUpThatHasWorkedIsNotDropped(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"), func(o *adapter.Options) { o.LookUpWorked = new(atomic.Bool) })
	first := l.editing("1", premium("1", "1", "200"))
	l.mustPost(first, copyOf(first))
	l.restart(func(o *adapter.Options) { o.Config.Kafka = l.newLedger() })
	l.sap.Configure(func(o *fscdtest.Options) { o.NoLookUp = true })

	failed := make(chan error)
	go func() {
		_, err := l.handle(l.editing("2", premium("1", "1", "150")))
		failed <- err
	}()
	l.awaitDown("fscd")
	l.sap.Configure(func(o *fscdtest.Options) { o.NoLookUp = false })

	require.Equal(t, failure.Conflict, failure.Of(<-failed).Reason)
}

func TestChangesBesideARedeliveredItemAreApplied(t *testing.T) {
	gateways(t, func(t *testing.T, l *rig) {
		three := premium("1", "1", "100")
		three.Items = append(three.Items, item{Number: "2", Amount: "200"}, item{Number: "3", Amount: "300"})
		l.mustPost(l.editing("1", three))
		mixed := premium("1", "1", "100")
		mixed.Endings, mixed.Changes = []item{{Holder: "1", Number: "2"}}, []item{{"1", "3", "250"}}

		l.mustPost(l.editing("2", mixed))

		require.Equal(t, []string{"100.00", "200.00", "250.00"}, l.held("AMOUNT_TOTAL"))
		require.Equal(t, []string{"", "2027-06-30", ""}, l.held("PMEND"))
	})
}

func TestRepeatsOfAChangedItemHaveNoEffect(t *testing.T) {
	gateways(t, func(t *testing.T, l *rig) {
		change := func(id, amount string) *stream.Event {
			return l.editing(id, details{Policy: "P1", Holder: "1", Changes: []item{{"1", "1", amount}}})
		}
		events := []*stream.Event{l.editing("1", premium("1", "1", "200")), change("2", "150"), change("3", "120")}
		l.mustPost(events...)
		written := len(l.sap.ItemLog())

		l.mustPost(copyOf(events[1]), copyOf(events[0]))

		require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
		for _, write := range l.sap.ItemLog()[written:] {
			require.Equal(t, "120.00", write.Row.Get("AMOUNT_TOTAL"))
		}
	})
}

func TestMendedEventIsPostedUnlessItsEarlierVersionWasStored(t *testing.T) {
	t.Parallel()
	for name, partial := range map[string]bool{"rolled back": false, "partly stored": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gateway := stockSAP
			gateway.PartialCommit = partial
			l := start(t, gateway, withCompany(t, "0100"), overSOAP)
			two := premium("1", "1", "100")
			two.Items = append(two.Items, item{Number: "2", Amount: "200"})
			lift := l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "2")})
			e := l.editing("1", two)
			l.mustFail(failure.Rejected, e)
			lift()

			two.Holder = "2"
			l.describe("1", two)
			l.mustFail(failure.IdentityChanged, replayOf(e))

			two.Holder = "1"
			l.describe("1", two)
			l.restart(withCompany(t, "0200"))
			if !partial {
				l.mustPost(replayOf(e))
				require.Equal(t, []string{"0200", "0200"}, l.held("CCODE"))
				return
			}
			l.mustFail(failure.Conflict, replayOf(e))
		})
	}
}

func TestAcceptedNewIdentitiesAreOnRecordAndHoldForLaterAttempts(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	e := l.editing("1", premium("1", "1", "200"))
	l.crash(2, false, e)
	l.describe("1", premium("2", "1", "200"))
	shown := replayOf(e)
	l.mustFail(failure.IdentityChanged, shown)
	lift := l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "1")})
	accepted := replayOf(shown)
	accepted.AcceptNewIdentities = true
	l.mustFail(failure.Rejected, accepted)
	lift()

	l.mustPost(again(e))

	require.Equal(t, []string{"0000000002"}, l.held("GPART"))
	require.True(t, slices.ContainsFunc(l.entries(), func(entry *ledger.Entry) bool { return entry.NewIdentities }))
}

func TestAcceptedNewIdentitiesDoNotCoverWhatTheirOwnReplayHasSent(t *testing.T) {
	t.Parallel()
	l := start(t, stockSAP, withCompany(t, "0100"), overSOAP)
	twoItems := func(holder string) details {
		return details{Policy: "P1", Holder: holder, Items: []item{{Number: "1", Amount: "100"}, {Number: "2", Amount: "200"}}}
	}
	e := l.editing("1", twoItems("1"))
	l.crash(2, false, e)
	l.describe("1", twoItems("2"))
	shown, asked := replayOf(e), time.Now()
	l.mustFail(failure.IdentityChanged, shown)

	// A crash has the replay made twice. Its first attempt may leave an item, and its second sends none.
	var accepted *stream.Event
	for _, rejection := range []fscdtest.Rejection{{Match: fscdtest.Where("POSNR", "2")}, {Objects: true, Match: fscdtest.Where("INSOBJECT", "P1")}} {
		lift := l.sap.Reject(rejection)
		accepted = replayOf(shown)
		accepted.AcceptNewIdentities, accepted.Requested = true, asked
		l.mustFail(failure.Rejected, accepted)
		lift()
	}

	l.describe("1", twoItems("3"))
	l.mustFail(failure.IdentityChanged, replayOf(accepted))
}

func TestEqualBytesWithNoIDAreMappedAfreshButNotUnderAnotherPartner(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withMapping(t, fmt.Sprintf(editingMapping, "", "0100")))
	first := l.editing("1", premium("1", "1", "200"))
	l.mustPost(first)
	l.mustPost(l.editing("1", premium("1", "2", "200")))
	require.Equal(t, []string{"1", "2"}, l.held("POSNR"))

	l.mustFail(failure.IdentityChanged, l.editing("1", premium("2", "1", "200")))
	l.mustPost(again(first))

	require.Equal(t, 2, l.sap.ItemCount())
}

func TestCopyFromBeforeADiscardStaysOut(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	e := l.editing("1", premium("1", "1", "oops"))
	early := copyOf(e)
	l.mustFail(failure.Mapping, e)
	client, err := kafka.Connect(l.options.Config.Kafka, nil)
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, kafka.Append(t.Context(), client, *l.Observe(stream.Outcome{Event: e, Result: stream.Discarded})))
	l.describe("1", premium("1", "1", "200"))

	l.mustPost(early)
	require.True(t, early.Report.Ignored)
	require.Zero(t, l.sap.ItemCount())

	l.mustPost(copyOf(e))
	require.Equal(t, 1, l.sap.ItemCount())
}

func TestNothingIsSentWhileTheLedgerCannotBeWritten(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	mend := l.breakLedger()
	finished := l.postAll([]*stream.Event{l.editing("1", premium("1", "1", "200"))})

	l.awaitDown("ledger")
	require.Zero(t, l.sap.Stats().Calls)
	mend()

	finished()
	require.Equal(t, 1, l.sap.ItemCount())
}

// It keeps a core busy, so it does not run in parallel.
func TestRepeatsNeedFewCallsWithoutALookUpAndAreAllPostedAfterARestore(t *testing.T) {
	l := start(t, stockSAP, overSOAP)
	l.sap.Configure(func(o *fscdtest.Options) { o.CallLatency = 20 * time.Millisecond })
	generated := sourcetest.BillingRun(1, 600)
	calls := func(events []sourcetest.Event) (items int32) {
		var count atomic.Int32
		l.sap.OnCall(func(call fscdtest.Call) (none fscdtest.Fault) {
			if call.Operation == fscdtest.CreateItems {
				count.Add(1)
			}
			return none
		})
		l.postAll(l.serve(events...))()
		return count.Load()
	}
	first := calls(generated[:300])
	backup := l.sap.Mark()
	first += calls(generated[300:])

	require.LessOrEqual(t, calls(generated), first, "one question for each call that stored them")

	l.sap.Restore(backup)
	calls(generated)
	require.NoError(t, sourcetest.CheckFSCD(l.sap, generated, nil))
}

func TestItemThatWasPostedAgainDoesNotVouchForItsFirstCall(t *testing.T) {
	t.Parallel()
	l := start(t, stockSAP, withCompany(t, "0100"), func(o *adapter.Options) { o.Config.FSCD.SkipLookUp = true })
	first, second := l.editing("1", premium("1", "1", "100")), l.editing("2", premium("1", "2", "200"))
	l.mustPost(first, second)
	require.Equal(t, l.sap.ItemLog()[0].Call, l.sap.ItemLog()[1].Call)
	l.sap.Restore(fscdtest.Mark{})
	l.crash(2, true, copyOf(first))

	l.mustPost(copyOf(first), copyOf(second))

	require.Equal(t, []string{"1", "2"}, l.held("POSNR"))
}

// panicking is a site's own client with a bug that one item triggers.
type panicking struct{ fscd.Client }

func (c panicking) CreateItems(ctx context.Context, items []fscd.Row) (fscd.Reply, error) {
	if slices.ContainsFunc(items, fscdtest.Where("POSNR", "2")) {
		panic("a bug")
	}
	return c.Client.CreateItems(ctx, items)
}

func TestPanicOfASitesClientIsItsEventsFailure(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.restart(func(o *adapter.Options) { o.Client = panicking{o.Client} })

	done, err := l.handle(l.editing("1", premium("1", "1", "100")), l.editing("2", premium("1", "2", "100")))

	require.Equal(t, 1, done)
	require.ErrorIs(t, err, failure.ErrPanic)
	require.True(t, failure.Is(err, failure.Retry))
}

// It keeps a core busy, so it does not run in parallel.
func TestEventWithManyItemsIsRecordedAndRepeated(t *testing.T) {
	l := start(t, stockSAP, withCompany(t, "0100"), overSOAP)
	many := details{Policy: "P1", Holder: "1"}
	for n := range 3000 {
		many.Items = append(many.Items, item{Number: fmt.Sprint(n + 1), Amount: "1"})
	}
	e := l.editing("1", many)
	l.mustPost(e)
	l.ipm.Fail(sourcetest.Status(http.StatusServiceUnavailable))
	before := l.sap.Stats().Calls

	l.mustPost(copyOf(e))

	require.Equal(t, 3000, l.sap.ItemCount())
	require.LessOrEqual(t, l.sap.Stats().Calls-before, 2*before)
}

func TestAReplayThatIsCutOffGoesOnAsRecorded(t *testing.T) {
	gateways(t, func(t *testing.T, l *rig) {
		e := l.editing("1", premium("1", "1", "10"))
		requested := time.Now()
		replay := func() *stream.Event {
			replayed := replayOf(e)
			replayed.Requested = requested
			return replayed
		}
		require.Zero(t, l.crash(2, true, replay()))
		l.describe("1", premium("2", "1", "10"))

		l.mustPost(replay())

		require.Equal(t, []string{"0000000001"}, l.held("GPART"))
	})
}
