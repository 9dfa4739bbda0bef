package main

import (
	"context"
	"time"

	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
)

const (
	adapter     = "adapter"
	adapterSOAP = "adapter-soap"
	// adapterSilent logs only errors, and nothing scrapes its metrics.
	adapterSilent    = "adapter-silent"
	springRecord     = "spring-record"
	springBatch      = "spring-batch"
	parallelConsumer = "parallel-consumer"
	// springBatchSeen drops the events whose ids it has seen since its start.
	springBatchSeen = springBatch + seenSuffix
	seenSuffix      = "-seen"
)

var (
	peers      = []string{springRecord, springBatch, parallelConsumer}
	contenders = append([]string{adapter, adapterSOAP, adapterSilent, springBatchSeen}, peers...)
)

type workload struct {
	name, title string
	// events has a count for each contender that takes part. A peer's is smaller where the whole would take long.
	events counts
	run    func(context.Context, *trial) error
}

// repeats are the runs in each round. With no delays the CPU is the limit, whose speed on a shared host swings by a fifth.
func (w workload) repeats() int {
	if w.name == "no-delays" {
		return 3
	}
	return 1
}

// timeout allows for filling a large ledger.
func (w workload) timeout() time.Duration {
	if w.name == "postings" {
		return 6 * trialTimeout
	}
	return trialTimeout
}

type counts map[string]int

var workloads = []workload{
	{"billing", "Billing run", counts{adapter: 30_000, adapterSOAP: 30_000, springRecord: 300, springBatch: 30_000, parallelConsumer: 30_000}, billingRun},
	{"avro", "Billing run in Avro", counts{adapter: 30_000}, avroRun},
	{"two-reads", "Billing run with two reads an event", counts{adapter: 30_000}, twoReads},
	{"limited", "Billing run under two limits", counts{adapter: 30_000}, limitedBilling},
	{"look-up", "Billing run with a look-up over SOAP", counts{adapterSOAP: 30_000}, withSOAPLookUp},
	{"fleet", "Fleet policy", counts{adapter: 1000, springRecord: 50, springBatch: 1000, parallelConsumer: 50}, fleetPolicy},
	{"named", "1% rejected, item named", counts{adapter: 30_000, springRecord: 300, springBatch: 10_000, parallelConsumer: 10_000}, rejecting(fscdtest.NameRowAndV1)},
	{"unnamed", "1% rejected, item not named", counts{adapter: 30_000, springRecord: 300, springBatch: 6000, parallelConsumer: 6000}, rejecting(fscdtest.NameNothing)},
	{"no-delays", "No delays", counts{adapter: 200_000, adapterSilent: 200_000, springRecord: 10_000, springBatch: 200_000, parallelConsumer: 30_000}, noDelays},
	{"repeats", "Every event comes again, no look-up", counts{adapter: 5000, adapterSOAP: 5000, springRecord: 300, springBatch: 600, parallelConsumer: 600}, repeatedRun},
	{"next-month", "Next month's run, 2% of objects changed", counts{adapter: 30_000, springRecord: 300, springBatch: 30_000, parallelConsumer: 30_000}, nextMonth},
	{"one-object", "The same with one object a call", counts{adapter: 10_000, springRecord: 300, springBatch: 1200, parallelConsumer: 1200}, objectsOneByOne},
	{"bad-month", "A bad month on stock SAP", counts{adapterSOAP: 10_000, springRecord: 1000, springBatch: 10_000, springBatchSeen: 10_000, parallelConsumer: 10_000}, badMonth},
	{"full-index", "Billing run and restart with a full index", counts{adapter: 4_200_000}, fullIndex},
	{"postings", "Totals and searches on a ledger of 30 days", ledgerEvents, postingsOfAMonth},
	{"latency", "20 events/s", counts{adapter: 200, springRecord: 100, springBatch: 100, parallelConsumer: 100}, trickle},
	{"one-instance", "One instance, 2 calls", counts{adapter: 10_000}, scaleOut(1)},
	{"three-instances", "Three instances, 2 calls each", counts{adapter: 30_000}, scaleOut(3)},
	{"backlog", "Ten times the backlog", counts{adapter: 300_000}, billingRun},
	{"stuck", "Billing run beside a stuck key", counts{adapter: 30_000}, stuckKey},
	{"large-details", "Details of 5 MB", counts{adapter: 150}, largeDetails(coverage, 5_000_000)},
	{"many-values", "Details of 7.8 MB with 3.9 million values", counts{adapter: 1}, largeDetails("0", 7_800_000)},
	{"many-items", "Events of 1,024 items while FS-CD is down", counts{adapter: 2000}, manyItems},
	{"large-events", "Compressible events of 300 KB", counts{adapter: 2000}, largeEvents},
	{"two-topics", "Claims beside a billing run", counts{adapter: 30_000}, claimsBesideBacklog},
	{"limits", "8 reads at once, 1,200 calls a minute", counts{adapter: 5000}, withinLimits},
	{"time-outs", "Full calls time out", counts{adapter: 2000}, timingOut},
	{"brake", "Pause and resume", counts{adapter: 15_000}, braking},
	{"parked-few", "Replay of a few", counts{adapter: 10}, parked},
	{"parked", "Replay of all parked", counts{adapter: 100_000}, parked},
	{"mapping-few", "Mapping commands, small file", counts{adapter: 10}, mappingCommands},
	{"mapping", "Mapping commands, large file", counts{adapter: 100_000}, mappingCommands},
}

func workloadNames() (names []string) {
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return names
}
