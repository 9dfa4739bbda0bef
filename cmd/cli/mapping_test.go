package cli

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/mapping"
)

const mappingSample = "../../mapping/testdata/events.jsonl"

func rowsByName(t *testing.T, text string) (rows []map[string]string) {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	require.NoError(t, err)
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestMappingFromInitPreviewsTheSample(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new", "site")
	want, err := os.ReadFile("../../mapping/testdata/postings.csv")
	require.NoError(t, err)
	require.Zero(t, call(t, "mapping", "init", dir).code)

	got := call(t, "mapping", "preview", "--input", mappingSample, "--mapping", filepath.Join(dir, "mapping.yaml"), "--output", "csv")

	require.Zero(t, got.code, got.stderr)
	assert.Equal(t, rowsByName(t, string(want)), rowsByName(t, got.stdout))
	assert.Contains(t, got.stderr, "300 events")
	assert.Contains(t, call(t, "mapping", "test", "--mapping", dir).stdout, "8 tests, 0 failed")
	assert.Zero(t, call(t, "mapping", "diff", dir, dir, "--input", mappingSample).code)
	assert.Equal(t, 1, call(t, "mapping", "init", dir).code)
}

func TestMappingFindingsExitWithOne(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.Zero(t, call(t, "mapping", "init", dir).code)
	products := filepath.Join(dir, "products.csv")

	require.NoError(t, os.WriteFile(products, []byte("product,PRGRP\nMOTOR,01\n"), 0o600))
	for _, args := range [][]string{
		{"preview", "--mapping", dir, "--input", mappingSample},
		{"test", dir},
		{"diff", "../../mapping/default", dir, "--input", mappingSample},
	} {
		got := call(t, append([]string{"mapping"}, args...)...)
		assert.Equal(t, 1, got.code, args)
		assert.Contains(t, got.stdout+got.stderr, `no row for product "HOME"`, args)
	}

	require.NoError(t, os.WriteFile(products, []byte("product,PRGRP\nMOTOR,1\nHOME,2\n"), 0o600))
	got := call(t, "mapping", "check", dir, "--output", "json")
	assert.Equal(t, 1, got.code)
	var problems mapping.Problems
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &problems))
	require.Len(t, problems, 2)
	assert.Equal(t, products+":3:2", problems[1].Position.String())
}

func TestMappingWrongCalls(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"preview": "--input is required",
		"preview --input x --explain --output soap": "--explain goes with",
		"diff a --input x":                          "usage: fscd-adapter mapping diff OLD NEW",
		"record":                                    "say what to record",
		"record --key P1 --mask=":                   "--mask names no field",
	} {
		got := call(t, strings.Fields("mapping "+args)...)
		assert.Equal(t, 2, got.code, args)
		assert.Contains(t, got.stderr, want, args)
	}
}
