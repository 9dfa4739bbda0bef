package check

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/summary"
)

// commitOf is commit with a value, which gives both the digest and the gist. Zero is a row of the first release.
func commitOf(id string, value lake.Digest, at int) lake.Commit {
	row := commit(id, at)
	row.Digest, row.Gist = value, lake.Gist(value)
	return row
}

func recordOf(id string, value lake.Digest, at int, offset int64) lake.Record {
	row := record(id, at, offset)
	row.Digest, row.Gist = value, lake.Gist(value)
	return row
}

func receiptOf(id string, value lake.Digest, at int, offset int64, result string) lake.Receipt {
	row := receipt(id, at, offset, result)
	row.Digest = value
	return row
}

// rewritten returns the record in other bytes.
func rewritten(row lake.Record, digest lake.Digest) lake.Record {
	row.Digest = digest
	return row
}

func TestAPostedEventHidesNoOtherOfItsID(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	s.commits(1, commitOf("e", 1, 1), commitOf("e", 2, 1), commitOf("e", 3, 1), commitOf("e", 4, 1))
	s.records(1, recordOf("e", 1, 1, 0), recordOf("e", 2, 1, 1), recordOf("e", 3, 1, 2))
	// The dead letter is from before the ledger, so its discard has no digest.
	s.receipts(1, receiptOf("e", 1, 1, 0, "posted"), receiptOf("e", 2, 1, 1, "dead"), receipt("e", 1, 1, "discarded"))
	s.idle(7)
	assert.Equal(t, summary.Figures{Events: 4, Posted: 1, Discarded: 1, Stuck: 1, Missing: 1}, s.check(7).Figures)

	_, err := s.result().Named([]string{"e"})
	require.ErrorContains(t, err, "with different values or records")
	s.dismiss("e@0000000000000004")

	assert.Equal(t, summary.Figures{Events: 4, Posted: 1, Discarded: 1, Stuck: 1, Dismissed: 1}, s.check(7).Figures)
}

func TestACorrectionClosesItsOwnEventAndNoOther(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	s.records(1, recordOf("e", 1, 1, 0), recordOf("e", 2, 1, 1))
	s.receipts(1, receiptOf("e", 1, 1, 0, "dead"), receiptOf("e", 2, 1, 1, "waiting"))
	assert.Equal(t, summary.Figures{Events: 2, Stuck: 2}, s.check(1).Figures)

	s.receipts(2, receiptOf("e", 8, 2, 0, "dead"), receiptOf("e", 9, 2, 0, "posted"))
	s.commits(2, commitOf("e", 1, 1), commitOf("e", 2, 1))
	s.idle(7)

	report := s.check(7)
	assert.Equal(t, summary.Figures{Events: 2, Posted: 1, Stuck: 1}, report.Figures)
	assert.Equal(t, "ipm.events:0:1", report.Gaps[0].Record)
}

func TestASkippedEventIsPostedByTheSameInOtherBytes(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	s.pass(2)
	s.records(1, recordOf("e", 1, 1, 0), rewritten(recordOf("e", 1, 1, 1), 2))
	s.idle(7)
	assert.Equal(t, summary.Figures{Events: 1, Missing: 1}, s.check(7).Figures)

	s.records(8, rewritten(recordOf("e", 1, 8, 2), 3))
	s.receipts(8, receiptOf("e", 3, 8, 2, "posted"))

	assert.Equal(t, summary.Figures{Events: 1, Posted: 1}, s.check(8).Figures)
}

// An upgrade replaces the witnesses and the adapter at different times, with events under way.
func TestRowsOfTheFirstReleaseMatchAnyValue(t *testing.T) {
	t.Parallel()
	for upgraded := range lake.Digest(1 << 5) {
		s := newStory(t)
		step := func(at int, checks bool) {
			if checks {
				assert.Equal(t, 1, s.check(at).Figures.Events, "case %05b, minute %d", upgraded, at)
			}
		}
		s.commits(1, commitOf("e", upgraded&1, 1))
		step(1, upgraded>>4 == 1)
		s.records(2, recordOf("e", upgraded>>1&1, 1, 0))
		step(2, upgraded>>4 == 1)
		s.receipts(3, receiptOf("e", upgraded>>2&1, 3, 0, "dead"))
		step(3, upgraded>>4 == 1)
		s.receipts(4, receiptOf("e", upgraded>>3&1, 4, 0, "posted"))
		s.idle(10)

		assert.Equal(t, summary.Figures{Events: 1, Posted: 1}, s.check(10).Figures, "case %05b", upgraded)
	}
}
