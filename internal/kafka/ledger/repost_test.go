package ledger

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

// reposting is a ledger that a test writes by hand, with no index.
type reposting struct {
	Reader

	t     *testing.T
	began time.Time
	stamp Stamp
	// discarded is the plan's.
	discarded []int64
}

func newReposting(t *testing.T) *reposting {
	t.Parallel()
	broker := kafkatest.Embedded(t)
	client, err := kafka.Connect(broker.Config(), nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	broker.CreateTopic(Topic("g"), Partitions, nil)
	return &reposting{Reader: Reader{client, "g"}, t: t, began: time.Now().Add(-1000 * time.Hour)}
}

func (r *reposting) at(hour int) time.Time { return r.began.Add(time.Duration(hour) * time.Hour) }

// write takes a name such as "a1", whose first letter is the key and whose digit gives the order of first sending.
func (r *reposting) write(hour int, name string, offset int64, outcome Outcome, changes ...func(*Entry)) {
	r.stamp++
	entry := Entry{ID: name + string(rune('A'+r.stamp)), Stamp: r.stamp, At: r.at(hour), Outcome: outcome, Event: Event{
		Topic: "t", Offset: offset, Time: r.began, Key: []byte(name[:1]), ID: name, Digest: Digest(name), First: Stamp(name[1]),
	}}
	for _, change := range changes {
		change(&entry)
	}
	record := entry.Record("g")
	record.Time = entry.At
	require.NoError(r.t, kafka.Append(r.t.Context(), r.Client, record))
}

func reposted(entry *Entry) { entry.Reposted = true }

// repost returns the events' ids by position, and what is finished. It adds them to parked, which has keys.
func (r *reposting) repost(since int, replaced time.Time, parked map[journal.Position]string) (map[journal.Position]string, []journal.Span) {
	scope := journal.Scope{Topic: "t", Partitions: 1, Plan: &journal.Plan{Since: r.at(since), Discarded: r.discarded}, Replaced: replaced}
	scope.Holder = func(position journal.Position) (string, time.Time, bool) {
		key, found := parked[position]
		return key, r.began, found
	}
	ids := map[journal.Position]string{}
	finished, err := Reposts("g")(r.t.Context(), r.Client, scope, func(event *journal.Entry) error {
		entry, err := Decode(&event.Event)
		ids[event.Position], parked[event.Position] = entry.Event.ID, string(event.Event.Key)
		return err
	})
	require.NoError(r.t, err)
	return ids, finished
}

func TestARepostSelectsByWhenAnEventWasPosted(t *testing.T) {
	r := newReposting(t)
	r.write(1, "a1", 0, Posted)
	r.write(1, "b1", 1, Refused)
	r.write(3, "b1", 1, Posted)
	r.write(3, "c1", 2, Ignored)
	r.write(3, "d1", 3, Sending)
	r.write(3, "e1", 4, Posted)
	r.write(4, "e1", 7, Discarded, reposted)
	r.write(4, "f1", 5, Discarded)
	r.write(5, "f1", 8, Posted) // the source has sent it again
	r.write(5, "g1", 9, Posted)

	ids, finished := r.repost(2, time.Time{}, map[journal.Position]string{9: "g"})

	assert.Equal(t, map[journal.Position]string{1: "b1", 8: "f1"}, ids)
	assert.Equal(t, []journal.Span{{From: 1, To: 3}, {From: 4, To: 6}, {From: 7, To: 10}}, finished)
}

func TestARepostKeepsAKeysOrderHoweverOftenItsEventsWerePosted(t *testing.T) {
	r := newReposting(t)
	r.write(1, "a1", 1, Posted)
	r.write(1, "a2", 2, Posted)
	r.write(1, "a2", 2, Posted, func(entry *Entry) { entry.Event.First++ }) // by an owner that missed the other's entry
	r.write(1, "b1", 9, Posted)                                             // a copy
	r.write(2, "b1", 3, Posted)                                             // an earlier repost
	r.write(2, "b2", 4, Posted)

	ids, _ := r.repost(0, time.Time{}, map[journal.Position]string{})

	assert.Equal(t, map[journal.Position]string{1: "a1", 2: "a2", 3: "b1", 4: "b2"}, ids)
}

func TestAnEventThatWasPostedAgainOutlastsTheDiscardOfItsRepost(t *testing.T) {
	r := newReposting(t)
	r.write(1, "a1", 1, Posted)
	r.write(1, "b1", 2, Posted)
	r.write(2, "a1", 1, Discarded, reposted)
	r.write(3, "a1", 9, Posted) // the source has sent it again
	// The history has that discard, and one by a release without the ledger.
	r.discarded = []int64{1, 2}

	ids, _ := r.repost(0, time.Time{}, map[journal.Position]string{})

	assert.Equal(t, map[journal.Position]string{1: "a1"}, ids)
}

func TestARepostsMoneyIncludesThatOfSteps(t *testing.T) {
	r := newReposting(t)
	r.write(3, "a1", 0, Posted, func(entry *Entry) {
		entry.Steps = NewSteps([]fscd.Step{{Name: "pay", Amount: "250.00", Currency: "EUR"}})
	})
	shares := []*Share{{Scope: journal.Scope{
		Topic: "t", Partitions: 1, Plan: &journal.Plan{Since: r.at(2)},
		Holder: func(journal.Position) (string, time.Time, bool) { return "", time.Time{}, false },
	}}}
	require.NoError(t, r.Select(t.Context(), r.at(2), shares))

	money, err := r.Money(t.Context(), shares)

	require.NoError(t, err)
	assert.Equal(t, "250.00 EUR debit", money.Sides())
}

func TestEventsOfAnEarlierLogGoFirstAndTakeNoOthersPlace(t *testing.T) {
	r := newReposting(t)
	imported := journal.ImportedAt
	r.write(1, "a1", 7, Posted)
	r.write(2, "a2", 0, Posted) // in the log that followed
	r.write(2, "b3", int64(imported(7)), Posted)
	r.write(4, "a4", 0, Posted)
	parked := map[journal.Position]string{imported(8): "z"}

	ids, finished := r.repost(0, r.at(3), parked)

	assert.Equal(t, map[journal.Position]string{imported(7): "a1", imported(9): "a2", imported(10): "b3", 0: "a4"}, ids)
	assert.Equal(t, []journal.Span{{From: int64(imported(7)), To: int64(imported(8))}, {From: 0, To: 1}}, finished)
	again, _ := r.repost(0, r.at(3), parked)
	assert.Empty(t, again, "an owner that takes the request up after a crash parks nothing twice")
}

func TestALateEventWithNoObjectGoesAfterThoseThatItFollowed(t *testing.T) {
	r := newReposting(t)
	imported, late := journal.ImportedAt, func(entry *Entry) { entry.Event.Late = true }
	noID := func(entry *Entry) { entry.Event.ID = "" }
	r.write(1, "a1", 10, Posted)
	r.write(1, "b1", 11, Posted)
	r.write(1, "c1", 12, Posted, noID)
	r.write(2, "a2", int64(imported(7)), Posted, late)
	r.write(2, "b2", 3, Posted, late) // recovered
	r.write(2, "c2", int64(imported(20)), Posted, late)
	r.write(3, "a3", 13, Posted)
	r.write(4, "c1", int64(imported(12)), Discarded, noID, reposted)
	parked := map[journal.Position]string{}

	ids, _ := r.repost(0, time.Time{}, parked)

	assert.Equal(t, map[journal.Position]string{
		imported(10): "a1", imported(13): "a2", 13: "a3", imported(11): "b1", imported(14): "b2", imported(20): "c2",
	}, ids)
	again, _ := r.repost(0, time.Time{}, parked)
	assert.Empty(t, again)
}

func TestTheLastOffsetBeforeATimeIsFoundHoweverLongAgo(t *testing.T) {
	r := newReposting(t)
	r.write(1, "a1", 4, Posted)
	r.write(300, "a2", 5, Posted)
	r.write(950, "a3", 6, Posted)
	quiet, unknown := &Share{Scope: journal.Scope{Topic: "t", Partitions: 1}}, &Share{Scope: journal.Scope{Topic: "other", Partitions: 1}}
	extent, err := r.Extent(t.Context())
	require.NoError(t, err)

	last, err := r.LastBefore(t.Context(), r.at(900), extent.Began, []*Share{quiet, unknown})

	require.NoError(t, err)
	assert.Equal(t, map[*Share]int64{quiet: 5}, last)
	assert.Zero(t, extent.Expired)
}
