package check

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake/laketest"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/summary"
)

const twinID = "sha256:00"

func twinCommit(rowID string, at int) lake.Commit {
	row := commit(twinID, at)
	row.RowID, row.Digest = rowID, lake.DigestOfRow(rowID)
	return row
}

func twinRecord(at int, offset int64) lake.Record {
	row := record(twinID, at, offset)
	row.Digest = lake.DigestAt(row.Position)
	return row
}

// twinReceipt is written at one time for the record of another.
func twinReceipt(published, at int, offset int64, result string) lake.Receipt {
	row := receipt(twinID, at, offset, result)
	row.Digest, row.EventAt = lake.DigestAt(row.Position), minute(published)
	return row
}

// postTwin takes one more twin all the way, and checks once the outbox's witness is past it.
func (s story) postTwin(rowID string, at int, offset int64) summary.Summary {
	s.records(at, twinRecord(at, offset))
	s.receipts(at, twinReceipt(at, at, offset, "posted"))
	s.check(at)
	s.commits(at+1, twinCommit(rowID, at))
	s.idle(at + 1)
	return s.check(at + 1)
}

func TestAPostedTwinHidesNoOther(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	s.pass(3)
	s.commits(1, twinCommit("1", 1), twinCommit("2", 1), twinCommit("3", 1), twinCommit("4", 1))
	s.records(1, twinRecord(1, 0), twinRecord(1, 1), twinRecord(1, 2))
	s.receipts(1, twinReceipt(1, 1, 0, "posted"), twinReceipt(1, 1, 2, "dead"))
	s.idle(7)
	assert.Equal(t, summary.Figures{Events: 4, Posted: 1, Stuck: 1, Missing: 2}, s.check(7).Figures)

	s.idle(20)
	s.check(20)
	s.receipts(21, twinReceipt(1, 21, 2, "posted"))
	assert.Equal(t, summary.Figures{Events: 4, Posted: 2, Missing: 2}, s.check(21).Figures, "a replay is no other twin's record")

	report := s.postTwin("later", 22, 3)
	assert.Equal(t, summary.Figures{Events: 5, Posted: 3, Missing: 2}, report.Figures)
	assert.Contains(t, []string{report.Gaps[0].Detail, report.Gaps[1].Detail}, "outbox row 4")
}

func TestADismissedTwinTakesNoLaterOnesRecord(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	s.commits(1, twinCommit("lost", 1))
	s.idle(7)
	s.dismiss(twinID)

	assert.Equal(t, summary.Figures{Events: 2, Posted: 1, Dismissed: 1}, s.postTwin("later", 8, 0).Figures)
}

func TestATwinThatIsSentAgainIsPostedByItsNewRecord(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	s.pass(1)
	s.commits(1, twinCommit("dropped", 1), twinCommit("lost", 1))
	s.records(1, twinRecord(1, 0))
	s.idle(7)
	result := s.result()
	for _, gap := range result.Gaps() {
		gap.Recoveries++
	}
	require.NoError(t, result.Save(t.Context()))

	for offset := int64(1); offset <= 2; offset++ {
		late := twinRecord(8, offset)
		late.Late = true
		s.records(8, late)
		s.receipts(8, twinReceipt(1, 8, offset, "posted"))

		assert.Equal(t, summary.Figures{Events: 2, Posted: int(offset), Missing: 2 - int(offset)}, s.check(8).Figures)
	}
}

func TestATwinWhoseRecordWasNotWitnessedIsKnownByItsReceipt(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	s.check(0)
	s.commits(500, twinCommit("posted", 1), twinCommit("lost", 1))
	s.records(500)
	s.check(500)
	s.receipts(501, twinReceipt(1, 1, 0, "posted"))
	s.idle(502)

	assert.Equal(t, summary.Figures{Events: 2, Posted: 1, Missing: 1}, s.check(502).Figures)
}

func TestTwinsAreFollowedIntoAMirrorWithOtherOffsets(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	s.records(1, twinRecord(1, 10), twinRecord(1, 11), twinRecord(1, 12))
	s.receipts(1, twinReceipt(1, 1, 10, "dead"), twinReceipt(1, 1, 11, "waiting"))
	s.idle(20)
	s.check(20)
	s.note(lake.Kafka, func(p *lake.Progress) { p.Logs = map[string]lake.Log{laketest.Topic: {Replaced: minute(21).Time()}} })

	s.records(22, twinRecord(1, 2))
	assert.Equal(t, 3, s.check(22).Figures.Events)
	s.receipts(23, twinReceipt(1, 23, 0, "posted"), twinReceipt(1, 23, 1, "posted"))
	s.idle(30)

	report := s.check(30)
	assert.Equal(t, summary.Figures{Events: 3, Posted: 2, Stuck: 1}, report.Figures)
	assert.Equal(t, "ipm.events:0:2", report.Gaps[0].Record)
}

func TestAsManyTwinsAreMissingAsWereLostForAnyPace(t *testing.T) {
	t.Parallel()
	const last, end = 16, 24
	for seed := range uint64(30) {
		s, random := newStory(t), rand.New(rand.NewPCG(seed, 2))
		commits, records, receipts := backlog[lake.Commit]{}, backlog[lake.Record]{}, backlog[lake.Receipt]{}
		var want summary.Figures
		for offset := range int64(12) {
			at, fate := 1+random.IntN(last), random.IntN(6)
			commits[at] = append(commits[at], twinCommit(strconv.FormatInt(offset, 10), at))
			if fate > 0 {
				records[at] = append(records[at], twinRecord(at, offset))
			}
			if fate > 1 {
				receipts[at] = append(receipts[at], twinReceipt(at, at, offset, "posted"))
			}
			want = want.Plus([]summary.Figures{{Missing: 1}, {Stuck: 1}, {Posted: 1}}[min(fate, 2)])
		}

		for at := 1; at <= end; at++ {
			now := minute(at).Add(time.Second)
			if random.IntN(3) == 0 || at == end {
				laketest.Round(t, s.lake, lake.Kafka, now, records.take(random, at)...)
			}
			if random.IntN(3) == 0 || at == end {
				laketest.Round(t, s.lake, lake.Receipts, now, receipts.take(random, at)...)
			}
			if random.IntN(3) == 0 || at == end {
				laketest.Round(t, s.lake, lake.Outbox, now, commits.take(random, at)...)
			}
			if random.IntN(2) == 0 {
				s.check(at)
			}
		}

		require.Equal(t, want, s.check(end).Figures, "seed %d", seed)
		s.idle(end + 5)
		s.check(end + 5)
		require.Empty(t, s.result().position.Paired, "seed %d", seed)
	}
}
