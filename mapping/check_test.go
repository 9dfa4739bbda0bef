package mapping_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/mapping"
)

func TestEveryProblemIsReportedAtOnceWithItsPlace(t *testing.T) {
	t.Parallel()
	broken := small.edit(t, "details: event", "dtails: event", `GPART: "1"`, `GPRAT: "1"`, "CURR: EUR", "CCODE: 01000", "RULE", "a ${uper(evnt.x)} ${evnt.y}")

	_, err := broken.compile()

	require.EqualError(t, err, strings.Join([]string{
		`mapping.yaml:9:5: the key "details" is missing`,
		`mapping.yaml:11:5: unknown key "dtails"; did you mean "details"?`,
		`mapping.yaml:15:7: the route "one" gives no CURR, which FS-CD requires`,
		`mapping.yaml:16:9: unknown SAP field "GPRAT"; did you mean "GPART"?`,
		`mapping.yaml:20:16: CCODE "01000" has 5 characters, FS-CD allows 4`,
		`mapping.yaml:21:20: unknown function or table "uper"; did you mean "upper"?`,
		`mapping.yaml:21:36: unknown name "evnt"; did you mean "event"?`,
	}, "\n"))
}

func TestCheckFinds(t *testing.T) {
	t.Parallel()
	const posnr, blart, editing = "${digits(item.id, 12)}", "BLART: PR", "    type: editing-finished\n"
	for _, c := range []struct{ old, changed, want string }{
		{"version: 1", "version: 2", "reads version 1"},
		{blart, "ZZBRANCH: X", "declare a site's own field under site_fields"},
		{blart, "BLART:", `a value is missing; write ""`},
		{blart, "BLART: null", `a value is missing; write ""`},
		{blart, blart + "\n        BLART: XY", `"BLART" is given twice`},
		{blart, `BLART: '${item.amount > 0 ? "PR" : "REFUND"}'`, `BLART "REFUND" has 6 characters`},
		{blart, `BLART: ${item.amount > 0 ? "PR" : "RF"}`, "put a rule in 'single quotes'"},
		{blart, "BLART: item.type", "would be sent as it stands"},
		{blart, "BLART: $(item.type)", "would be sent as it stands"},
		{blart, "BLART: ${item.type", "has no closing }"},
		{blart, "BLART: ${item.type = 1}", "compare with =="},
		{blart, "BLART: ${item.a-item.b}", "put blanks around the -"},
		{blart, "BLART: ${policy-numbr}", `did you mean "policy-number"?`},
		{blart, "BLART: ${2 ** 99999}", "the operator ** is not possible"},
		{blart, "BLART: ${1 / 0}", "not a number that one can divide by"},
		{blart, "BLART: ${left(item.type)}", "the function is written left(text, length)"},
		{blart, "BLART: ${products(item.a).PRGPR}", `did you mean "PRGRP"?`},
		{blart, "BLART: ${products(item.a, 1).PRGRP}", "is looked up as products(product)"},
		{blart, "BLART: ${posting-types(item.type).HVORG}", `posting-types.csv:2:2: cell B2: BLART "1000" has 4 characters`},
		{blart, `BUDAT: ${date(item.at, "Berlin")}`, `"Berlin" is not a time zone`},
		{blart, "BUDAT: 31.01.2027", "is not a date"},
		{blart, "\tBLART: PR", "indent with spaces"},
		{blart, "BLART: M\xfcller", "mapping.yaml:94:17: the file is not UTF-8"},
		{"version: 1", "version:\u00a01", "a no-break space"},
		{"when: given", "when: !given", "write not for !"},
		{"BLART: RS", "BLART: ${item.type}", "exist only under items with each"},
		{"${event.policyNumber}", "${details.policyNumber}", "the path of the details cannot depend on the details"},
		{"${event.policyNumber}", "${policy-number}", "depends on itself"},
		{"path: /policies", "path: http://ipm/policies", "a path starts with one /"},
		{"/policies/${policy-number}", "/policies/{policyNumber}", "cannot be part of a URL"},
		{"topic: ipm.events", "topic: ipm.event", `did you mean "ipm.events"?`},
		{"file: products.csv", "file: product.csv", "open product.csv: file does not exist"},
		{"type: reserve-changed", "type: payment-released", `overlaps the route "reserve-change"`},
		{"ignore: []", "ignore: [editing-finished]", "also in the topic's ignore list"},
		{editing, editing + "    when: yes please\n", "unexpected token"},
		{posnr, `${item.id}${formatDate(today("UTC"), "YY")}`, "POSNR depends on the clock"},
		{"${alpha(details.policyholder, 10)}", "${right(now(), 3)}", "GPART depends on the clock"},
		{posnr, "${uuid()}", "depends on chance"},
		{posnr, "${editing-number}", "none of GPART, VTREF and POSNR depends on item"},
		{"\n...\n", "\n...\nroutes: {}\n", `nothing but comments may follow`},
		{"version: 1", "x: &x [*x]", "with its aliases written out"},
	} {
		_, err := defaultFiles(t).edit(t, c.old, c.changed).compile()
		assert.ErrorContains(t, err, c.want, c.changed)
		_, positioned := errors.AsType[mapping.Problems](err)
		assert.True(t, positioned, c.changed)
	}
}

func TestRoutesThatShareAValueOverlap(t *testing.T) {
	t.Parallel()
	two := small.edit(t, "RULE", "x", "#route", `when: event.p in ["A", "B"]`, "#routes", `  two: {topic: t, type: a, when: event.p == "C", ignore: true}`)
	two.mustCompile(t)

	_, err := two.edit(t, `== "C"`, `== "B"`).compile()

	require.ErrorContains(t, err, `overlaps the route "one"`)
}

func TestCheckWarns(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ old, changed, want string }{
		{"VTREF: ${claim-number}-R", "VTREF: ${claim-number}", `ics and ipm (route "editing") can give the same VTREF`},
		{"${digits(item.id, 12)}", "${index}", "POSNR depends on index"},
		{"${digits(item.id, 12)}", "${right(item.id, 12)}", "POSNR is shortened"},
		{"${digits(position-number, 12)}", "1", "POSNR is constant"},
		{"\nvalues:\n", "\nvalues:\n  spare: x\n", `no rule uses the value "spare"`},
		{"PRGRP: ${products(details.product).PRGRP}", `PRGRP: "01"`, `no rule uses the table "products"`},
	} {
		warnings := defaultFiles(t).edit(t, c.old, c.changed).mustCompile(t).Warnings()
		require.Len(t, warnings, 1, c.want)
		assert.Contains(t, warnings[0].String(), "warning: "+c.want)
	}
}

func TestEveryStartOfTheFileCompilesOrGivesProblems(t *testing.T) {
	t.Parallel()
	all := defaultFiles(t)
	whole := all["mapping.yaml"]
	for length := 0; length < len(whole); length += 23 {
		all["mapping.yaml"] = whole[:length]
		if _, err := all.compile(); err != nil {
			require.ErrorAs(t, err, new(mapping.Problems))
		}
	}
}

func FuzzMappingFilesNeverPanic(f *testing.F) {
	f.Add(strings.Replace(small["mapping.yaml"], "RULE", `'${sum(filter(event.l, .a > 1), .a * 2) ?? left("ab", 1)}'`, 1))
	f.Fuzz(func(t *testing.T, content string) {
		m, err := files{"mapping.yaml": content}.compile()
		if err != nil {
			require.ErrorAs(t, err, new(mapping.Problems))
			return
		}
		_, _ = apply(m, "t", `{"type":"a","l":[{"a":2}]}`, "{}")
		m.Identities()
	})
}
