package integrity

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/summary"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

// staleAfter is how long beyond the grace "not yet known" may last before it is a failure.
const staleAfter = 15 * time.Minute

// Stale returns an error if a check has proved nothing for so long that someone must look.
func Stale(report summary.Summary, grace time.Duration) error {
	for _, witness := range report.Witnesses {
		if witness.Through.IsZero() {
			return fmt.Errorf("the %s witness has stored nothing in this lake; is `integrity run` running with the same integrity.lake?", witness.Name)
		}
		if age := report.CheckedAt.Sub(witness.Through); witness.Behind && age > grace+staleAfter {
			return fmt.Errorf("the %s witness is %s behind; see the log of `integrity run`", witness.Name, age.Round(time.Second))
		}
	}
	return nil
}

// WriteCheck prints a check's result. As CSV that is only its gaps.
func WriteCheck(out io.Writer, format output.Format, report summary.Summary) error {
	if format == output.AsJSON {
		return output.JSON(out, report)
	}
	if format != output.AsCSV {
		if _, err := fmt.Fprintln(out, verdict(report)); err != nil || len(report.Gaps) == 0 {
			return err
		}
		fmt.Fprintln(out)
	}
	header := []string{"stage", "topic", "key", "event_id", "since", "record", "recoveries", "detail"}
	return output.List(out, format, report.Gaps, header, func(gap summary.Gap) []string {
		return []string{
			string(gap.Stage), gap.Topic, gap.Key, gap.EventID, gap.Since.Format(time.RFC3339), gap.Record, strconv.Itoa(gap.Recoveries), gap.Detail,
		}
	})
}

func verdict(report summary.Summary) string {
	var lines []string
	switch through := report.VerifiedThrough.Format(time.RFC3339); {
	case report.Verdict == summary.Gaps:
		var counts []string
		for _, stage := range summary.Stages() {
			if count := report.Open[stage]; count > 0 {
				counts = append(counts, fmt.Sprintf("%d %s", count, strings.NewReplacer("-", " ", "kafka", "Kafka").Replace(string(stage))))
			}
		}
		lines = append(lines, fmt.Sprintf("%s: %s.", output.Count(len(report.Gaps), "gap"), strings.Join(counts, ", ")))
	case report.Verdict == summary.Clear:
		lines = append(lines, "Clear: every event before "+through+" is accounted for.")
	case report.VerifiedThrough.IsZero():
		lines = append(lines, "Result: not yet known.")
	default:
		lines = append(lines, "Result: not yet known for events after "+through+".")
	}
	for _, witness := range report.Witnesses {
		if witness.Through.IsZero() {
			lines = append(lines, "The "+witness.Name+" witness has not finished its first round.")
		} else if witness.Behind {
			lines = append(lines, "The "+witness.Name+" witness is behind, at "+witness.Through.Format(time.RFC3339)+".")
		}
	}
	if report.Pending > 0 {
		lines = append(lines, output.Count(report.Pending, "event")+" still under way.")
	}
	return strings.Join(lines, "\n")
}

// WriteTotals prints a reconciliation. FS-CD's columns are empty where there is no look-up.
func WriteTotals(out io.Writer, format output.Format, totals []Total) error {
	header := []string{"day", "company_code", "currency", "items", "amount", "fscd_items", "fscd_amount", "differing"}
	return output.List(out, format, totals, header, func(total Total) []string {
		cells := []string{total.Day, total.CompanyCode, total.Currency, strconv.Itoa(total.Items), total.Amount}
		if total.FSCD == nil {
			return append(cells, "", "", "")
		}
		return append(cells, strconv.Itoa(total.FSCD.Items), total.FSCD.Amount, strconv.Itoa(total.FSCD.Differing))
	})
}

// WriteTrace prints the steps of a key's events.
func WriteTrace(out io.Writer, format output.Format, steps []Step) error {
	return output.List(out, format, steps, []string{"event_id", "at", "stage", "record", "detail"}, func(step Step) []string {
		return []string{step.EventID, step.At.Format("2006-01-02T15:04:05.000Z"), step.Stage, step.Record, step.Detail}
	})
}
