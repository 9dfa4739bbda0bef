package tables

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
)

func TestSparkRunsTheManualsQueries(t *testing.T) {
	python := os.Getenv("FSCD_TEST_SPARK")
	if python == "" {
		t.Skip("too large for CI: see test/lake/slow.sh")
	}
	s := newSite(t, withCatalog(t, newNamespace()))
	for i := range mergeFrom + 2 {
		s.post(s.posting(numbered(i), "BUDAT=2027-01-31", "HVORG=0100", "TVORG=0110"))
	}
	late := s.posting("late", "BUDAT=2027-02-01", "AMOUNT_TOTAL=-0.05", "HVORG=0200", "TVORG=0210", "VTREF=C7")
	s.post(late, s.posting(numbered(0), "AKTYP=02", "AMOUNT_TOTAL=50.00"), s.posting(numbered(0), "AKTYP=02", "AMOUNT_TOTAL=101.00"))
	s.post(s.posting(numbered(0), "AKTYP=02", "AMOUNT_TOTAL=", "PMEND=2027-06-30"), s.posting(numbered(1), "CCODE=0200", "AMOUNT_TOTAL=7.00"))
	dead, lost := s.posting("dead").Sighting, s.posting("lost").Sighting
	round(s, lake.Kafka, lake.Record{Sighting: late.Sighting, Kind: lake.KindEvent}, lake.Record{Sighting: dead, Kind: lake.KindEvent}, lake.Record{Sighting: lost, Kind: lake.KindEvent})
	round(s, lake.Receipts,
		lake.Receipt{Outcome: lake.Outcome{Sighting: late.Sighting, Result: "posted"}, Late: true, Entry: late.Entry, Objects: []string{"C7"}},
		lake.Receipt{Outcome: lake.Outcome{Sighting: dead, Result: "dead"}})
	s.sweepUpTo(time.Now().Add(time.Second))

	page, err := os.ReadFile("../../../docs/controller/lake.md")
	require.NoError(t, err)
	queries := []string{"SELECT insobjects FROM receipts WHERE late"}
	for _, block := range regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllSubmatch(page, -1) {
		queries = append(queries, string(block[1]))
	}
	script, err := filepath.Abs("testdata/spark.py")
	require.NoError(t, err)
	spark := exec.CommandContext(t.Context(), python, slices.Concat([]string{script, s.lake.Config.Lake, s.catalog.URL},
		[]string{"USE lake.tables"}, queries, []string{"USE rest." + s.catalog.Namespace}, queries)...)
	spark.Dir, spark.Env, spark.Stderr = t.TempDir(), append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1"), t.Output()
	output, err := spark.Output()
	require.NoError(t, err)

	want := []string{
		`[]`, `["['C7']"]`,
		`["2027 1 0100 0100 0110 EUR 18 18.0000", "2027 2 0100 0200 0210 EUR 1 -0.0500"]`,
		`["0100 EUR 18 116.9500", "0200 EUR 1 7.0000"]`,
		`["ipm.events event-dead dead", "ipm.events event-lost None"]`,
		`["event-late C7 late -0.0500 EUR"]`,
	}
	assert.Equal(t, slices.Concat(want, want), strings.Split(strings.TrimSpace(string(output)), "\n"))
}
