package adapter_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter"
	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// outrunIndex records twice as many items of other policies as an index of 1 MiB holds.
func (l *rig) outrunIndex() {
	other := ledger.New(l.options.Config.Kafka, l.options.Config.Ledger)
	defer other.Close()
	batch := other.NewBatch()
	for range 400 {
		policy := "F" + strconv.FormatInt(offsets.Add(1), 10)
		entry := other.NewEntry(ledger.Event{Key: []byte(policy), Digest: ledger.Digest(policy)}, ledger.Posted)
		entry.Results = make([]ledger.Result, 1000)
		for n := range entry.Results {
			entry.Items = append(entry.Items, fscd.Row{{Field: "VTREF", Value: policy}, {Field: "POSNR", Value: strconv.Itoa(n)}})
		}
		require.NoError(l.t, batch.Add(entry))
	}
	require.NoError(l.t, batch.Write(l.t.Context()))
	l.restart()
}

func TestEventsThatHaveLeftTheMemoryAreStillKnown(t *testing.T) {
	t.Parallel()
	l := start(t, stockSAP, withCompany(t, "0100"), overSOAP, func(o *adapter.Options) { o.Config.Ledger.IndexMiB = 1 })
	change := func(id, payer, amount string) details {
		return details{Policy: "P1", Holder: "1", Payer: payer, Items: []item{{Number: id, Amount: "10"}}, Changes: []item{{"1", "1", amount}}}
	}
	old := l.editing("2", change("2", "7", "150"))
	l.mustPost(l.editing("1", premium("1", "1", "200")), old)
	l.mustPost(l.editing("3", change("3", "8", "120")))
	l.outrunIndex()
	merged := change("2", "7", "150")
	merged.Holder = "2"
	l.describe("2", merged)

	l.mustPost(copyOf(old))

	require.Equal(t, []string{"120.00", "10.00", "10.00"}, l.held("AMOUNT_TOTAL"))
	require.Equal(t, "0000000008", l.payerOf("P1"))
	l.mustFail(failure.Conflict, l.editing("4", premium("1", "3", "99")))
}
