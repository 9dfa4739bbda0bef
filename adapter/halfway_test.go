package adapter_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
)

// twoParts are steps that write one subject in two calls: the payers of P1 and of P2.
func twoParts() string {
	steps := "    steps:\n"
	for _, name := range []string{"P1", "P2"} {
		steps += strings.ReplaceAll(`      createPX: {function: BAPI_INSOBJECT_CREATE, with: {HEADER: {INSOBJECT: PX, INSOBJECTTYP: "01"}}, tables: {PARTNERS: {fields: {PARTNER: "1"}}}, commit: true, subject: "creation of PX for ${details.policy}", repeat: {done: ZFSCD/013}, amount: none}
      changePX: {function: BAPI_INSOBJECT_CHANGE, with: {HEADER: {INSOBJECT: PX, INSOBJECTTYP: "01"}}, tables: {PARTNERS: {fields: {PARTNER: "1", ALT_PARTNER: "${details.payer}"}}}, commit: true, subject: "object ${details.policy}", repeat: harmless}
`, "PX", name)
	}
	return steps
}

// discardHalfway has SAP refuse the second part of an event that sets the payer 9, and discards it.
func (l *rig) discardHalfway() {
	e := l.claim("C1", "3", "9")
	defer l.sap.Reject(fscdtest.Rejection{Objects: true, Match: func(row fscd.Row) bool {
		return row.Get("INSOBJECT") == "P2" && row.Get("ALT_PARTNER") == "0000000009"
	}})()
	l.mustFail(failure.Rejected, e)
	l.discard(e)
}

func TestAnOldPaymentIsFollowedByTheWholeStateAlsoIfTheNewestEventWasRefusedHalfway(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withPayments(t, twoParts()))
	first := l.claim("C1", "1", "7")
	l.mustPost(first, l.claim("C1", "2", "8"))
	l.discardHalfway()

	l.mustPost(copyOf(first))

	require.Equal(t, "0000000009 0000000008", l.payerOf("P1")+" "+l.payerOf("P2"))
}

func TestARepostBringsBackAnEventsStateAlsoIfTheNewestStepsWereRefusedHalfway(t *testing.T) {
	t.Parallel()
	text := fmt.Sprintf(editingMapping, `id: "${event.id}",`, "0100")
	l := start(t, fscdtest.Options{}, withMapping(t, text[:strings.Index(text, "    object:")]+twoParts()+text[strings.Index(text, "    items:"):]))
	l.mustPost(l.claim("C1", "1", "7"))
	backup, second := l.sap.Mark(), l.claim("C1", "2", "8")
	l.mustPost(second)
	l.discardHalfway()
	l.sap.Restore(backup)

	l.mustPost(copyOf(second), copyOf(second), copyOf(second))

	require.Equal(t, "0000000009 0000000008", l.payerOf("P1")+" "+l.payerOf("P2"))
	entries := l.entries()
	require.Len(t, entries[len(entries)-1].Steps, 5, "copies must not pile up the part")
}

func TestTheNewestStepsFollowALockedPaymentWhateverItsSourceSaysThen(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*rig){
		"another payee": func(l *rig) { l.describe("1", paidBy("9")) },
		"no details":    func(l *rig) { l.ipm.Remove("/editings/1") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := startPreparedPayments(t)
			old := l.claim("C1", "1", "7")
			l.mustPost(l.claim("C2", "2", "8"))
			lock := refusingPayer("8")
			lock.Message.Type, lock.Message.ID, lock.Message.Number = "E", "MC", "601"
			unlock := l.sap.Reject(lock)
			_, err := l.handle(parked(old))
			require.Equal(t, failure.Wait, failure.Of(err).Kind)
			require.Equal(t, "0000000007", l.payerOf("P1"))
			unlock()
			change(l)

			_, err = l.handle(parked(old))

			require.Equal(t, "0000000008", l.payerOf("P1"), "%v", err)
		})
	}
}
