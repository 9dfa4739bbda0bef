package reload

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/mapping"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

func withPOSNR(t *testing.T, rule string) *mapping.Mapping {
	t.Helper()
	dir := defaultFolder(t)
	rewrite(t, filepath.Join(dir, mapping.FileName), swap("${digits(item.id, 12)}", rule))
	m, err := mapping.Load(dir)
	require.NoError(t, err)
	return m
}

func TestAcceptingCoversThatVeryChange(t *testing.T) {
	t.Parallel()
	cfg, ctx := kafkatest.Embedded(t).Config(), t.Context()
	client, err := kafka.Connect(cfg, nil)
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, kafka.EnsureTopic(ctx, client, cfg, groupstate.Spec(cfg.Group)))
	restart := func(m *mapping.Mapping) error { return Admit(ctx, groupstate.New(client, cfg.Group), m) }
	meant, other := withPOSNR(t, "${item.id}"), withPOSNR(t, "X${item.id}")

	require.NoError(t, restart(mapping.Default()))
	require.ErrorContains(t, restart(meant), "POSNR was ${digits(item.id, 12)} and is now ${item.id}")
	require.NoError(t, restart(mapping.Default()), "a refusal changes nothing")

	operators := groupstate.New(client, cfg.Group)
	require.NoError(t, operators.Refresh(ctx))
	require.NoError(t, Accept(ctx, operators, meant))

	assert.NoError(t, restart(meant))
	assert.ErrorAs(t, restart(other), new(*IdentityError))
	assert.ErrorAs(t, restart(mapping.Default()), new(*IdentityError))
}

func withSubject(t *testing.T, subject string) *mapping.Mapping {
	t.Helper()
	dir := defaultFolder(t)
	rewrite(t, filepath.Join(dir, mapping.FileName), func(text string) string {
		step := `    steps: {change: {function: BAPI_INSOBJECT_CHANGE, commit: true, repeat: harmless, subject: "` + subject + `"}}`
		return strings.Replace(text, "\n    items:", "\n"+step+"\n    items:", 1)
	})
	m, err := mapping.Load(dir)
	require.NoError(t, err)
	return m
}

func TestObjectsAreInDoubtAfterEveryChangeOfSubjectsAndEveryChangeBack(t *testing.T) {
	t.Parallel()
	cfg, ctx := kafkatest.Embedded(t).Config(), t.Context()
	client, err := kafka.Connect(cfg, nil)
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, kafka.EnsureTopic(ctx, client, cfg, groupstate.Spec(cfg.Group)))
	state := groupstate.New(client, cfg.Group)
	doubts := func(m *mapping.Mapping) bool {
		before, err := state.ObjectsDoubted(ctx)
		require.NoError(t, err)
		require.NoError(t, Accept(ctx, state, m))
		require.NoError(t, Admit(ctx, state, m))
		after, err := state.ObjectsDoubted(ctx)
		require.NoError(t, err)
		return !after.Equal(before)
	}
	first, respelled := withSubject(t, "object ${event.id}"), withSubject(t, "policy ${event.id}")

	require.False(t, doubts(mapping.Default()))
	require.False(t, doubts(withPOSNR(t, "${item.id}")))
	for i, m := range []*mapping.Mapping{first, respelled, first, mapping.Default(), first} {
		require.True(t, doubts(m), i)
		require.False(t, doubts(m), "a restart")
	}
}

// If this fails, an upgrade would refuse every site's unchanged mapping.
func TestStoredIdentitiesOfVersion1StillMatch(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/identities-v1.json")
	require.NoError(t, err)
	var document stored
	require.NoError(t, json.Unmarshal(text, &document))
	m, err := mapping.Load("testdata")
	require.NoError(t, err)

	rules, err := decode(document)

	require.NoError(t, err)
	assert.Empty(t, rules.Changes(m.Identities()))
	assert.Equal(t, m.Identities().Routes, rules.Routes)
	assert.Equal(t, m.Identities().Tables, rules.Tables)
	assert.Empty(t, rules.Changes(mapping.Default().Identities()), "it stored no rules for ids")
	document.Format = guardedFormat + 1
	_, err = decode(document)
	assert.ErrorContains(t, err, "format version 3 is not known")
}
