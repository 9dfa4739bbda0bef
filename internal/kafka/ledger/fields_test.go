package ledger

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// variedEntry has each kind of member that an entry can have. Without a change, it is decoded the quick way.
func variedEntry(withChange bool) kafka.Record {
	at := time.Date(2027, 1, 31, 12, 0, 0, 5, time.FixedZone("", 3600))
	rowWith := func(texts ...string) (row fscd.Row) {
		for pair := range slices.Chunk(texts, 2) {
			row = append(row, fscd.Cell{Field: pair[0], Value: pair[1]})
		}
		return row
	}
	address := rowWith("CITY", "Köln")
	entry := Entry{
		ID: "7", Stamp: 1798977600432000, At: at, Ended: at, Outcome: Posted, Repeat: true, Unchanged: []int{0},
		Event:   Event{Topic: "ipm", Offset: -3, Time: at, Key: []byte("P1"), Digest: "90da", Original: &at, Older: []string{"6"}},
		Objects: []fscd.Row{rowWith("INSOBJECT", "P1")},
		Items: []fscd.Row{
			rowWith("GPART", "1", "VTREF", "P1", "POSNR", "1", "OPTXT", "\"a\"\n\\", "AMOUNT_TOTAL", "-120.50", "CURR", "EUR", "/ACME/ZONE", "Süd <\"1\">"),
			rowWith("GPART", "1", "VTREF", "P1", "POSNR", "2", "AKTYP", fscd.ActionChange, "HVORG", ""),
		},
		Results: []Result{{Fate: Stored, Call: "K4"}, {Fate: Duplicate, Earlier: true, Before: rowWith("OPTXT", "b", "HVORG", "10"), Follows: 5}},
		Steps: []Step{{Fate: Stored, SubjectHash: 1 << 63, Step: fscd.Step{Name: "pay", Amount: "5.00", Currency: "EUR", Call: fscd.Call{
			Function: "Z_PAY", Commit: true, Parameters: fscd.Parameters{
				Values: map[string]string{"X": "1"}, Structures: map[string]fscd.Row{"S": address}, Tables: map[string][]fscd.Row{"T": {address}},
			},
		}}}},
		Holds: []Hold{{Target: 1 << 63, Harmless: []uint32{1}, Until: at}}, Erased: at, ErasedFields: map[string][]string{"P1": {"PYMET"}},
	}
	if !withChange {
		entry.Items[1], entry.Results[1].Before = entry.Items[1][:3], nil
	}
	return entry.Record("g")
}

var someFields = []string{"HVORG", "/ACME/ZONE", "CURR", `Z"no,name`}

// cutDown does to a whole entry what keeping(someFields) promises.
func cutDown(entry *Entry) *Entry {
	unwanted := func(cell fscd.Cell) bool {
		return !slices.Contains([]string{"HVORG", "/ACME/ZONE", "GPART", "VTREF", "POSNR", "AKTYP", "AMOUNT_TOTAL", "CURR"}, cell.Field)
	}
	for i, item := range entry.Items {
		entry.Items[i], entry.Results[i].Before = slices.DeleteFunc(item, unwanted), slices.DeleteFunc(entry.Results[i].Before, unwanted)
	}
	return promised(entry)
}

// promised drops what keeping leaves open: the order of fields, empty ones of a new item, and the rows that are no items.
func promised(entry *Entry) *Entry {
	clear(entry.Objects)
	for i, item := range entry.Items {
		if !item.IsChange() {
			item = slices.DeleteFunc(item, func(cell fscd.Cell) bool { return cell.Value == "" })
		}
		entry.Items[i] = item
		slices.SortFunc(item, func(a, b fscd.Cell) int { return strings.Compare(a.Field, b.Field) })
	}
	for _, step := range entry.Steps {
		for name := range step.Structures {
			step.Structures[name] = nil
		}
		for _, table := range step.Tables {
			clear(table)
		}
	}
	return entry
}

func TestSomeFieldsAreThoseOfTheWholeEntry(t *testing.T) {
	t.Parallel()
	for _, withChange := range []bool{false, true} {
		record := variedEntry(withChange)
		all, err := Decode(&record)
		require.NoError(t, err)
		some, err := decode(&record, keeping(someFields))
		require.NoError(t, err)

		clear(record.Value) // The entry must share no memory with it.
		assert.Equal(t, cutDown(all), promised(some))
		assert.Equal(t, withChange, slices.Contains(some.Items[1], fscd.Cell{Field: "HVORG"}), "the change empties it")
	}
}

// Two libraries read entries, and must agree on what is damaged.
func TestDamageIsAnErrorAlsoInFieldsThatAreSkipped(t *testing.T) {
	t.Parallel()
	sound, unmarshal := variedEntry(false).Value, keeping(someFields)
	check := func(value []byte) {
		all, allErr := Decode(&kafka.Record{Value: value})
		some, err := decode(&kafka.Record{Value: value}, unmarshal)
		require.Equal(t, allErr != nil, err != nil, "%q: %v, but %v", value, allErr, err)
		if err == nil {
			require.Equal(t, cutDown(all), promised(some), "%q", value)
		}
	}
	for at := range sound {
		check(sound[:at])
		check(slices.Concat(sound[:at], sound[at+1:]))
		for _, wrong := range []byte("\x00\n\xff \"\\{}[],:0-.ex") {
			check(slices.Concat(sound[:at], []byte{wrong}, sound[at+1:]))
		}
	}
	check(append(slices.Clone(sound), '}'))
	for _, list := range []string{`"objects":[`, `"items":[`, `"T":[`} {
		for _, noRow := range []string{"null,", "7,", "[],"} {
			value := bytes.Replace(sound, []byte(list), []byte(list+noRow), 1)
			if list == `"items":[` {
				value = bytes.Replace(value, []byte(`"results":[`), []byte(`"results":[{},`), 1)
			}
			check(value)
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	record := variedEntry(false)
	for name, unmarshal := range map[string]unmarshaler{"whole": whole, "some fields": keeping(someFields)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := decode(&record, unmarshal)
				require.NoError(b, err)
			}
		})
	}
}
