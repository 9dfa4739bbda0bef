package mapping_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
)

const policy = `{"type": "a", "count": 2, "taxes": {"FR": 9, "DE": 19.5}, "coverages": [
	{"id": "A", "parts": [{"n": 1}, {"n": 2}]}, {"id": "B", "parts": []}, {"id": "C", "parts": [{"n": 7}]}]}`

// over is small with an each, and the same rule for POSNR and ZZOUT.
func over(t *testing.T, each, rule string) files {
	t.Helper()
	return small.edit(t, "#items", "each: "+each, "${event.n ?? 1}", "'"+rule+"'", "RULE", "'"+rule+"'")
}

func outputs(t *testing.T, f files, event string) string {
	t.Helper()
	posting, err := apply(f.mustCompile(t), "t", event, "")
	require.NoError(t, err)
	var texts []string
	for _, item := range posting.Items {
		texts = append(texts, item.Get("ZZOUT"))
	}
	return strings.Join(texts, " ")
}

func TestEachNestsAndNamesItsElements(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ each, rule, want string }{
		{"[coverage in details.coverages, item in coverage.parts]", "${coverage.id}${item.n}", "A1 A2 C7"},
		{"[coverage in details.coverages, coverage.parts]", "${index(coverage)}.${index}", "1.1 1.2 3.1"},
		{"main-cover in details.coverages", "${main-cover.id}", "A B C"},
		{"[c in details.coverages, month in 1..details.count]", "${c.id}${month}", "A1 A2 B1 B2 C1 C2"},
		{`['c in filter(details.coverages, .id != "B")', n in -1..0]`, "${c.id}${n}", "A-1 A0 C-1 C0"},
		{"n in 1..details.count - 2", "${n}", ""},
		{"tax in entries(details.taxes)", "${tax.key}=${tax.value}", "DE=19.5 FR=9"},
		{"entries(details?.none)", "${item.key}", ""},
	} {
		assert.Equal(t, c.want, outputs(t, over(t, c.each, c.rule), policy), c.each)
	}
}

func TestNamedValuesFollowTheirOwnElement(t *testing.T) {
	t.Parallel()
	f := over(t, "[c in details.coverages, n in 1..2]", "${outer}${inner}${both}").
		edit(t, "#top", `values: {outer: "${lower(c.id)}", inner: "${n * 2}", both: "${outer}${index}"}`)
	assert.Equal(t, "a2a1 a4a2 b2b1 b4b2 c2c1 c4c2", outputs(t, f, policy))

	// Worked out for every inner element, this would pass the limit of steps.
	costly := over(t, "[c in details.coverages, n in 1..1000]", "${c.id}${n}").
		edit(t, "#top", `values: {costly: "${len(1..50000 + len(c.parts))}"}`, "CURR: EUR", "CURR: EUR\n        SGTXT: ${costly}${n}")
	assert.Len(t, strings.Fields(outputs(t, costly, policy)), 3000)
}

func TestCheckFindsMisusedElements(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ each, rule, want string }{
		{"c in details.coverages", "${c.id}${item.id}", "POSNR uses item, but here each gives only c"},
		{"[p in c.parts, c in details.coverages]", "${c.id}${p.n}", "this list uses c, which exists only after each: c in …"},
		{"[details.coverages, item.parts]", "${item.n}", `two lists call their element "item"`},
		{"[c in details.coverages, n in 1..2]", "${n}", "none of GPART, VTREF and POSNR depends on c, so all elements of details.coverages"},
		{"[c in details.coverages, n in 1..2]", "${c.id}", "depends on n, so all elements of 1..2"},
		{"event in details.coverages", "${event.id}", `"event" has a meaning of its own`},
		{"cover in details.coverages", "${covr.id}", `did you mean "cover"?`},
		{"c in details.coverages", "${index(c.id)}", "index takes the name that each gives an element"},
		{"[c in filter(details.coverages, .on)]", "${c.id}", "put the entry in 'single quotes'"},
		{"[c in details?.coverages]\n\n\n", "x", "'single quotes'"},
		{"c in details.coverages, n in 1..2", "${c.id}", "nested lists stand in brackets"},
		{"details.coverages as c", "x", "each names an element as in coverage in"},
		{"${c in details.coverages}", "x", "is written without ${ }"},
		{"n in range(1, 12)", "${n}", "a range is written 1..12"},
		{"n in 1..200000", "${n}", "more numbers than the limit of 100000"},
		{`'n in 1..formatDate(today("UTC"), "MM")'`, "${n}", "the list of items depends on the clock"},
		{"[]", "x", "each needs a list"},
		{"'map(details.coverages, {id: .id})'", "${item.id}", "each: [coverage in details.coverages, item in coverage.instalments]"},
		{"'filter(details.coverages, c => c.on)'", "${item.id}", "as in filter(details.lines, .amount > 0)"},
		{"details.coverages", `${"a" + item.id}`, "to join texts write them side by side"},
	} {
		_, err := over(t, c.each, c.rule).compile()
		assert.ErrorContains(t, err, c.want, c.each)
	}
	_, err := over(t, "c in details.coverages", "${c.id}").edit(t, "#top", "values: {c: x}").compile()
	assert.ErrorContains(t, err, `"c" is a named value`)
	assert.Contains(t, over(t, "c in details.coverages", "${index(c)}").mustCompile(t).Warnings()[0].String(), "POSNR depends on index")
}

func TestErrorsNameEveryElementOnTheWay(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		each, rule string
		reason     failure.Reason
		want       string
	}{
		{"[c in details.coverages, p in c.parts]", "${c.id}${30 / (p.n - 7)}", failure.Mapping, "in element 1 of c.parts, in element 3 of details.coverages"},
		{"[c in details.coverages, p in c.part]", "${p.n}", failure.Mapping, `each: c.part is missing; did you mean "parts"?, in element 1 of details.coverages`},
		{"details.taxes", "${item}", failure.Mapping, "entries(details.taxes) lists its keys and values"},
		{"n in 1..details.taxes.DE", "${n}", failure.Mapping, "details.taxes.DE is 19.5, not a whole number"},
		{"[a in 1..1000, b in 1..1000]", "${a}-${b}", failure.TooLarge, "more than 100000 items"},
		{"[a in 1..100000, b in 1..100000, 'c in []']", "${a}-${b}-${c}", failure.TooLarge, "visit more list elements than the limit"},
	} {
		_, err := apply(over(t, c.each, c.rule).mustCompile(t), "t", policy, "")
		requireRefusal(t, err, c.reason, c.want)
	}
}

func TestGuardSeesEveryNestedList(t *testing.T) {
	t.Parallel()
	const rule = "${a.id}-${b.id}"
	start := over(t, "[a in details.x, b in details.y]", rule)

	assert.Empty(t, changesAfter(t, start, over(t, "\n        - a  in  details['x']\n        - b in details.y", rule)))
	for _, each := range []string{"[a in details.x, b in details.z]", "[b in details.x, a in details.y]", "[a in details.x, b in entries(details.y)]"} {
		assert.Contains(t, changesAfter(t, start, over(t, each, rule)), "each was a in details.x, b in details.y and is now", each)
	}
	assert.Empty(t, changesAfter(t, over(t, "details.x", "${item.id}"), over(t, "[item in details.x]", "${item.id}")))
}

// A running group has stored these, and refuses a mapping that gives others.
func TestStoredIdentityRulesNeverChange(t *testing.T) {
	t.Parallel()
	f := small.edit(t, "RULE", "x", "#top", `values: {day: '${date(item.at, "UTC")}'}`, `GPART: "1"`, "AKTYP: ${item.action}\n        GPART: ${index + 1}",
		"#items", "each: filter(details.list, .n > 0)", "${event.n ?? 1}", `${formatDate(addDays(day, 1), "YYMMDD")}${digits(item.id, 6)}`)

	rules := f.mustCompile(t).Identities()
	rules.IDs = nil // A group that has stored none takes any.

	stored, err := json.Marshal(rules)

	require.NoError(t, err)
	assert.Equal(t, "3c6b80e8453410f216f29737a6643c4af1a5432c4b0000f2989d71afb65a9866", fmt.Sprintf("%x", sha256.Sum256(stored)), "%s", stored)
}

func TestPortionsAddUpAndAreFair(t *testing.T) {
	t.Parallel()
	m := over(t, "n in 1..event.count", "${n}").edit(t, `AMOUNT_TOTAL: "1"`, "AMOUNT_TOTAL: ${portion(event.amount, event.shares, n, 2)}").mustCompile(t)
	random := rand.New(rand.NewPCG(5, 6))
	for range 500 {
		cents, count := random.Int64N(2*pow10(random.IntN(13)))-pow10(random.IntN(13)), 1+random.IntN(13)
		weights, total, shares := make([]int64, count), int64(0), fmt.Sprint(count)
		equal := random.IntN(2) == 0
		var listed []string
		for i := range weights {
			if weights[i] = 1; !equal && i > 0 {
				weights[i] = random.Int64N(pow10(random.IntN(5)))
			}
			total, listed = total+weights[i], append(listed, big.NewRat(weights[i], 1000).FloatString(3))
		}
		if !equal {
			shares = "[" + strings.Join(listed, ",") + "]"
		}
		event := fmt.Sprintf(`{"type":"a","count":%d,"amount":%s,"shares":%s}`, count, big.NewRat(cents, 100).FloatString(2), shares)

		posting, err := apply(m, "t", event, "")

		require.NoError(t, err, event)
		sum := int64(0)
		for i, item := range posting.Items {
			part, err := item.Amount()
			require.NoError(t, err)
			sum += part.Minor
			off := part.Minor*total - cents*weights[i]
			require.Less(t, max(off, -off), total, "part %d is a cent or more from its exact share: %s", i+1, event)
		}
		require.Equal(t, cents, sum, event)
	}
}

func pow10(exponent int) int64 {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil).Int64()
}

func TestEventMaintainsSeveralObjects(t *testing.T) {
	t.Parallel()
	f := small.edit(t, "RULE", "x", "#top", `common: {object: {INSOBJECTTYP: "01", PYMET: ""}}`, "#route", `object:
      - fields: {INSOBJECT: "${key}", PARTNER: "1"}
      - each: [c in details.coverages, c.parts]
        when: item.n != 2
        fields: {INSOBJECT: "${c.id}", PARTNER: "${item.n}"}
      - when: given(details.broker)
        fields: {INSOBJECT: "${details.broker}", PARTNER: "1"}`)

	posting, err := apply(f.mustCompile(t), "t", policy, "")

	require.NoError(t, err)
	var objects []string
	for _, object := range posting.Objects {
		objects = append(objects, fmt.Sprint(object))
	}
	assert.Equal(t, []string{
		"[{INSOBJECTTYP 01} {PYMET } {INSOBJECT K1} {PARTNER 0000000001}]",
		"[{INSOBJECTTYP 01} {PYMET } {INSOBJECT A} {PARTNER 0000000001}]",
		"[{INSOBJECTTYP 01} {PYMET } {INSOBJECT C} {PARTNER 0000000007}]",
	}, objects)

	_, err = f.edit(t, `"${item.n}"`, `"2"`).compile()
	assert.ErrorContains(t, err, "neither INSOBJECT nor PARTNER depends on item, so all elements of c.parts would write one object")
	_, err = f.edit(t, "${details.broker}", "${c.id}").compile()
	assert.ErrorContains(t, err, "INSOBJECT uses c, which exists only after each")
}
