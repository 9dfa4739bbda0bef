package adapter_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter"
	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
)

func TestAChangeOfAnItemFromBeforeTheLedgerHidesNoConflict(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	l.mustPost(l.editing("1", premium("1", "1", "200")))
	l.restart(func(o *adapter.Options) { o.Config.Kafka = l.newLedger() })
	l.mustPost(l.change("2", "150"))

	require.Contains(t, l.mustFail(failure.Conflict, l.editing("3", premium("1", "1", "999"))), "the ledger lacks its creation")
}

func TestAnItemThatAnotherEventMayHaveCreatedSinceARestoreIsAConflict(t *testing.T) {
	t.Parallel()
	l := start(t, stockSAP, withCompany(t, "0100"), overSOAP)
	first, other := l.editing("1", premium("1", "1", "200")), l.editing("2", premium("1", "1", "150"))
	other.Key = []byte("P2")
	l.mustPost(first)
	l.sap.Restore(fscdtest.Mark{})
	l.crash(2, true, other)

	l.mustFail(failure.Conflict, copyOf(first))

	require.Equal(t, []string{"150.00"}, l.held("AMOUNT_TOTAL"))
}
