package output

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTableAlignsAndKeepsControlCharactersOffTheTerminal(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	table := NewTable(&out, "KEY", "AMOUNT", "NOTE").AlignRight(1)
	table.Row("Müller", "-1.50", "")
	table.Row("P1", "1200.00", "a\x1b[2J\nb\u202e\u009b\xff")

	require.NoError(t, table.Flush())

	assert.Equal(t, "KEY      AMOUNT  NOTE\nMüller    -1.50\nP1      1200.00  a\\x1b[2J\\nb\\u202e\\u009b\ufffd\n", out.String())
}

func TestCSVNeverHoldsAFormula(t *testing.T) {
	t.Parallel()
	for cell, want := range map[string]string{
		"=1+1": "'=1+1", "+49 89": "'+49 89", "@SUM(A1)": "'@SUM(A1)", "-1+cmd": "'-1+cmd", "\t=1": "'\t=1", " =1": "' =1",
		"a;=1": "a;'=1", "-120.50": "-120.50", "-1234,23": "-1234,23", "C1-R": "C1-R", "2027-01-31": "2027-01-31",
		"a,\"b\"\nc": "a,\"b\"\nc", "\x1b[2J": `\x1b[2J`,
	} {
		var out strings.Builder
		file := NewCSV(&out, "value")
		file.Row(cell)
		require.NoError(t, file.Flush())

		rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
		require.NoError(t, err)
		assert.Equal(t, [][]string{{"value"}, {want}}, rows)
	}
}

func TestListInEachFormat(t *testing.T) {
	t.Parallel()
	list := func(format Format, items ...string) string {
		var out strings.Builder
		require.NoError(t, List(&out, format, items, []string{"key"}, func(item string) []string { return []string{item} }))
		return out.String()
	}
	assert.Equal(t, "KEY\nP1\n", list(AsTable, "P1"))
	assert.Equal(t, "key\nP1\n", list(AsCSV, "P1"))
	assert.Equal(t, "[\n  \"<P1>\"\n]\n", list(AsJSON, "<P1>"))
	assert.Equal(t, "[]\n", list(AsJSON))
}

func TestShortenAndCount(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "Mül…", Shorten("Müller", 4))
	assert.Equal(t, "Müller", Shorten("Müller", 6))
	assert.Equal(t, "1 event", Count(1, "event"))
	assert.Equal(t, "0 events", Count(0, "event"))
}

func TestJSONListIsTheSameTextAsTheWholeArray(t *testing.T) {
	items := []map[string][]string{{"a": {"<b>", "line\n"}}, {}, {"c": nil}}
	var whole, listed strings.Builder
	require.NoError(t, JSON(&whole, items))
	require.NoError(t, List(&listed, AsJSON, items, nil, nil))
	assert.Equal(t, whole.String(), listed.String())
}
