package adapter_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter"
	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// withBareRoute adds a route that writes the object without its payer.
func withBareRoute(t testing.TB) func(*adapter.Options) {
	return withMapping(t, fmt.Sprintf(editingMapping, `id: "${event.id}",`, "0100")+`  bare:
    topic: events
    type: bare
    details: event
    object:
      fields: {INSOBJECT: P1, INSOBJECTTYP: "01", PARTNER: "1"}
`)
}

func bare(key string) *stream.Event {
	return ofKey(key, copyOf(event("events", fmt.Sprintf(`{"id": "m%d", "type": "bare"}`, offsets.Add(1)))))
}

func keyIn(partition int32, prefix string) string {
	for n := 0; ; n++ {
		if key := fmt.Sprint(prefix, n); ledger.PartitionOf([]byte(key)) == partition {
			return key
		}
	}
}

// postMany posts events of other keys by the bare route, all in one partition of the ledger.
func (l *rig) postMany(count int) {
	var events []*stream.Event
	for n := range count {
		events = append(events, bare(keyIn(1, fmt.Sprint("M", n%50, "-"))))
	}
	l.postAll(events)()
}

func TestNoNumberOfOtherWritesHidesANewerField(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withBareRoute(t))
	retry := parked(ofKey("K0", l.editing("0", paidBy("6"))))
	first, _ := postedByTwoKeys(l)
	l.postMany(3000)

	for _, old := range []*stream.Event{retry, copyOf(first)} {
		l.mustPost(old)
		require.Equal(t, "0000000008", l.payerOf("P1"))
	}

	l.mustPost(ofKey("K3", l.editing("3", paidBy("9"))))
	l.postMany(300)
	l.mustPost(copyOf(first))
	require.Equal(t, "0000000009", l.payerOf("P1"))
}

// age moves the rig to a new ledger that has the same entries, made some time earlier.
func (l *rig) age(by time.Duration) {
	entries := l.entries()
	l.Close()
	l.Adapter = nil
	l.options.Config.Kafka = l.newLedger()
	var records []kafka.Record
	for _, e := range entries {
		micros := ledger.Stamp(by.Microseconds())
		e.Stamp, e.Event.First = e.Stamp-micros, e.Event.First-micros
		e.At, e.Ended, e.Event.Time = e.At.Add(-by), e.Ended.Add(-by), e.Event.Time.Add(-by)
		record := e.Record(l.options.Config.Kafka.Group)
		record.Time = e.At
		records = append(records, record)
	}
	client, err := kafka.Connect(l.options.Config.Kafka, nil)
	require.NoError(l.t, err)
	defer client.Close()
	for _, record := range records { // one call writes one partition
		require.NoError(l.t, kafka.Append(l.t.Context(), client, record))
	}
	l.restart()
}

func TestAHistoryThatARetryHasReadHidesNothingFromAnOlderCopy(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withBareRoute(t))
	first := ofKey(keyIn(0, "A"), l.editing("1", paidBy("7")))
	l.mustPost(first)
	l.mustPost(ofKey(keyIn(0, "B"), l.editing("2", paidBy("8"))))
	l.mustPost(ofKey(keyIn(1, "C"), l.editing("3", paidBy("9"))))
	l.postMany(300)
	l.age(time.Hour)
	l.postMany(60)
	l.mustPost(parked(bare("R")))

	l.mustPost(copyOf(first))

	require.Equal(t, "0000000009", l.payerOf("P1"))
}

func TestAnErasedEntryDoesNotPassForTheNewest(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	own, other := keyIn(0, "A"), keyIn(0, "B")
	oldest := ofKey(own, l.editing("2", changeTo("170")))
	l.mustPost(ofKey(own, l.editing("1", paidBy("6"))), oldest)
	l.mustPost(ofKey(other, l.editing("3", changeTo("150"))))
	l.mustPost(ofKey(own, l.editing("4", changeTo("120"))))
	for n := range 4 {
		l.mustPost(ofKey(own, l.editing(fmt.Sprint(10+n), details{Policy: "P1", Holder: "1", Endings: []item{{"1", "6", ""}}})))
	}
	l.erase(other)

	l.mustPost(copyOf(oldest))

	require.Equal(t, []string{"120.00"}, l.held("AMOUNT_TOTAL"))
}

func TestALongHistoryKeepsWhatAMendedEventNeeds(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withBareRoute(t))
	first := ofKey("K1", l.editing("1", paidBy("7")))
	l.sap.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "7")})
	l.mustFail(failure.Rejected, first)
	l.mustPost(ofKey("K2", l.editing("2", paidBy("8"))))
	_, err := l.handle(parked(first), parked(ofKey("K1", l.editing("3", paidBy("9")))))
	require.Error(t, err)
	l.postMany(400)

	l.mustFail(failure.Rejected, replayOf(first))

	require.NotEqual(t, "0000000007", l.payerOf("P1"))
}
