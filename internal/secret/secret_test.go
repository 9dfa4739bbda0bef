package secret

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func fileWith(t *testing.T, content string) (Secret, string) {
	path := filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return Secret("file:" + path), path
}

func TestSecretComesFromEachSource(t *testing.T) {
	t.Setenv("SAP_PASSWORD", " hunter 2\n")
	sources := []Secret{" hunter 2", "env:SAP_PASSWORD"}
	for _, saved := range []string{" hunter 2", " hunter 2\n", " hunter 2\r\n\r\n", " hunter 2 \n  \n", "\ufeff hunter 2\r\n"} {
		source, _ := fileWith(t, saved)
		sources = append(sources, source)
	}
	for _, source := range sources {
		value, err := source.Reveal()
		require.NoError(t, err)
		require.Equal(t, " hunter 2", value)
	}
}

func TestUnusableSecretNamesItsCause(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		"\n": "is empty", "\xff\xfeh\x00u\x00": "is not UTF-8", "M\xfcller": "is not UTF-8", strings.Repeat("x", maxFileBytes+1): "larger than 64 KiB",
	} {
		source, _ := fileWith(t, content)
		_, err := NewCache(source)
		require.ErrorContains(t, err, want)
	}
	_, err := Secret("env:FSCD_TEST_NOT_SET").Reveal()
	require.ErrorContains(t, err, "FSCD_TEST_NOT_SET")
}

func TestSecretNeverPrints(t *testing.T) {
	t.Parallel()
	cache, err := NewCache("hunter2")
	require.NoError(t, err)
	holder := struct {
		Password Secret
		Cache    Cache
	}{"hunter2", *cache}
	encoded, err := json.Marshal(holder)
	require.NoError(t, err)
	require.Contains(t, string(encoded), Redacted)
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		printed := fmt.Sprintf(verb, holder)
		require.Contains(t, printed, Redacted)
		require.NotContains(t, printed, "hunter2")
	}
}

func TestCacheFollowsRotationAndOutlastsAGap(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		source, path := fileWith(t, "old")
		cache, err := NewCache(source)
		require.NoError(t, err)

		require.NoError(t, os.Remove(path))
		time.Sleep(rereadAfter)
		require.Equal(t, "old", cache.Reveal())

		require.NoError(t, os.WriteFile(path, []byte("new\n"), 0o600))
		time.Sleep(rereadAfter)
		require.Equal(t, "new", cache.Reveal())
	})
}
