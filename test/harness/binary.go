package harness

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Binary returns the path of the built binary, for a test that runs it from a shell.
func Binary(t testing.TB) string {
	t.Helper()
	binary, err := build()
	require.NoError(t, err)
	return binary
}
