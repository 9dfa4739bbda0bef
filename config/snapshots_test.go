package config

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSnapshotsDefaultsKeepEverything(t *testing.T) {
	t.Parallel()
	cfg, err := Parse(`snapshots: {changes_topic: changes, events_topic: events, database: "env:DATABASE"}`, "snapshots", "s3")
	require.NoError(t, err)
	require.Equal(t, &Snapshots{
		ChangesTopic: "changes", EventsTopic: "events", Database: "env:DATABASE", MaxInlineBytes: 1 << 20, TransactionTimeout: 10 * time.Minute,
	}, cfg.Snapshots)
}

func TestSnapshotsDatabaseIsRelativeToTheFileUnlessItNamesAVariable(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for written, want := range map[string]string{"a.db": filepath.Join(dir, "a.db"), "env:DB": "env:DB", "postgres://db/x": "postgres://db/x"} {
		file := filepath.Join(dir, "config.yaml")
		require.NoError(t, os.WriteFile(file, []byte(`snapshots: {changes_topic: a, events_topic: b, database: "`+written+`"}`), 0o600))
		cfg, err := Load(file, "snapshots")
		require.NoError(t, err)
		require.Equal(t, want, string(cfg.Snapshots.Database))
	}
}

func TestSnapshotsAndWebhooksProblems(t *testing.T) {
	t.Parallel()
	_, err := Parse(`
snapshots: {changes_topic: same, events_topic: same, blobs: "gs://bucket"}
s3: {endpoint: "minio:9000", access_key_id: id}
webhooks:
  My CRM: {url: "https://crm.example/hook", types: [], start: yesterday}
`, "snapshots", "s3", "webhooks")
	for _, want := range []string{
		"snapshots.events_topic must not be the changes topic", "snapshots.database is required", "snapshots.blobs must be a folder",
		"s3.endpoint must be a URL", "s3 takes both", "needs a name of at most", ".secret is required", ".types must name event types", `.start is "yesterday"`,
	} {
		require.ErrorContains(t, err, want)
	}
}
