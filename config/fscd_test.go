package config_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/config"
)

func TestSAPMessageHasOneMeaning(t *testing.T) {
	t.Parallel()
	_, err := config.Parse(`
fscd:
  url: http://127.0.0.1:8083
  duplicate: {id: ZFSCD, number: 042}
  permanent_messages: [{id: zfscd, number: 42}, {id: ZFSCD, number: 1000}]
  wait_messages: [{number: 7}]
`, "fscd")
	for _, problem := range []string{"zfscd/42, which already has a meaning", `"1000", and must be up to three digits`, "id is required"} {
		require.ErrorContains(t, err, problem)
	}
}

func TestSourceMayHaveNoHealthPath(t *testing.T) {
	t.Parallel()
	cfg, err := config.Parse(`
sources:
  ipm: {url: "http://127.0.0.1:8081"}
  ics: {url: "http://127.0.0.1:8082", health_path: ""}
`, "sources")
	require.NoError(t, err)
	require.Equal(t, "/health", cfg.Sources["ipm"].HealthPath)
	require.Empty(t, cfg.Sources["ics"].HealthPath)
}
