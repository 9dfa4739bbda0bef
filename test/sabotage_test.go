package test

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var chaosBreak = flag.String("chaos.break", "", "build the adapters with this defect, so that the chaos test must fail: watermark, order, parking, write-ahead or limit")

type defect struct{ file, right, wrong string }

var defects = map[string]defect{
	// Commits what was fetched rather than what is finished.
	"watermark": {"stream/machine.go", "mark = first.event.Offset", "_ = first"},
	// Lets a key's later events pass its parked ones.
	"order": {"stream/machine.go", "s.lane = m.lane(key)\n", "if l := m.lanes[key]; l != nil && l.parked > 0 { key.alone = position }; s.lane = m.lane(key)\n"},
	// Sends rows without recording them first.
	"write-ahead": {"record.go", "if err := batch.Add(delivery.Entry); err != nil {", "if err := a.ledger.NewBatch().Add(delivery.Entry); err != nil {"},
	// Forgets after a restart the events that only waited.
	"parking": {"stream/machine.go", "if !s.state().Open() {", "if !s.state().Open() || s.retryState == nil {"},
	// Counts only its own items towards a limit.
	"limit": {"../internal/kafka/limits/admit.go", "instances[k.instance] = own", "instances = map[string]counts{k.instance: own}"},
}

func (d defect) apply(t *testing.T) (path, source string) {
	path, err := filepath.Abs(filepath.Join("..", "adapter", d.file))
	require.NoError(t, err)
	right, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(right), d.right), "%s has changed", d.file)
	return path, strings.Replace(string(right), d.right, d.wrong, 1)
}

// sabotage has the test run a binary in which one file of the engine is a defective copy.
func sabotage(t *testing.T) {
	if *chaosBreak == "" {
		return
	}
	require.Contains(t, defects, *chaosBreak)
	path, source := defects[*chaosBreak].apply(t)
	broken, overlay := filepath.Join(t.TempDir(), "broken.go"), filepath.Join(t.TempDir(), "overlay.json")
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {path: broken}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(broken, []byte(source), 0o600))
	require.NoError(t, os.WriteFile(overlay, replacements, 0o600))
	// Not in the harness's place, from which a run beside this one starts its adapters.
	binary := filepath.Join(t.TempDir(), "fscd-adapter")
	output, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-overlay", overlay, "-o", binary, "../cmd/fscd-adapter").CombinedOutput()
	require.NoError(t, err, string(output))
	t.Setenv("FSCD_TEST_BINARY", binary)
}

func TestTheChaosTestsDefectsStillFitTheEngine(t *testing.T) {
	t.Parallel()
	for _, d := range defects {
		d.apply(t)
	}
}
