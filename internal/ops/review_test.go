package ops

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/approval"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

func TestAnApprovalBindsTheKnownAmountsBesideAChange(t *testing.T) {
	t.Parallel()
	item := fscd.Row{{Field: "AMOUNT_TOTAL", Value: "12.50"}, {Field: "CURR", Value: "EUR"}}
	change := item.Overlay(fscd.Row{{Field: "AKTYP", Value: fscd.ActionChange}})
	review := Review{Approval: Approval{Verb: journal.Replay}}
	for n, held := range []fscd.Totals{fscd.Held([]fscd.Row{item, change}), fscd.UnknownAmounts(1), {}} {
		id := journal.ID{Position: journal.Position(n)}
		review.Letters = append(review.Letters, ReviewedLetter{Event: Event{ID: id, Held: held}})
		review.requests = append(review.requests, approval.Request{To: id})
	}

	require.Equal(t, []string{"12.50 EUR debit, 1 unknown", "", "no money"}, review.binding())
}
