package adapter_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/postings"
)

// beginPeriod returns a check that what is posted from now on has the given total, also once all older entries have expired.
func (l *rig) beginPeriod() (check func(items int, amount string)) {
	group := l.options.Config.Kafka.Group
	period, ends := postings.Period{From: time.Now()}, l.broker.EndOffsets(ledger.Topic(group))
	return func(items int, amount string) {
		l.t.Helper()
		client, err := kafka.Connect(l.options.Config.Kafka, nil)
		require.NoError(l.t, err)
		defer client.Close()
		total := func() []postings.Line {
			var table postings.Table
			notes, err := postings.Fill(l.t.Context(), ledger.Reader{Client: client, Group: group}, period, &table)
			require.NoError(l.t, err)
			require.Empty(l.t, notes)
			return table.Lines()
		}
		lines := total()
		require.Len(l.t, lines, 1)
		require.Equal(l.t, items, lines[0].Items)
		require.Equal(l.t, amount, lines[0].Amount)

		for partition, end := range ends {
			l.broker.DeleteRecords(ledger.Topic(group), int32(partition), end)
		}
		require.Equal(l.t, lines, total())
	}
}

func (l *rig) changing(id, amount string) *stream.Event {
	return l.editing(id, details{Policy: "P1", Holder: "1", Changes: []item{{"1", "1", amount}}})
}

func TestChangesAndRepeatedItemsKeepTheirTotalWhenOlderEntriesExpire(t *testing.T) {
	gateways(t, func(t *testing.T, l *rig) {
		replayed := l.editing("2", premium("1", "2", "200"))
		l.mustPost(l.editing("1", premium("1", "1", "100")), replayed, l.editing("3", premium("1", "3", "400")), l.changing("4", "110"))
		check := l.beginPeriod()

		l.mustPost(l.changing("5", "130"), l.changing("6", "125"))
		l.mustPost(replayOf(replayed))
		l.mustPost(l.editing("7", premium("1", "3", "400")))

		check(0, "15.00")
	})
}

func TestAnItemThatIsCreatedAnewKeepsItsTotalWhenOlderEntriesExpire(t *testing.T) {
	gateways(t, func(t *testing.T, l *rig) {
		l.mustPost(l.editing("1", premium("1", "1", "100")))
		l.sap.Restore(fscdtest.Mark{})
		check := l.beginPeriod()

		l.mustPost(l.editing("2", premium("1", "1", "107")))

		check(0, "7.00")
	})
}

func TestARepostedChangeOfAnItemThatWasCreatedAnewKeepsItsTotalWhenOlderEntriesExpire(t *testing.T) {
	gateways(t, func(t *testing.T, l *rig) {
		change := l.changing("2", "80")
		l.mustPost(l.editing("1", premium("1", "1", "100")), change)
		l.sap.Restore(fscdtest.Mark{})
		l.mustPost(l.editing("3", premium("1", "1", "100")))
		check := l.beginPeriod()

		l.mustPost(copyOf(change))

		require.Equal(t, []string{"80.00"}, l.held("AMOUNT_TOTAL"))
		check(0, "-20.00")
	})
}

func TestAnotherKeysDuplicateAddsNothingWhenOlderEntriesExpire(t *testing.T) {
	gateways(t, func(t *testing.T, l *rig) {
		l.mustPost(l.editing("1", premium("1", "1", "100")))
		check := l.beginPeriod()
		duplicate := l.editing("2", premium("1", "1", "100"))
		for ledger.PartitionOf(duplicate.Key) == ledger.PartitionOf([]byte("P1")) {
			duplicate.Key = append(duplicate.Key, '0')
		}

		l.mustPost(duplicate, l.editing("3", premium("1", "2", "5")))

		check(1, "5.00")
	})
}
