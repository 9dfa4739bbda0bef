package limits

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/mapping/input"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
	"github.com/fscd-adapter/fscd-adapter/test/ledgertest"
)

// allowChanges lets the events of change through.
func (s *site) allowChanges() {
	s.EditMapping("        BLART: CL\n", "        BLART: CL\n        AKTYP: ${event.action ?? \"01\"}\n")
	s.EditMapping("${-details.amount}", "${-(event.amount ?? details.amount)}")
}

// change gives a payment another amount.
func change(paid input.Line, euros int) input.Line {
	_, rest, _ := bytes.Cut(paid.Event, []byte(","))
	paid.Event = fmt.Appendf(nil, `{"id":"to %d","action":"02","amount":%[1]d,%s`, euros, rest)
	return paid
}

func underAnotherID(paid input.Line) input.Line {
	paid.Event = bytes.Replace(paid.Event, []byte(`"id":"`), []byte(`"id":"another `), 1)
	return paid
}

func TestABacklogsChangesCountByTheirDifferenceToItsEarlierEvents(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Embedded(t))
	s.allowChanges()
	paid := payment("A", 1, 5000)
	s.PublishLines(paid, change(paid, 4000), change(paid, 4100), underAnotherID(paid))
	s.Run()
	s.awaitStop(1)

	backlog := s.MustCall("limits", "backlog")

	assert.Contains(t, backlog, "1000.00 EUR debit, -5100.00 EUR credit")
	assert.Regexp(t, `payouts.* 6100\.00.* 5100\.00`, backlog)
}

func TestARefusedCopyOfAPostedEventHoldsAnUnknownAmount(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Embedded(t))
	adapter := s.Run()
	s.PublishLines(payment("A", 1, 100))
	s.AwaitIdle()
	s.FSCD.Reject(fscdtest.Rejection{Objects: true, Match: fscdtest.Where("INSOBJECT", "A-P")})

	s.PublishLines(payment("A", 1, 100))
	s.AwaitIdle()
	s.PublishLines(payment("A", 1, 100))
	s.AwaitIdle()

	s.AwaitHeld(fscd.UnknownAmounts(1))
	assert.NotContains(t, s.MustCall("postings", "totals", "--held"), "100.00")

	adapter.Stop()
	s.EditMapping("${-details.amount}", "${-details.missing}")
	s.Run()
	assert.Contains(t, s.Call("dlq", "replay", "--all", "--yes").Stdout, "1 failed again")
	s.AwaitHeld(fscd.UnknownAmounts(1))
}

func TestTotalsCountARepostedChangeOfAnItemThatWasCreatedAnew(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Embedded(t))
	s.allowChanges()
	s.Run()
	paid := payment("A", 1, 100)
	s.PublishLines(paid, change(paid, 80))
	s.AwaitIdle()
	s.FSCD.Restore(fscdtest.Mark{})
	s.PublishLines(underAnotherID(paid))
	s.AwaitIdle()

	s.MustCall("repost", "--from", "1h", "--reason", "restore", "--yes")

	assert.EqualValues(t, 80, s.paid())
	ledgertest.CheckTotals(t, s.MustCall, s.FSCD.Items())
}

func TestAListByGSFNRHasTheChangesThatDoNotNameIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Embedded(t))
	s.EditMapping("routes:\n", `routes:
  change:
    topic: `+s.claims+`
    type: changed
    details: event
    items:
      fields: {AKTYP: "02", GPART: "4711", PRGRP: "02", VTREF: A-P, POSNR: "000000000001", AMOUNT_TOTAL: "-30", CURR: EUR}
`)
	s.Run()
	paid := payment("A", 1, 100)
	s.PublishLines(paid, payment("A", 2, 5))
	s.AwaitIdle()
	from := time.Now().Format(time.RFC3339Nano)
	s.PublishLines(input.Line{Topic: paid.Topic, Key: paid.Key, Event: []byte(`{"id": "c", "type": "changed"}`)})
	s.AwaitIdle()

	assert.Regexp(t, `^[^\n]*\n[^\n]*-100.00[^\n]*\n[^\n]*-30.00[^\n]*\n$`, s.MustCall("postings", "list", "--gsfnr", "A-1"))
	assert.Regexp(t, `^[^\n]*\n[^\n]*-30.00[^\n]*\n$`, s.MustCall("postings", "list", "--gsfnr", "A-1", "--from", from))
}

func TestAnOldChangeCountsWhatIsSent(t *testing.T) {
	t.Parallel()
	s := newSite(t, kafkatest.Embedded(t))
	s.allowChanges()
	s.EditMapping(paymentRoute, paymentRoute+"    require: [{that: \"(event.amount ?? 0) <= 500\"}]\n")
	s.Run()
	paid := payment("A", 1, 100)
	newer := change(paid, 120)
	newer.Key = []byte("B")
	s.PublishLines(paid, change(paid, 900))
	s.AwaitIdle()
	s.PublishLines(newer)
	s.AwaitIdle()

	s.MustCall("dlq", "release", s.deadLetters()[0].ID.String(), "--reason", "confirmed", "--yes")
	s.AwaitIdle()

	assert.EqualValues(t, 120, s.paid())
	assert.Equal(t, "120.00", s.limit().Used)
}
