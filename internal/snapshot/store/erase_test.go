package store_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/snapshot/store"
	"github.com/fscd-adapter/fscd-adapter/internal/snapshot/store/storetest"
)

func TestEraseRemovesEveryVersionAndBlob(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, cfg config.Snapshots) {
		snapshots, blobs := withBlobs(t, cfg)
		storetest.Put(t, snapshots, "C1", 1, `{}`)
		storetest.Put(t, snapshots, "C1", 2, large)
		storetest.Put(t, snapshots, "C10", 1, large)
		head, err := snapshots.Head(t.Context(), "C1")
		require.NoError(t, err)
		crashed, racing := snapshots.Update(head), snapshots.Update(head)
		require.NoError(t, crashed.Add(t.Context(), 3, nil, []byte(large)))

		versions, err := snapshots.Erase(t.Context(), "C1", false)
		require.NoError(t, err)
		require.NoError(t, racing.Add(t.Context(), 4, nil, []byte(large)))
		_, err = racing.Commit(t.Context())

		require.ErrorIs(t, err, store.ErrConflict)
		require.EqualValues(t, 2, versions)
		for _, transaction := range []int64{1, 2, store.Newest} {
			lacks(t, snapshots, "C1", transaction, store.ErrErased)
		}
		require.Len(t, blobs(), 1)
		require.Equal(t, large, get(t, snapshots, "C10", 1))

		_, err = snapshots.Erase(t.Context(), "C1", false)
		require.NoError(t, err)
		_, err = snapshots.Erase(t.Context(), "mistyped", false)
		require.ErrorIs(t, err, store.ErrNotFound)
	})
}

func TestEraseLeavesNothingInSQLitesFiles(t *testing.T) {
	t.Parallel()
	cfg := storetest.SQLite(t)
	running, command := storetest.Open(t, cfg, config.S3{}), storetest.Open(t, cfg, config.S3{})
	const name = "Erika Mustermann" // too short to be compressed
	onDisk := func() bool {
		dir := filepath.Dir(string(cfg.Database))
		files, err := os.ReadDir(dir)
		require.NoError(t, err)
		for _, file := range files {
			content, err := os.ReadFile(filepath.Join(dir, file.Name()))
			require.NoError(t, err)
			if strings.Contains(string(content), name) {
				return true
			}
		}
		return false
	}
	storetest.Put(t, running, "C1", 1, `{"name":"`+name+`"}`)
	storetest.Put(t, running, "C2", 1, `{}`)
	require.True(t, onDisk())

	_, err := command.Erase(t.Context(), "C1", false)

	require.NoError(t, err)
	require.False(t, onDisk())
}
