package test

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/mapping/input"
	"github.com/fscd-adapter/fscd-adapter/test/harness"
)

// chaosChanges is what changes under the adapters: policyholders, the mapping, items, and SAP itself.
type chaosChanges struct {
	// owners has the event of each item.
	owners sync.Map
	// extras are the changes and copies, in the order of their publishing.
	extras     []extra
	costCentre int
	backup     fscdtest.Mark
	backupAt   time.Time
}

type extra struct {
	id   journal.ID
	line input.Line
	// change is nil for a copy.
	change fscd.Row
}

const changeRoute = `routes:
  change:
    topic: %s
    type: item-changed
    details: event
    items:
      fields:
        AKTYP: "02"
        GPART: ${event.GPART}
        VTREF: ${event.VTREF}
        POSNR: ${event.POSNR}
        PRGRP: ${event.PRGRP}
        AMOUNT_TOTAL: ${event.AMOUNT_TOTAL}
        CURR: ${event.CURR}
        PMEND: ${event.PMEND}
`

var (
	policyholder = regexp.MustCompile(`("policyholder":\s*"?)\d+`)
	unpaused     = regexp.MustCompile(`fscd_adapter_paused\{.*\} 0`)
)

func (c *chaos) startChanges() {
	c.backupAt = time.Now()
	// The cost centre decides where money goes, so an item that was mapped a second time would be a conflict.
	c.EditMapping("    PSNGL: X\n", "    PSNGL: X\n    KOSTL: ${details.costCentre ?? \"CC0\"}\n")
	c.EditMapping("\nroutes:\n", "\n"+fmt.Sprintf(changeRoute, c.Topic(harness.IPM)))

	// As soon as FS-CD has taken an item, the source names another policyholder for its event.
	c.FSCD.Configure(func(o *fscdtest.Options) { o.OnCommit = c.mergePolicyholders })
}

func (c *chaos) mergePolicyholders(rows []fscd.Row) {
	for _, row := range rows {
		if owner, known := c.owners.LoadAndDelete(row.Identity()); known {
			event := owner.(sourcetest.Event)
			source := map[string]*sourcetest.Source{"ipm": c.IPM, "ics": c.ICS}[event.Source]
			source.Add(event.Path, policyholder.ReplaceAll(event.Details, []byte("${1}999")))
		}
	}
}

func (c *chaos) changeMapping() {
	c.awaitRunning() // one that is starting could read half a file
	c.costCentre++
	c.EditMapping(`?? "CC`+strconv.Itoa(c.costCentre-1), `?? "CC`+strconv.Itoa(c.costCentre))
}

// withOwnCostCentre is for an event that FS-CD refuses, since each of its attempts is mapped afresh. If two
// with different rows went unanswered, only a person could tell which FS-CD has, and it would rightly be a conflict.
func withOwnCostCentre(details []byte) []byte {
	return bytes.Replace(details, []byte("{"), []byte(`{"costCentre":"OWN",`), 1)
}

// earlier returns a published event that FS-CD does not refuse. Half of them are recent, and may be in flight.
func (c *chaos) earlier() (sourcetest.Event, bool) {
	among := []int{len(c.events), min(len(c.events), 200)}[c.random.IntN(2)]
	event := c.events[len(c.events)-1-c.random.IntN(among)]
	_, refused := c.refused[c.ids[event.ID]]
	return event, !refused
}

// changeItems gives items another amount, and ends them on a day of their own.
func (c *chaos) changeItems() {
	var changes []extra
	for range 60 {
		event, ok := c.earlier()
		if !ok || event.Topic != harness.IPM || event.ItemCount() == 0 || event.Items()[0].Get("CURR") != "EUR" {
			continue
		}
		n := len(c.extras) + len(changes) + 1
		change := slices.DeleteFunc(event.Items()[0], func(cell fscd.Cell) bool {
			return !slices.Contains([]string{"GPART", "VTREF", "POSNR", "PRGRP", "CURR"}, cell.Field)
		})
		change = append(change, fscd.Cell{Field: "AMOUNT_TOTAL", Value: strconv.Itoa(n) + ".00"},
			fscd.Cell{Field: "PMEND", Value: time.Date(2027, 1, n, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)})
		value := fmt.Appendf(nil, `{"id": "change-%d", "type": "item-changed"`, n)
		for _, cell := range change {
			value = fmt.Appendf(value, ", %q: %q", cell.Field, cell.Value)
		}
		changes = append(changes, extra{line: input.Line{Topic: event.Topic, Key: []byte(event.Key), Event: append(value, '}')}, change: change})
	}
	c.publishExtras("changes of items", changes)
}

// sendCopies publishes events and changes a second time, as an outbox does after a crash.
func (c *chaos) sendCopies() {
	var copies []extra
	for range 30 {
		if event, ok := c.earlier(); ok {
			copies = append(copies, extra{line: input.Line{Topic: event.Topic, Key: []byte(event.Key), Event: event.Value}})
		}
		if len(c.extras) > 0 {
			copies = append(copies, extra{line: c.extras[c.random.IntN(len(c.extras))].line})
		}
	}
	c.publishExtras("late copies", copies)
}

func (c *chaos) publishExtras(what string, extras []extra) {
	lines := make([]input.Line, len(extras))
	for i := range extras {
		lines[i] = extras[i].line
	}
	for i, record := range c.PublishLines(lines...) {
		extras[i].id = journal.ID{Topic: record.Topic, Partition: record.Partition, Position: journal.Position(record.Offset)}
	}
	c.extras = append(c.extras, extras...)
	c.done[what] += len(extras)
}

// restore follows the runbook, but resumes without waiting for the repost. The first one goes back to before any object existed.
func (c *chaos) restore() {
	c.awaitRunning()
	c.MustCall("pause", "--reason", "restore")
	for _, adapter := range c.adapters {
		c.Eventually("each adapter to see the pause", func() bool {
			_, metrics := adapter.Get("/metrics")
			return !unpaused.MatchString(metrics)
		})
	}
	c.Eventually("the calls to end", func() bool {
		before := c.FSCD.Stats().Calls
		time.Sleep(time.Second)
		return c.FSCD.Stats().Calls == before
	})
	c.checkOrder()
	c.publishNext(faultEvents) // The sources go on meanwhile.
	c.FSCD.Restore(c.backup)
	c.t.Logf("%s: SAP is restored", time.Now().UTC().Format(time.StampMilli))
	c.MustCall("repost", "--from", c.backupAt.Add(-time.Second).UTC().Format(time.RFC3339), "--reason", "restore", "--yes", "--no-wait")
	c.MustCall("resume")
	c.backup, c.backupAt = c.FSCD.Mark(), time.Now()
}

// checkOrder requires that no item has overtaken one of its key so far. A restore would wipe out the evidence.
func (c *chaos) checkOrder() {
	places := map[fscd.Identity]int{}
	for place, item := range c.FSCD.Items() {
		places[item.Identity()] = place
	}
	latest := map[[2]string]int{}
	for _, event := range c.events {
		key := [2]string{event.Topic, event.Key}
		earlier := latest[key]
		for _, item := range event.Items() {
			place, posted := places[item.Identity()]
			if !posted && !c.discarding[c.ids[event.ID]] {
				place = math.MaxInt
			}
			if latest[key] = max(latest[key], place); posted && place < earlier {
				c.fail(fmt.Errorf("item %v of %s has overtaken an earlier event's", item.Identity(), event.Path))
			}
		}
	}
}

// checkChanges requires each item to be as its latest finished change left it. It returns how many extras are not finished.
func (c *chaos) checkChanges(finished func(id journal.ID, key string) bool) (waiting int) {
	latest := map[fscd.Identity]fscd.Row{}
	for _, e := range c.extras {
		if !finished(e.id, string(e.line.Key)) {
			waiting++
		} else if e.change != nil {
			latest[e.change.Identity()] = e.change
		}
	}
	require.NotEmpty(c.t, latest)
	for _, item := range c.FSCD.Items() {
		change := latest[item.Identity()]
		require.Equal(c.t, change.Get("PMEND"), item.Get("PMEND"), "the end of %v", item.Identity())
		if change != nil {
			require.Equal(c.t, change.Get("AMOUNT_TOTAL"), item.Get("AMOUNT_TOTAL"), "the amount of %v", item.Identity())
		}
	}
	return waiting
}

// creations is FS-CD with its items as they were created, and without the cost centre, which depends on when that was.
type creations struct{ *fscdtest.Gateway }

func (c creations) Items() (items []fscd.Row) {
	for _, write := range c.ItemLog() {
		if !write.Row.IsChange() {
			items = append(items, slices.DeleteFunc(write.Row, func(cell fscd.Cell) bool { return cell.Field == "KOSTL" || cell.Field == "AKTYP" }))
		}
	}
	return items
}
