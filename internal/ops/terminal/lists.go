// Package terminal writes what ops knows for a terminal, a script or a spreadsheet.
package terminal

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

// A table cuts long texts short. JSON and CSV never do.
const (
	keyWidth  = 40
	textWidth = 90
)

// Events writes a list of parked events.
func Events(out io.Writer, format output.Format, events []ops.Event) error {
	if format != output.AsTable {
		header := []string{"id", "consumer", "topic", "partition", "offset", "key", "reason", "error", "attempts", "waiting", "state", "code", "eventId", "time", "behind", "held", "heldBehind"}
		return output.List(out, format, events, header, func(e ops.Event) []string {
			return []string{
				e.ID.String(), e.Consumer, e.Topic, number(e.Partition), number(e.Offset), e.Key, string(e.Reason), e.Error,
				number(e.Attempts), number(e.Waiting), string(e.State), e.Code, e.EventID, stamp(e.Time), optional(e.Behind), money(e.Held), money(e.HeldBehind),
			}
		})
	}
	table := output.NewTable(out, "ID", "AGE", "KEY", "STATE", "REASON", "HELD", "WAITING", "HELD BEHIND", "ERROR").AlignRight(1, 5, 6, 7)
	for i := range events {
		e := &events[i]
		text := e.Error
		if e.Behind != nil && text == "" {
			text = "behind " + e.Behind.String()
		}
		table.Row(e.ID.String(), age(e.Time), output.Shorten(e.Key, keyWidth), string(e.State), string(e.Reason),
			money(e.Held), number(e.Waiting), money(e.HeldBehind), output.Shorten(text, textWidth))
	}
	return table.Flush()
}

// Causes writes a summary by cause.
func Causes(out io.Writer, format output.Format, causes []ops.Cause) error {
	if format != output.AsTable {
		header := []string{"count", "waiting", "oldest", "consumer", "reason", "code", "error", "held", "heldBehind"}
		return output.List(out, format, causes, header, func(c ops.Cause) []string {
			return []string{number(c.Count), number(c.Waiting), stamp(c.Oldest), c.Consumer, string(c.Reason), c.Code, c.Error, money(c.Held), money(c.HeldBehind)}
		})
	}
	table := output.NewTable(out, "COUNT", "HELD", "WAITING", "HELD BEHIND", "OLDEST", "CONSUMER", "REASON", "CODE", "ERROR").AlignRight(0, 1, 2, 3)
	for i := range causes {
		c := &causes[i]
		texts := causeErrors(c)
		table.Row(number(c.Count), money(c.Held), number(c.Waiting), money(c.HeldBehind), age(c.Oldest), c.Consumer, string(c.Reason), c.Code, texts[0])
		for _, text := range texts[1:] {
			table.Row("", "", "", "", "", "", "", "", text)
		}
	}
	return table.Flush()
}

// causeErrors returns a line for each of a cause's errors, and at least one.
func causeErrors(c *ops.Cause) (lines []string) {
	if len(c.Errors) < 2 {
		return []string{output.Shorten(c.Error, textWidth)}
	}
	for _, group := range c.Errors {
		lines = append(lines, output.Shorten(number(group.Count)+" × "+group.Text, textWidth))
	}
	if c.OtherErrors > 0 {
		lines = append(lines, "and "+output.Count(c.OtherErrors, "other error"))
	}
	return lines
}

// Actions writes the history.
func Actions(out io.Writer, format output.Format, actions []ops.Action) error {
	if format != output.AsTable {
		header := []string{"at", "ended", "who", "verified", "verb", "event", "key", "outcome", "why", "detail", "count", "corrected", "ticket", "new_identities", "released", "held"}
		return output.List(out, format, actions, header, func(a ops.Action) []string {
			return []string{
				stamp(a.At), stamp(a.Ended), a.Who, strconv.FormatBool(a.Verified), string(a.Verb), optional(a.Event), a.Key,
				string(a.Outcome), a.Why, a.Detail, number(a.Count), a.Corrected, a.Ticket, strconv.FormatBool(a.NewIdentities), a.Released, money(a.Held),
			}
		})
	}
	table := output.NewTable(out, "WHEN", "WHO", "ACTION", "EVENT", "KEY", "OUTCOME", "WHY", "DETAIL")
	for i := range actions {
		a := &actions[i]
		verb, outcome, detail := string(a.Verb), string(a.Outcome), a.Detail
		if a.Verb == journal.Replay && a.Outcome == journal.Applied {
			outcome = "told to wait"
		}
		switch {
		case a.Verb == journal.Inject && a.Event != nil && a.Event.Position.Imported():
			verb = "import"
		case a.Verb == journal.Repost && a.Outcome == journal.Applied:
			detail = output.Count(a.Count, "event") + " of " + detail
		case !a.Held.IsZero():
			detail = "gave up " + money(a.Held) + "; " + detail
		case a.Corrected != "":
			verb += " (corrected)"
		case a.Released != "":
			verb, detail = "release", strings.TrimSpace(a.Released+" "+detail)
		case a.NewIdentities:
			verb += " (new identities)"
		}
		table.Row(stamp(a.At), who(a.Order), verb, optional(a.Event), output.Shorten(a.Key, keyWidth), outcome, a.Why, output.Shorten(detail, textWidth))
	}
	return table.Flush()
}

// Unusable writes the records that an import left behind.
func Unusable(out io.Writer, records []ops.Unusable) error {
	return output.List(out, output.AsTable, records, []string{"partition", "offset", "key", "not imported because"}, func(r ops.Unusable) []string {
		return []string{number(r.Partition), number(r.Offset), output.Shorten(r.Key, keyWidth), r.Problem}
	})
}

// Plan writes the counts of a repost.
func Plan(out io.Writer, plan *ops.Plan) error {
	table := output.NewTable(out, "TOPIC", "PARTITION", "TO SEND", "CORRECTED", "DISCARDED", "STILL PARKED").AlignRight(1, 2, 3, 4, 5)
	for i := range plan.Partitions {
		p := &plan.Partitions[i]
		table.Row(p.Topic, number(p.Partition), number(p.Events), number(p.Corrected), number(p.Discarded), number(p.Parked))
	}
	return table.Flush()
}

// money keeps debits and credits apart where there are both, so that they cannot cancel out.
func money(totals fscd.Totals) string {
	if slices.ContainsFunc(totals.List(), func(total fscd.Total) bool { return total.Amount != total.Debit && total.Amount != total.Credit }) {
		return totals.Sides()
	}
	return totals.String()
}

func who(order journal.Order) string {
	if order.ApprovedBy != "" {
		return order.Who + " (approved by " + order.ApprovedBy + ")"
	}
	if order.Verified {
		return order.Who
	}
	return order.Who + " (self-declared)"
}

func cause(reason failure.Reason, code string) string {
	if code == "" {
		return string(reason)
	}
	return string(reason) + " " + code
}

func number[N int | int32 | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

func optional(id *journal.ID) string {
	if id == nil {
		return ""
	}
	return id.String()
}

func stamp(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339)
}

func age(since time.Time) string {
	const day = 24 * time.Hour
	switch passed := max(time.Since(since), 0); {
	case since.IsZero():
		return "-"
	case passed < 2*time.Minute:
		return fmt.Sprintf("%ds", passed/time.Second)
	case passed < 2*time.Hour:
		return fmt.Sprintf("%dm", passed/time.Minute)
	case passed < 2*day:
		return fmt.Sprintf("%dh", passed/time.Hour)
	default:
		return fmt.Sprintf("%dd", passed/day)
	}
}
