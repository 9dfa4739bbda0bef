package main

import "math"

// target is a bound on a figure that is computed from medians.
type target struct {
	what     string
	measured float64
	atLeast  bool
	bound    float64
}

func (t target) met() bool {
	if t.atLeast {
		return t.measured >= t.bound
	}
	return t.measured <= t.bound
}

// oneEventACall is the rate of a single key when each event makes its own two calls.
var oneEventACall = 1 / (bareCalls - slowSystems.read).Seconds()

// targets leaves out those whose figures were not measured.
func targets(r results) (known []target) {
	own := func(workload string, q quantity) float64 { return r.of(workload, adapter).median(q) }
	// It is NaN unless every peer has run.
	fastestPeer := func(workload string, q quantity) (best float64) {
		for _, name := range peers {
			best = max(best, r.of(workload, name).median(q))
		}
		return best
	}
	leanestPeer := math.Inf(1)
	for _, name := range peers {
		leanestPeer = min(leanestPeer, r.of("bad-month", name).median(sapTime))
	}
	const atLeast, atMost = true, false
	clean := own("billing", rate)
	for _, t := range []target{
		{"Billing run, % of the limit", own("billing", share), atLeast, 95},
		{"Billing run, times one event a call (spring-record)", clean / r.of("billing", springRecord).median(rate), atLeast, 20},
		{"Billing run, % that the best peer is ahead", 100*fastestPeer("billing", rate)/clean - 100, atMost, 2},
		{"Avro events, % of the billing rate", 100 * own("avro", rate) / clean, atLeast, 95},
		{"Two reads an event, % of the billing rate", 100 * own("two-reads", rate) / clean, atLeast, 95},
		{"Limits on, % of the billing rate", 100 * own("limited", rate) / clean, atLeast, 95},
		{"Billing run over SOAP, % of REST", 100 * r.of("billing", adapterSOAP).median(rate) / clean, atLeast, 90},
		{"The same with a look-up, % of the billing rate", 100 * r.of("look-up", adapterSOAP).median(rate) / clean, atLeast, 95},
		{"Fleet policy, times one event a call", own("fleet", rate) / oneEventACall, atLeast, 20},
		{"1% rejected and named, % of the clean rate", 100 * own("named", rate) / clean, atLeast, 65},
		{"1% rejected and not named, % of the clean rate", 100 * own("unnamed", rate) / clean, atLeast, 38},
		{"No delays, peak MiB", own("no-delays", peakMemory), atMost, 128},
		{"No delays, % of the rate that logs and scrapes cost", 100 - 100*own("no-delays", rate)/r.of("no-delays", adapterSilent).median(rate), atMost, 10},
		{"20 events/s, ms from the bare calls to the 99th percentile", own("latency", tailLatency) - milliseconds(bareCalls), atMost, 15},
		{"Repeats with no look-up, times the time of posting them", own("repeats", rate) / own("repeats", repeatRate), atMost, 1.5},
		{"The same over SOAP", r.of("repeats", adapterSOAP).median(rate) / r.of("repeats", adapterSOAP).median(repeatRate), atMost, 1.5},
		{"Repeats over SOAP, times the best peer", r.of("repeats", adapterSOAP).median(repeatRate) / fastestPeer("repeats", repeatRate), atLeast, 10},
		{"Next month's run, times the best peer", own("next-month", rate) / fastestPeer("next-month", rate), atLeast, 1.4},
		{"The same with one object a call", own("one-object", rate) / fastestPeer("one-object", rate), atLeast, 10},
		{"A bad month on stock SAP, the best peer's SAP time over the adapter's", leanestPeer / r.of("bad-month", adapterSOAP).median(sapTime), atLeast, 2},
		{"Full index, ms from assignment to postings", own("full-index", firstPosting), atMost, 2000},
		{"Ledger of 30 days, ms for a day's `postings totals`", own("postings", commandTime("postings totals")), atMost, 3000},
		{"The same, ms for `postings list --key`", own("postings", commandTime("postings list --key")), atMost, 10_000},
		{"The same, ms for the console's search", own("postings", searchTime), atMost, 1000},
		{"The same, peak MiB", max(own("postings", commandMemory("postings totals")), own("postings", commandMemory("postings list --key")), own("postings", searchMemory)), atMost, 256},
		{"Parked, ms from assignment to postings", own("parked", firstPosting), atMost, 5000},
		{"Parked, ms for `dlq list`", own("parked", commandTime("dlq list")), atMost, 2000},
		{"Parked, replay as % of the billing rate", 100 * own("parked", rate) / clean, atLeast, 80},
		// "The same" is taken as within 5% for a rate, and within 10% for memory.
		{"Ten times the backlog, % of the billing rate", 100 * own("backlog", rate) / clean, atLeast, 95},
		{"Ten times the backlog, % of the billing run's memory", 100 * own("backlog", peakMemory) / own("billing", peakMemory), atMost, 110},
		{"Stuck key, other keys' % of the billing rate", 100 * own("stuck", rate) / clean, atLeast, 95},
		{"Stuck key, peak MiB, a restart included", max(own("stuck", peakMemory), own("stuck", restartMemory)), atMost, 256},
		{"150 details of 5 MB, peak MiB", own("large-details", peakMemory), atMost, 256},
		{"Details with 3.9 million values, peak MiB", own("many-values", peakMemory), atMost, 256},
		{"2,000 events of 1,024 items while FS-CD is down, peak MiB", own("many-items", peakMemory), atMost, 256},
		{"2,000 compressible events of 300 KB, peak MiB", own("large-events", peakMemory), atMost, 256},
		{"With `max_calls: 8`, reads at once", own("limits", readsAtOnce), atMost, gentleReads},
		{"With `max_calls_per_minute: 1200`, calls a minute", own("limits", callsPerMinute), atMost, gentleCallsPerMinute},
		{"Brake, ms until `pause` or `resume` takes effect", max(own("brake", pauseTime), own("brake", resumeTime)), atMost, 2000},
		{"Three instances, times one", own("three-instances", rate) / own("one-instance", rate), atLeast, 2.7},
	} {
		if !math.IsNaN(t.measured) {
			known = append(known, t)
		}
	}
	return known
}
