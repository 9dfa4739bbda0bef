package store_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/secret"
	"github.com/fscd-adapter/fscd-adapter/internal/snapshot/store"
	"github.com/fscd-adapter/fscd-adapter/internal/snapshot/store/storetest"
)

func unmigrated(t *testing.T, cfg config.Snapshots) *store.Store {
	t.Helper()
	snapshots, err := store.Open(cfg, config.S3{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, snapshots.Close()) })
	return snapshots
}

func TestAddressOfAServerIsNotTakenForAFile(t *testing.T) {
	t.Parallel()
	for _, address := range []secret.Secret{
		"host=db dbname=claims password=hunter2", "/etc/fscd/host=db password=hunter2", "/etc/fscd/postgres:/app:hunter2@db/claims",
		"jdbc:postgresql://db/claims?password=hunter2", ":memory:",
	} {
		_, err := store.Open(config.Snapshots{Database: address}, config.S3{})
		require.EqualError(t, err, "snapshots.database must be a file or a postgres:// URL")
	}
}

func TestStoreOfVersionOneStaysReadable(t *testing.T) {
	t.Parallel()
	cfg, dir := storetest.SQLite(t), t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	cfg.Database = secret.Secret(filepath.Join(dir, "snapshots.db"))
	require.NoError(t, os.WriteFile(string(cfg.Database), nil, 0o600))
	dump, err := os.ReadFile(filepath.Join(dir, "dump.sql"))
	require.NoError(t, err)
	require.NoError(t, unmigrated(t, cfg).Exec(string(dump)))

	snapshots := storetest.Open(t, cfg, config.S3{})

	require.Equal(t, `{"amount":1.10}`, get(t, snapshots, "C1", 1))
	require.Equal(t, large, get(t, snapshots, "C1", 2))
	history, err := snapshots.History(t.Context(), "C1", 1, 3)
	require.NoError(t, err)
	require.Equal(t, []store.Member{{ID: uuid.UUID{1}, Offset: 7}}, history.Stored[1])
	require.Equal(t, store.Refusal{Transaction: 3, First: 9, Last: 11}, history.Refusals[3])

	_, err = snapshots.Erase(t.Context(), "C1", false)
	require.NoError(t, err)
	left, err := filepath.Glob(filepath.Join(dir, "snapshots.db.blobs/*/*"))
	require.NoError(t, err)
	require.Empty(t, left, "blobs are found by the same prefix")
}

func TestLaterSchemaIsRefused(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, cfg config.Snapshots) {
		require.NoError(t, storetest.Open(t, cfg, config.S3{}).Exec("INSERT INTO snapshot_migrations VALUES (99)"))

		require.ErrorContains(t, unmigrated(t, cfg).Migrate(t.Context()), "has version 99")
		_, _, err := unmigrated(t, cfg).Get(t.Context(), "C1", 1)
		require.ErrorContains(t, err, "has version 99")
	})
}

func TestReaderCreatesNoStore(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, cfg config.Snapshots) {
		reader := unmigrated(t, cfg)
		_, _, err := reader.Get(t.Context(), "C1", 1)
		require.ErrorContains(t, err, "there is no store yet")
		require.NoFileExists(t, string(cfg.Database))

		storetest.Put(t, storetest.Open(t, cfg, config.S3{}), "C1", 1, `{}`)
		require.Equal(t, `{}`, get(t, reader, "C1", 1))
	})
}

func TestInstancesMigrateAtOnce(t *testing.T) {
	t.Parallel()
	cfg := storetest.Postgres(t)
	var group errgroup.Group
	for range 4 {
		instance := unmigrated(t, cfg)
		group.Go(func() error { return instance.Migrate(t.Context()) })
	}
	require.NoError(t, group.Wait())
}
