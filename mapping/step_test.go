package mapping_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/wire"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/mapping"
	"github.com/fscd-adapter/fscd-adapter/mapping/identity"
)

func compileSteps(steps string) (*mapping.Mapping, error) {
	return mapping.Compile(mapping.FileName, func(string) ([]byte, error) {
		return []byte("topics: {t: {type: x}}\nroutes:\n  r: {topic: t, type: x, details: event, steps: {" + steps + "}}\n"), nil
	})
}

func TestStepMustSayWhatACommitAndARepeatMean(t *testing.T) {
	t.Parallel()
	const good = `s: {function: BAPI_X, commit: true, repeat: harmless, subject: "${event.id}"}`
	for want, edit := range map[string][2]string{
		`the key "commit" is missing`:    {"commit: true, ", ""},
		`the key "repeat" is missing`:    {"repeat: harmless, ", ""},
		`the key "subject" is missing`:   {`, subject: "${event.id}"`, ""},
		"a step may be sent twice":       {"harmless", "never"},
		"say whether it moves money":     {"harmless", "{done: Z/1}"},
		"neither a message":              {"harmless", "{done: already there}"},
		"someone else holds a lock":      {"harmless", "{done: MC/601}"},
		"name the message or exception":  {"harmless", "{done: []}"},
		"T can have several rows":        {"harmless", `{done: Z/1}, tables: {T: {each: b in event.b, fields: {A: "${b}"}}}`},
		"U can have several rows":        {"harmless", `{done: Z/1}, tables: {T: {fields: {A: a}}, U: [{fields: {A: a}}, {fields: {A: b}}]}`},
		"the same for all events":        {"${event.id}", "lock"},
		"before or after":                {"commit:", "run: last, commit:"},
		"A uses item or index":           {"commit:", `with: {A: "${item.a}"}, commit:`},
		"its tables cannot have one too": {"commit:", `each: event.a, tables: {T: {each: b in event.b, fields: {A: a}}}, commit:`},
	} {
		_, err := compileSteps(strings.Replace(good, edit[0], edit[1], 1))
		require.ErrorContains(t, err, want)
	}
	for _, repeat := range []string{
		`{done: Z/1}, amount: none, each: b in event.b, tables: {T: {fields: {A: "${b}"}}}`, `harmless, tables: {T: {each: b in event.b, fields: {A: "${b}"}}}`,
	} {
		_, err := compileSteps(strings.Replace(good, "harmless", repeat, 1))
		require.NoError(t, err, "the refusal of several rows advises this")
	}
	m, err := compileSteps(strings.Replace(good, "true", "false", 1))
	require.NoError(t, err)
	require.ErrorContains(t, m.Warnings(), "a BAPI does not commit by itself")
}

func TestStepsComeInTheOrderOfTheirCalls(t *testing.T) {
	t.Parallel()
	m, err := compileSteps(`last: {function: L, run: after, commit: false, repeat: harmless, subject: "${event.id}"},
    lock: {function: F, each: lock in event.locks, when: lock != "no", commit: true, repeat: {done: [z/7, EXISTS]}, amount: none, subject: "lock ${lock}", with: {KIND: "${lock}", GPART: "4711"}}`)
	require.NoError(t, err)
	mapped := func(event string) ([]fscd.Step, error) {
		routed, err := m.Route(&wire.Record{Topic: "t", Value: []byte(event)})
		require.NoError(t, err)
		posting, err := routed.Map(nil)
		return posting.Steps, err
	}

	steps, err := mapped(`{"id": "P1", "locks": ["01", "no", "10"]}`)

	require.NoError(t, err)
	require.Len(t, steps, 3)
	require.Equal(t, []string{"lock 01", "lock 10", "P1"}, []string{steps[0].Subject, steps[1].Subject, steps[2].Subject})
	require.Equal(t, map[string]string{"KIND": "10", "GPART": "0000004711"}, steps[1].Values)
	require.Equal(t, []string{"Z/007", "EXISTS"}, steps[1].Done)
	require.True(t, steps[1].Commit && steps[2].AfterItems)

	_, err = mapped(`{"id": "P1", "locks": [` + strings.Repeat(`"01",`, mapping.MaxSteps) + `"01"]}`)
	require.ErrorContains(t, err, "more than 1000 steps")
}

func TestAChangedSubjectMustBeAccepted(t *testing.T) {
	t.Parallel()
	rules := func(steps string) identity.Rules {
		m, err := compileSteps(steps)
		require.NoError(t, err)
		return m.Identities()
	}
	const lock = `s: {function: Z_X, commit: true, repeat: harmless, subject: "lock ${event.policy}"}`
	edit := func(oldNew ...string) string { return strings.NewReplacer(oldNew...).Replace(lock) }
	require.Empty(t, identity.Rules{}.Changes(rules(lock)), "a group that has stored no subjects")
	accepted := identity.Rules{}.Adopt(rules(lock))

	for _, harmless := range []string{lock, edit("s: {", "t: {"), edit("Z_X", "Z_Y"), lock + ", " + edit("s: {", "t: {", "lock", "mandate")} {
		require.Empty(t, accepted.Changes(rules(harmless)), harmless)
	}
	for _, changed := range []string{edit("lock", "block"), edit("policy", "contract"), edit("s: {", "t: {", "lock", "block")} {
		next := rules(changed)
		require.Contains(t, strings.Join(accepted.Changes(next), ""), "the subject lock ${event.policy}", changed)
		require.NotEmpty(t, accepted.Adopt(identity.Rules{}).Changes(next), "after a time without the route")
		require.Empty(t, accepted.Adopt(next).Changes(next))
		require.NotEmpty(t, accepted.Adopt(next).Changes(rules(lock)), "going back")
	}
}
