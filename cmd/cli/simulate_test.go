package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSimulateAsksForAnInputFileIfTheMappingHasOtherTopics(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.Zero(t, call(t, "mapping", "init", dir).code)
	file := filepath.Join(dir, "mapping.yaml")
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(file, []byte(strings.ReplaceAll(string(text), ".events", ".own")), 0o600))

	got := call(t, append(strings.Fields("simulate --events 5 --kafka-port 0 --ipm-port 0 --ics-port 0 --fscd-port 0 --control-port 0 --mapping"), dir)...)

	require.Equal(t, 1, got.code)
	require.Contains(t, got.stderr, "give your own with --input")
}
