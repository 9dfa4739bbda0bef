package screen_test

import (
	"encoding/csv"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/internal/board"
	"github.com/fscd-adapter/fscd-adapter/internal/desk"
	"github.com/fscd-adapter/fscd-adapter/internal/desk/screen"
	"github.com/fscd-adapter/fscd-adapter/internal/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

const unruly = "=1+1\x1b[2J"

var (
	order = journal.Order{Who: unruly, Why: unruly}
	event = desk.Event{ID: journal.ID{Topic: "ipm.events", Position: 7}, Key: unruly, Error: unruly, State: desk.Dead, Time: time.Now().Add(-90 * time.Hour)}
)

func TestTextFromEventsCannotSteerTheTerminal(t *testing.T) {
	t.Parallel()
	progress := desk.Progress{Failed: 1, Failures: []desk.Failed{{Key: unruly, Error: unruly}}, Obstacles: []string{unruly}}
	for name, write := range map[string]func(io.Writer) error{
		"list": func(out io.Writer) error { return screen.Events(out, output.AsTable, []desk.Event{event}) },
		"show": func(out io.Writer) error {
			return screen.Detail(out, &desk.Detail{
				Event: event, Payload: unruly, Headers: []desk.Header{{Name: unruly, Value: unruly}}, Ahead: &event, Followers: []desk.Event{event},
				Failures: []journal.Failure{{Error: unruly, Messages: []string{unruly}}}, History: []desk.Action{{Order: order, Detail: unruly}},
			})
		},
		"status": func(out io.Writer) error {
			return screen.Status(out, &desk.Status{
				Presence: desk.Presence{Brakes: []desk.Brake{{Order: order}}, Systems: []desk.System{{System: board.System{Down: true, Cause: unruly}}}},
				Topics:   []desk.TopicStatus{{Partitions: []desk.PartitionStatus{{Owner: unruly, Blocker: &board.Blocker{Key: unruly}}}}},
				Causes:   []desk.Cause{{Error: unruly}}, Stuck: []desk.Event{event},
			})
		},
		"count": func(out io.Writer) error { return screen.Delivered(out, progress) },
		"bar": func(out io.Writer) error {
			screen.NewBar(out, false).Report(progress)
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

	require.NoError(t, screen.Events(&table, output.AsTable, []desk.Event{long}))
	require.NoError(t, screen.Events(&file, output.AsCSV, []desk.Event{long}))

	assert.Regexp(t, `ipm.events:0:7 +3d `, table.String())
	rows, err := csv.NewReader(strings.NewReader(file.String())).ReadAll()
	require.NoError(t, err)
	assert.Equal(t, []string{"key", "error"}, []string{rows[0][5], rows[0][7]})
	assert.Equal(t, []string{`'=1+1\x1b[2J`, long.Error}, []string{rows[1][5], rows[1][7]})
}

func TestTheBarSaysAnObstacleOnceAndDrawsProgress(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	bar := screen.NewBar(&out, true)

	for !strings.Contains(out.String(), "[#") {
		bar.Report(desk.Progress{Total: 10, Queued: 8, Posted: 4, Failed: 1, Obstacles: []string{"fscd is down"}})
		time.Sleep(10 * time.Millisecond)
	}

	assert.Equal(t, 1, strings.Count(out.String(), "fscd is down"))
	assert.Contains(t, out.String(), "[###############...............] 5/10 done, 3 queued, 1 failed")
}

func TestTheFinalCountAccountsForEveryEvent(t *testing.T) {
	t.Parallel()
	var out strings.Builder

	require.NoError(t, screen.Delivered(&out, desk.Progress{Total: 15, Queued: 10, Posted: 1, Applied: 2, Superseded: 3}))

	assert.Equal(t, "1 posted, 0 failed again, 2 retrying by themselves, 3 settled by another request, 4 still queued, 5 not queued\n", out.String())
}
