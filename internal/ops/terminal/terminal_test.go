package terminal_test

import (
	"encoding/csv"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/terminal"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

const unruly = "=1+1\x1b[2J"

var (
	order = journal.Order{Who: unruly, Why: unruly}
	event = ops.Event{ID: journal.ID{Topic: "ipm.events", Position: 7}, Key: unruly, Error: unruly, State: ops.Dead, Time: time.Now().Add(-90 * time.Hour)}
)

func TestTextFromEventsCannotSteerTheTerminal(t *testing.T) {
	t.Parallel()
	progress := ops.Progress{Failed: 1, Failures: []ops.Failed{{Key: unruly, Error: unruly}}, Obstacles: []string{unruly}}
	for name, write := range map[string]func(io.Writer) error{
		"list": func(out io.Writer) error { return terminal.Events(out, output.AsTable, []ops.Event{event}) },
		"show": func(out io.Writer) error {
			return terminal.Detail(out, &ops.Detail{
				Event: event, Payload: unruly, Headers: []ops.Header{{Name: unruly, Value: unruly}}, Ahead: &event, Followers: []ops.Event{event},
				Failures: []journal.Failure{{Error: unruly, Messages: []string{unruly}}}, History: []ops.Action{{Order: order, Detail: unruly}},
			})
		},
		"status": func(out io.Writer) error {
			return terminal.Status(out, &ops.Status{
				Presence: ops.Presence{Pauses: []ops.Pause{{Order: order}}, Systems: []ops.System{{System: groupstate.System{Down: true, Cause: unruly}}}},
				Topics:   []ops.TopicStatus{{Partitions: []ops.PartitionStatus{{Owner: unruly, Blocker: &groupstate.Blocker{Key: unruly}}}}},
				Causes:   []ops.Cause{{Error: unruly}}, Stuck: []ops.Event{event},
			})
		},
		"count": func(out io.Writer) error { return terminal.Delivered(out, progress) },
		"bar": func(out io.Writer) error {
			terminal.NewBar(out, false).Report(progress)
			return nil
		},
	} {
		var out strings.Builder
		require.NoError(t, write(&out), name)
		assert.Contains(t, out.String(), `=1+1\x1b[2J`, name)
		assert.NotContains(t, out.String(), "\x1b", name)
	}
}

func TestATableShowsTheAgeAndCSVCutsNothing(t *testing.T) {
	t.Parallel()
	long := event
	long.Error = strings.Repeat("x", 500)
	var table, file strings.Builder

	require.NoError(t, terminal.Events(&table, output.AsTable, []ops.Event{long}))
	require.NoError(t, terminal.Events(&file, output.AsCSV, []ops.Event{long}))

	assert.Regexp(t, `ipm.events:0:7 +3d `, table.String())
	rows, err := csv.NewReader(strings.NewReader(file.String())).ReadAll()
	require.NoError(t, err)
	assert.Equal(t, []string{"key", "error"}, []string{rows[0][5], rows[0][7]})
	assert.Equal(t, []string{`'=1+1\x1b[2J`, long.Error}, []string{rows[1][5], rows[1][7]})
}

func TestTheBarSaysAnObstacleOnceAndDrawsProgress(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	bar := terminal.NewBar(&out, true)

	for !strings.Contains(out.String(), "[#") {
		bar.Report(ops.Progress{Total: 10, Queued: 8, Posted: 4, Failed: 1, Obstacles: []string{"fscd is down"}})
		time.Sleep(10 * time.Millisecond)
	}

	assert.Equal(t, 1, strings.Count(out.String(), "fscd is down"))
	assert.Contains(t, out.String(), "[###############...............] 5/10 done, 3 queued, 1 failed")
}

func TestTheFinalCountAccountsForEveryEvent(t *testing.T) {
	t.Parallel()
	var out strings.Builder

	require.NoError(t, terminal.Delivered(&out, ops.Progress{Total: 21, Queued: 16, Posted: 1, Ignored: 6, Applied: 2, Superseded: 3}))

	assert.Equal(t, "1 posted, 0 failed again, 6 ignored by the mapping, 2 retrying by themselves, 3 settled by another request, 4 still queued, 5 not queued\n", out.String())
}

func TestACauseListsItsErrorsAndAReplayThatWaitsSaysSo(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	groups := []ops.ErrorGroup{{Text: "no entry for PET", Count: 8}, {Text: "no entry for BOAT", Count: 1}}
	require.NoError(t, terminal.Causes(&out, output.AsTable, []ops.Cause{{Count: 11, Error: groups[0].Text, Errors: groups, OtherErrors: 2}}))
	require.NoError(t, terminal.Actions(&out, output.AsTable, []ops.Action{{Verb: journal.Replay, Outcome: journal.Applied}}))

	for _, want := range []string{"8 × no entry for PET", "1 × no entry for BOAT", "and 2 other errors", "told to wait"} {
		require.Contains(t, out.String(), want)
	}
}

func TestTheHistoryDoesNotCallAnIgnoredReplayPosted(t *testing.T) {
	t.Parallel()
	for _, format := range []output.Format{output.AsTable, output.AsCSV, output.AsJSON} {
		var out strings.Builder

		require.NoError(t, terminal.Actions(&out, format, []ops.Action{{Verb: journal.Replay, Outcome: journal.Ignored}}))

		assert.Contains(t, out.String(), "ignored")
		assert.NotContains(t, out.String(), "posted")
	}
}
