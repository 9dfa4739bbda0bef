package journal

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

var (
	noon  = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	order = Order{Ticket: "T1", Who: "ops", Verified: true, Why: "why", At: noon}
	event = kafka.Record{
		Time: time.UnixMilli(noon.UnixMilli()), Key: []byte("P1"), Value: []byte("{\xff"),
		Headers: []kafka.Header{{Name: "h", Value: []byte("v")}, {Name: "null"}},
	}
)

// These are version 1 as users have stored it. They must stay readable, so never change them.
const (
	eventBytes  = "\x80\x88\xf8\x91\xda\x68" + "\x04P1" + "\x04{\xff" + "\x04" + "\x02h\x02v" + "\x08null\x01"
	orderJSON   = `"ticket":"T1","who":"ops","verified":true,"why":"why","at":"2027-01-01T12:00:00Z"`
	statusJSON  = `{"state":"dead","version":2,"attempts":3,"due":"2027-01-01T12:00:00Z","firstTried":"2027-01-01T12:00:00Z","failures":[{"at":"2027-01-01T12:00:00Z","reason":"rejected","code":"Z/1","system":"fscd","error":"no","messages":["m"]}],"incomplete":true,"eventId":"e","memo":"m","late":true,"corrected":true,"omitted":true}`
	requestJSON = `{` + orderJSON + `,"verb":"repost","position":7,"version":2,"forgetMemo":true,"status":{"state":"waiting"},"plan":{"from":5,"delayed":[{"from":1,"to":3}],"key":"UDE=","discarded":[6],"corrected":{"8":"e30="}}}`
	actionJSON  = `{` + orderJSON + `,"format":1,"verb":"replay","outcome":"posted","ended":"2027-01-01T12:00:00Z","event":"hook:t:1:i7","key":"P1","eventId":"e","detail":"d","count":1,"corrected":"e30="}`
	delayJSON   = `{"format":1,"consumer":"hook","topic":"t","partition":1,"spans":[{"from":1,"to":3}]}`
)

func stored(key, document string) kafka.Record {
	return kafka.Record{Key: []byte(key), Value: append(appendBytes([]byte{1}, []byte(document)), eventBytes...)}
}

func TestVersion1OfTheJournal(t *testing.T) {
	t.Parallel()
	waiting := Entry{Position: 7, Event: event, Status: Status{State: Waiting}}
	dead := Entry{Position: ImportedAt(7), Event: event, Status: Status{
		State: Dead, Version: 2, Attempts: 3, Due: noon, FirstTried: noon, Incomplete: true, EventID: "e", Memo: "m", Late: true, Corrected: true, Omitted: true,
		Failures: []Failure{{At: noon, Reason: "rejected", Code: "Z/1", System: "fscd", Error: "no", Messages: []string{"m"}}},
	}}
	request := Request{Order: order, Verb: Repost, Position: 7, Event: event, Version: 2, ForgetMemo: true, Status: &Status{State: Waiting}, Plan: &Plan{
		From: 5, Delayed: []Span{{1, 3}}, Key: []byte("P1"), Discarded: []int64{6}, Corrected: map[int64][]byte{8: []byte("{}")},
	}}
	for _, c := range []struct {
		stored, written kafka.Record
		item            Item
	}{
		{kafka.Record{Key: []byte("event/7"), Value: []byte("\x01\x01" + eventBytes)}, waiting.Record(), Item{Kind: KindEntry, Entry: waiting}},
		{stored("event/i7", statusJSON), dead.Record(), Item{Kind: KindEntry, Entry: dead}},
		{stored("request/T1", requestJSON), request.Record(), Item{Kind: KindRequest, Request: &request}},
		{kafka.Record{Key: []byte("request/T1")}, request.Tombstone(), Item{Kind: KindRequest, Deleted: true, Request: &Request{Order: Order{Ticket: "T1"}}}},
		{stored("checkpoint", `{"offset":9}`), Checkpoint{Offset: 9}.Record(), Item{Kind: KindCheckpoint, Checkpoint: Checkpoint{Offset: 9}}},
	} {
		for _, record := range []kafka.Record{c.stored, c.written} {
			item, err := Decode(&record)
			require.NoError(t, err)
			require.Equal(t, c.item, item)
			require.Equal(t, c.stored.Key, record.Key)
		}
	}
}

func TestVersion1OfHistoryAndDelays(t *testing.T) {
	t.Parallel()
	consumer := Consumer{Base: "g", Name: "hook"}
	action, err := DecodeAction(&kafka.Record{Value: []byte(actionJSON)})
	require.NoError(t, err)
	require.Equal(t, &ID{Consumer: "hook", Topic: "t", Partition: 1, Position: ImportedAt(7)}, action.Event)
	require.JSONEq(t, actionJSON, string(action.Record(consumer).Value))

	delay, err := DecodeDelay(&kafka.Record{Value: []byte(delayJSON)})
	require.NoError(t, err)
	require.Equal(t, Delay{Format: 1, Consumer: "hook", Topic: "t", Partition: 1, Spans: []Span{{1, 3}}}, delay)
}

func TestWhatCannotBeReadIsNamedAndNeverSkipped(t *testing.T) {
	t.Parallel()
	whole := stored("event/7", statusJSON)
	for length := range len(whole.Value) {
		_, err := Decode(&kafka.Record{Key: whole.Key, Value: whole.Value[:length]})
		require.ErrorContains(t, err, "cut short")
	}
	_, err := Decode(&kafka.Record{Topic: "g.t.retry", Offset: 3, Key: whole.Key, Value: []byte{2}})
	require.ErrorContains(t, err, `g.t.retry partition 0 offset 3 (key "event/7"): format version 2 is not known`)
	_, err = Decode(&kafka.Record{Key: []byte("P1"), Value: []byte("{}")})
	require.ErrorContains(t, err, "only fscd-adapter may write")
	_, err = DecodeAction(&kafka.Record{Value: []byte(`{"format":2}`)})
	require.ErrorContains(t, err, "format version 2")
}

func TestDeadLetterKeepsTheRecordAndGathersNoHeaders(t *testing.T) {
	t.Parallel()
	entry := Entry{Position: 7, Event: event, Status: Status{State: Dead, Attempts: 1, Failures: []Failure{{Reason: "mapping", Error: "no"}}}}
	id := ID{Topic: "t", Partition: 1, Position: 7}

	first := entry.DeadLetter(Consumer{Base: "g"}, id)
	entry.Event.Headers = first.Headers
	second := entry.DeadLetter(Consumer{Base: "g"}, id)

	require.Equal(t, first, second)
	require.Equal(t, kafka.Record{Topic: "g.t.dlq", Partition: 1, Key: event.Key, Value: event.Value, Headers: first.Headers}, first)
	for name, value := range map[string]string{"h": "v", "fscd-adapter-format": "1", "fscd-adapter-id": "t:1:7", "fscd-adapter-reason": "mapping", "fscd-adapter-error": "no"} {
		require.Equal(t, value, string(first.Header(name)))
	}
}

func TestDeadLetterComesBackFromItsCopyAsLateOnlyIfItWas(t *testing.T) {
	t.Parallel()
	for _, want := range []struct {
		position Position
		late     bool
	}{{7, false}, {ImportedAt(7), false}, {ImportedAt(7), true}} {
		entry := Entry{Position: want.position, Event: event, Status: Status{State: Dead, Late: want.late}}
		copied := entry.DeadLetter(Consumer{Base: "g"}, ID{Topic: "t", Position: want.position})

		_, back, ours := FromDeadLetter(&copied)

		require.True(t, ours)
		require.Equal(t, want.late, back.Status.Late, want)
	}
}

func TestResentEventComesBackFromItsCopyWithItsAge(t *testing.T) {
	t.Parallel()
	happened := kafka.Header{Name: HeaderPrefix + "happened", Value: []byte("2027-01-02T03:04:05Z")}
	entry := Entry{Position: 7, Event: event, Status: Status{State: Dead}}
	entry.Event.Headers = []kafka.Header{{Name: LateHeader, Value: []byte("true")}, happened}
	copied := entry.DeadLetter(Consumer{Base: "g"}, ID{Topic: "t", Position: 7})

	_, back, ours := FromDeadLetter(&copied)

	require.True(t, ours)
	require.True(t, back.Status.Late, "its replay would undo newer events")
	require.Equal(t, []kafka.Header{happened}, back.Event.Headers)
}

func TestIDsThatAreNotOnesAreRefused(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"", "t:1", ":1:2", "t:-1:2", "t:1:-2", "t:1:i", "a:b:c:1:2", "t:1:4611686018427387904"} {
		_, err := ParseID(text)
		require.ErrorContains(t, err, "looks like ipm.events:3:1042", text)
	}
}
