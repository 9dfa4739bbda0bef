package receipt

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

func TestPostingsAreWhatIsInFSCDWithoutNamesOrBankData(t *testing.T) {
	t.Parallel()
	entry := &ledger.Entry{Outcome: ledger.Refused}
	for _, fate := range []ledger.Fate{ledger.NotStored, ledger.Stored, ledger.Unsure, ledger.Duplicate} {
		entry.Results = append(entry.Results, ledger.Result{Fate: fate})
		entry.Items = append(entry.Items, fscd.Row{
			{Field: "POSNR", Value: string(fate)}, {Field: "CPD_NAME1", Value: "Mustermann"}, {Field: "CPD_IBAN", Value: "DE02120300000000202051"},
		})
	}
	told := func() map[string]bool {
		stored := map[string]bool{}
		for _, posting := range Postings(entry) {
			stored[posting.Fields] = posting.Stored
		}
		return stored
	}

	assert.Equal(t, map[string]bool{`{"POSNR":"stored"}`: true, `{"POSNR":"duplicate"}`: false}, told())

	entry.Outcome = ledger.Sending
	assert.Empty(t, told())

	entry.Outcome, entry.Repeat, entry.PostedBefore = ledger.Posted, true, true
	assert.Empty(t, told())
}

func TestARepeatHasOnlyTheChangesThatMadeADifference(t *testing.T) {
	t.Parallel()
	item := func(action, amount, text string) fscd.Row {
		return fscd.Row{{Field: "AKTYP", Value: action}, {Field: "AMOUNT_TOTAL", Value: amount}, {Field: "POSTEXT", Value: text}}
	}
	change := item(fscd.ActionChange, "80.00", "lowered")
	for name, test := range map[string]struct {
		row, before fscd.Row
		fate        ledger.Fate
		postings    int
	}{
		"another amount":           {change, item(fscd.ActionCreate, "100.00", "lowered"), ledger.Stored, 1},
		"an item that is unknown":  {change, nil, ledger.Stored, 1},
		"the same":                 {change, change, ledger.Stored, 0},
		"the same as was created":  {change, item(fscd.ActionCreate, "80.00", "lowered"), ledger.Stored, 0},
		"no field of the lake":     {change, item(fscd.ActionChange, "80.00", "other"), ledger.Stored, 0},
		"a change that stayed out": {change, nil, ledger.NotStored, 0},
		"a creation":               {item(fscd.ActionCreate, "100.00", ""), nil, ledger.Stored, 0},
	} {
		entry := &ledger.Entry{Outcome: ledger.Posted, Repeat: true, PostedBefore: true}
		entry.Items, entry.Results = []fscd.Row{test.row}, []ledger.Result{{Fate: test.fate, Before: test.before}}

		assert.Len(t, Postings(entry), test.postings, name)
	}
}
