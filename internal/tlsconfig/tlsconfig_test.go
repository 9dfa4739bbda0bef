package tlsconfig

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/tlsconfig/tlstest"
)

// joined returns one file with the content of several, each changed by save.
func joined(t *testing.T, save func(string) string, files ...string) string {
	var bundle strings.Builder
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		bundle.WriteString(save(string(content)))
	}
	path := filepath.Join(t.TempDir(), "bundle.pem")
	require.NoError(t, os.WriteFile(path, []byte(bundle.String()), 0o600))
	return path
}

func TestFilesSavedOnWindowsGiveTheSameTrust(t *testing.T) {
	t.Parallel()
	old, next := tlstest.NewAuthority(t), tlstest.NewAuthority(t)
	clean, err := New(config.TLS{CAFile: joined(t, strings.Clone, old.File, next.File)})
	require.NoError(t, err)

	notepad := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	pair := joined(t, notepad, old.Issue("adapter"))
	saved, err := New(config.TLS{CAFile: joined(t, notepad, old.File, next.File), CertFile: pair, KeyFile: pair})
	require.NoError(t, err)
	require.True(t, clean.RootCAs.Equal(saved.RootCAs))
}

func TestEncryptedKeyIsNamed(t *testing.T) {
	t.Parallel()
	encrypted := func(string) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: []byte("cipher text")}))
	}
	pair := tlstest.NewAuthority(t).Issue("adapter")
	_, err := New(config.TLS{CertFile: pair, KeyFile: joined(t, encrypted, pair)})
	require.ErrorContains(t, err, "the key is encrypted")
}
