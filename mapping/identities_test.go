package mapping_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/mapping/identity"
)

// changesAfter runs each version but the last as a group would, and returns what the last one changes.
func changesAfter(t *testing.T, versions ...files) string {
	t.Helper()
	var accepted identity.Rules
	for _, version := range versions[:len(versions)-1] {
		next := version.mustCompile(t).Identities()
		accepted = accepted.Adopt(next)
		require.Empty(t, accepted.Changes(next), "a restart with the same mapping")
	}
	return strings.Join(accepted.Changes(versions[len(versions)-1].mustCompile(t).Identities()), "\n")
}

const (
	itemPOSNR = "${digits(item.id, 12)}"
	newRoute  = "routes:\n  fee: {topic: ipm.events, type: fee-charged, details: event, items: {fields: {VTREF: F, POSNR: '${event.n}', AMOUNT_TOTAL: 1, CURR: EUR}}}\n"
)

func TestHarmlessChangesKeepIdentities(t *testing.T) {
	t.Parallel()
	start := defaultFiles(t)
	for name, next := range map[string]files{
		"a comment":        start.edit(t, "version: 1", "version: 1 # of the format"),
		"blanks":           start.edit(t, itemPOSNR, `"${ digits( (item['id']),12 ) }"`),
		"order":            start.edit(t, "        VTREF: ${policy-number}\n", "", "        BLART: PR\n", "        BLART: PR\n        VTREF: ${policy-number}\n"),
		"a renamed route":  start.edit(t, "  editing:", "  policy-change:"),
		"a named value":    start.edit(t, itemPOSNR, "${position}", "\nvalues:\n", "\nvalues:\n  position: "+itemPOSNR+"\n"),
		"another field":    start.edit(t, "BLART: PR", "BLART: XX"),
		"a filter":         start.edit(t, "each: details.postings", "each: details.postings\n      when: item.amount != 0"),
		"a new route":      start.edit(t, "routes:\n", newRoute),
		"an unrelated row": start.with(t, "products.csv", "HOME,02", "HOME,09\nPET,04"),
	} {
		assert.Empty(t, changesAfter(t, start, next), name)
	}
}

func TestChangedIdentityRulesAreFound(t *testing.T) {
	t.Parallel()
	start := defaultFiles(t)
	changed := start.edit(t, itemPOSNR, "${item.id}")
	const posnr = "POSNR was ${digits(item.id, 12)} and is now ${item.id}"
	renameTopic := func(f files) files {
		return f.edit(t, "  ipm.events:", "  ipm.v2:", "topic: ipm.events", "topic: ipm.v2")
	}
	for _, c := range []struct {
		want     string
		versions []files
	}{
		{`route "editing" (editing-finished on ipm.events): ` + posnr, []files{changed}},
		{"GPART is still ${policyholder}, but a named value", []files{start.edit(t, "details.policyholder, 10", "details.owner, 10")}},
		{"VTREF was ${claim-number}-R and is now ${claim-number}-X", []files{start.edit(t, "VTREF: ${claim-number}-R", "VTREF: ${claim-number}-X")}},
		{"details was source ipm /policies/", []files{start.edit(t, "path: /policies", "path: /v2/policies")}},
		{"is now source ipm2", []files{start.edit(t, "source: ipm", "source: ipm2")}},
		{"each was details.postings", []files{start.edit(t, "details.postings", "details.bookings")}},
		{`in place of "editing": ` + posnr, []files{changed.edit(t, "  editing:", "  renamed:")}},
		{posnr, []files{start.edit(t, "type: editing-finished", "type: parked"), changed.edit(t, "  editing:", "  back:")}},
		{posnr, []files{changed.edit(t, "  editing:", "  renamed:\n    when: event.id != null")}},
		{posnr, []files{changed.edit(t, "  editing:", "  renamed:", "${event.type}", "${upper(event.type)}", "type: editing-finished", "type: EDITING-FINISHED")}},
		{posnr, []files{renameTopic(changed).edit(t, "  editing:", "  renamed:")}},
		{"POSNR was ${item.id}", []files{changed, start}},
	} {
		assert.Contains(t, changesAfter(t, append([]files{start}, c.versions...)...), c.want)
	}
	assert.Empty(t, changesAfter(t, start, renameTopic(start)))
}

func TestRulesForIDsThatHideCopiesAreFound(t *testing.T) {
	t.Parallel()
	const (
		none, inValue, inHeader, inKey = "", `id: "${event.id}",`, `id: "${headers.id}",`, `id: "${key}",`
		changed                        = "topic t: the events' id"
	)
	with := func(id string) files { return small.edit(t, "RULE", "x", "${key}", "V", "t: {", "t: {"+id) }
	for _, ids := range [][2]string{
		{inValue, inHeader}, {inHeader, inValue}, {none, inHeader}, {inHeader, none}, {inValue, none}, {none, inKey},
		{inHeader, `id: "${headers.other}",`}, {inValue, `id: "${event.other}",`}, {inKey, inKey + " format: json,"},
	} {
		assert.Contains(t, changesAfter(t, with(ids[0]), with(ids[1])), changed, ids)
	}
	for _, ids := range [][2]string{{none, inValue}, {inValue, `id: "${ event['id'] }",`}, {inHeader, inHeader + " format: json,"}} {
		assert.Empty(t, changesAfter(t, with(ids[0]), with(ids[1])), ids)
	}
	elsewhere := with(none).edit(t, "  t: {", "  u: {", "topic: t", "topic: u")
	assert.Contains(t, changesAfter(t, with(inValue), elsewhere, with(inHeader)), changed, "a topic that comes back")
}

func TestRouteBesideAnUnchangedOneIsNew(t *testing.T) {
	t.Parallel()
	one := small.edit(t, "RULE", "x", "#route", `when: event.p == "A"`)
	two := one.edit(t, "#routes", `  two: {topic: t, type: a, when: event.p == "B", details: event, items: {fields: {GPART: 2, VTREF: V, POSNR: "${event.m}", AMOUNT_TOTAL: 1, CURR: EUR}}}`)

	assert.Empty(t, changesAfter(t, one, two))
	assert.Empty(t, changesAfter(t, two, one))
	assert.NotEmpty(t, changesAfter(t, two, two.edit(t, `== "A"`, `== "C"`, `== "B"`, `== "A"`)))
}

func withPrefixes(t *testing.T, rule, rows string) files {
	t.Helper()
	all := small.edit(t, "RULE", "x", "${key}", rule,
		"#top", "tables:\n  prefixes: {file: p.csv, keys: [a, b], valid_on: '${event.day}'}")
	all["p.csv"] = "a,b,valid_from,valid_to,prefix,note\n" + rows + "\n"
	return all
}

const (
	strictPrefix   = "${prefixes(event.a, event.b).prefix}"
	optionalPrefix = `${prefixes(event.a, event.b).prefix ?? "none"}`
)

func TestTableRowsBehindAnIdentity(t *testing.T) {
	t.Parallel()
	const row = "A,A,,,X,"
	for _, c := range []struct {
		rule, want string
		versions   []string
	}{
		{strictPrefix, "", []string{row, "B,B,,,Y,\nA,A,,,X,a note"}},
		{strictPrefix, "", []string{row, row + "\n*,*,,,Y,"}},
		{strictPrefix, "", []string{"A,A,,2026-12-31,X,", "A,A,,2026-12-31,X,\nA,A,2027-01-01,,Y,"}},
		{strictPrefix, `table prefixes: prefix for a "A", b "A" was "X" and is now "Y"`, []string{row, "A,A,,,Y,"}},
		{strictPrefix, `was "X" and is now "Y"`, []string{row, "B,B,,,Z,", "A,A,,,Y,"}},
		{strictPrefix, `was "Y" and is now "X"`, []string{"*,*,,,Y,", "*,*,,,Y,\n" + row}},
		{strictPrefix, `after 2026-12-31 was "X"`, []string{row, "A,A,,2026-12-31,X,\n*,*,,,Y,"}},
		{optionalPrefix, `was not listed and is now "Y"`, []string{row, row + "\nB,B,,,Y,"}},
	} {
		var versions []files
		for _, rows := range c.versions {
			versions = append(versions, withPrefixes(t, c.rule, rows))
		}
		if got := changesAfter(t, versions...); c.want == "" {
			assert.Empty(t, got, c.versions)
		} else {
			assert.Contains(t, got, c.want, c.versions)
		}
	}
}

// The guard must object exactly when some event maps under both tables, and to two identities.
func TestGuardAgreesWithTryingEveryEvent(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	randomTable := func(rule string) files {
		for {
			var rows []string
			for range 1 + random.IntN(3) {
				rows = append(rows, fmt.Sprintf("%s,%s,%s,%s,", pick("A", "B", "*"), pick("A", "B", "*"), pick(",", ",2027-01-01", "2027-01-03,"), pick("X", "X", "Y")))
			}
			all := withPrefixes(t, rule, strings.Join(rows, "\n"))
			if _, err := all.compile(); err == nil {
				return all
			}
		}
	}
	for range 150 {
		rule := pick(strictPrefix, strictPrefix, optionalPrefix)
		before, after := randomTable(rule), randomTable(rule)
		old, next, differs := before.mustCompile(t), after.mustCompile(t), false
		for i := range 27 {
			event := fmt.Sprintf(`{"type":"a","a":"%c","b":"%c","day":"2027-01-0%d"}`, 'A'+i%3, 'A'+i/3%3, 1+i/9)
			was, wasErr := apply(old, "t", event, "")
			is, isErr := apply(next, "t", event, "")
			differs = differs || wasErr == nil && isErr == nil && was.Items[0].Identity() != is.Items[0].Identity()
		}

		require.Equal(t, differs, changesAfter(t, before, after) != "", "%s\n%s\n%s", rule, before["p.csv"], after["p.csv"])
		require.Empty(t, changesAfter(t, before, after, after))
	}
}
