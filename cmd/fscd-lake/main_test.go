package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake/laketest"
	"github.com/fscd-adapter/fscd-adapter/test/harness"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

const readPostings = `import json, sys
from pyiceberg.table import StaticTable
rows = StaticTable.from_metadata(sys.argv[1]).scan().to_arrow().to_pylist()
print(json.dumps([{name: str(value) for name, value in row.items() if value is not None} for row in rows]))`

// pyIceberg returns what reads the postings of a folder of tables.
func pyIceberg(t *testing.T) func(tables string) []map[string]string {
	python := os.Getenv("FSCD_TEST_PYICEBERG")
	if python == "" {
		const advice = "export FSCD_TEST_PYICEBERG=$(test/services/pyiceberg.sh start)"
		require.NotEqual(t, "true", os.Getenv("CI"), advice)
		t.Skip(advice)
	}
	return func(tables string) (rows []map[string]string) {
		reader := exec.CommandContext(t.Context(), python, "-c", readPostings, filepath.Join(tables, "postings"))
		reader.Stderr = t.Output()
		output, err := reader.Output()
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(output, &rows))
		return rows
	}
}

func TestTheCommandThatTheDemoPrintsMakesTablesOfItsPostings(t *testing.T) {
	t.Parallel()
	postings := pyIceberg(t)
	demo := harness.Spawn(t, []string{"demo", "--serve"})
	printed := demo.AwaitLog(regexp.MustCompile(`tables in (.+) up to date:\n  fscd-lake (.+)\n`))
	tables, arguments := printed[1], strings.Fields(printed[2])
	kafkatest.Eventually(t, "a posting in the lake", func() (posted bool) {
		opened := laketest.At(t, filepath.Dir(tables))
		progress, err := opened.Progress(t.Context(), lake.Receipts)
		require.NoError(t, err)
		require.NoError(t, lake.Read(t.Context(), opened, lake.Receipts, lake.Span{Through: progress.Stored}, func(row *lake.Receipt) error {
			posted = posted || row.Result == "posted" && len(row.Items) > 0
			return nil
		}))
		return posted
	})

	once := command()
	once.SetArgs(arguments)
	require.NoError(t, once.ExecuteContext(t.Context()))

	assert.NotEmpty(t, postings(tables))
	require.Zero(t, demo.Stop().Code)
	assert.NoDirExists(t, tables)
}

func TestPostingsAreWhatFSCDHoldsAfterCopiesAndARepost(t *testing.T) {
	t.Parallel()
	postings := pyIceberg(t)
	env, folder := harness.Start(t, kafkatest.Real(t)), t.TempDir()
	env.Set("integrity", fmt.Sprintf("{lake: %q, interval: 200ms}", folder))
	env.Run()
	env.Spawn("integrity", "run").AwaitReady()
	update := func() {
		env.AwaitIdle()
		idle := lake.Now()
		env.Eventually("the receipts", func() bool {
			progress, err := laketest.At(t, folder).Progress(t.Context(), lake.Receipts)
			return err == nil && progress.Through > idle
		})
		once := command()
		once.SetArgs([]string{"--config", env.ConfigFile(), "--once"})
		require.NoError(t, once.ExecuteContext(t.Context()))
	}
	events := sourcetest.Mixed(4, 40)

	env.Publish(events[:30]...)
	update()
	env.FSCD.Restore(fscdtest.Mark{})
	env.MustCall("repost", "--from", "1h", "--yes")
	env.Publish(events[20:]...)
	update()

	got := postings(filepath.Join(folder, "tables"))
	var want []map[string]string
	for _, row := range got {
		for _, own := range []string{"topic", "event_key", "event_id", "posted_at", "seen_at", "mapping", "ledger_id", "row_key"} {
			require.NotEmpty(t, row[own], own)
			delete(row, own)
		}
	}
	for _, item := range env.FSCD.Items() {
		row := map[string]string{}
		for _, cell := range item.Accounting() {
			if fscd.ItemFields().Field(cell.Field).Kind == fscd.KindAmount {
				cell.Value = decimal.RequireFromString(cell.Value).StringFixed(4)
			}
			row[strings.ToLower(cell.Field)] = cell.Value
		}
		want = append(want, row)
	}
	require.Greater(t, len(want), len(events))
	assert.ElementsMatch(t, want, got)
}

func TestAConfigurationWithoutALakeIsRefused(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(file, []byte("integrity: {tables: {keep_snapshots: 5m, catalog: {url: 'https://catalog.test', namespace: a/b}}}"), 0o600))
	refused := command()
	refused.SetArgs([]string{"--config", file})

	err := refused.ExecuteContext(t.Context())

	for _, key := range []string{"integrity.lake", "integrity.tables.keep_snapshots", "integrity.tables.catalog.namespace"} {
		assert.ErrorContains(t, err, key)
	}
}
