package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

var mainColumns = []quantity{rate, share, callsToFSCD, cpuPerEvent, peakMemory}

// writeReport prints Markdown tables: the targets, the main figures, and all others.
func writeReport(w io.Writer, r results) {
	row := func(cells ...string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }
	head := func(labels int, cells ...string) {
		row(cells...)
		fmt.Fprintf(w, "|%s%s\n", strings.Repeat("---|", labels), strings.Repeat("--:|", len(cells)-labels))
	}

	head(1, "Target", "Bound", "Measured", "Verdict")
	for _, t := range targets(r) {
		bound := map[bool]string{true: "≥ ", false: "≤ "}[t.atLeast] + strconv.FormatFloat(t.bound, 'f', -1, 64)
		row(t.what, bound, number(t.measured), map[bool]string{true: "met", false: "**missed**"}[t.met()])
	}

	fmt.Fprintln(w, "\nEach figure is the median of its runs, with the lowest and highest in brackets. A peer has fewer events where the whole would take long.")
	fmt.Fprintln(w)
	columns := []string{"Workload", "Contender", "Events", "Runs"}
	for _, q := range mainColumns {
		columns = append(columns, string(q))
	}
	head(2, columns...)
	for _, s := range r {
		if len(s.sorted(rate)) == 0 {
			continue
		}
		cells := []string{title(s.workload), s.contender, whole(s.events), whole(s.runs)}
		for _, q := range mainColumns {
			cells = append(cells, s.cell(q))
		}
		row(cells...)
	}

	fmt.Fprintln(w)
	head(3, "Workload", "Contender", "Figure", "Events", "Value")
	for _, s := range r {
		printed := slices.Clone(mainColumns)
		for _, f := range s.figures {
			if !slices.Contains(printed, f.quantity) {
				printed = append(printed, f.quantity)
				row(title(s.workload), s.contender, string(f.quantity), whole(s.events), s.cell(f.quantity))
			}
		}
	}
}

func title(name string) string { return workloads[slices.Index(workloadNames(), name)].title }
