package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/fscd-adapter/fscd-adapter/adapter"
	"github.com/fscd-adapter/fscd-adapter/config"
)

const (
	// objectStatesMiB is what fscd.skip_unchanged_objects needs for about 5,000,000 policies.
	objectStatesMiB = 56
	// garbagePercent is the most garbage that may gather beside what is in use. Go's 100 would count the index and the parked events double.
	garbagePercent = 70
)

// limitMemory has Go collect earlier than it would, and earlier still near all that the configuration
// allows. GOGC and GOMEMLIMIT win, and a program that calls Run keeps its own settings.
func (a *program) limitMemory(cfg *config.Config) {
	if a.ownsProcess && os.Getenv("GOGC") == "" {
		paceCollector(gcPercent, 0)
	}
	if a.ownsProcess && os.Getenv("GOMEMLIMIT") == "" {
		mib := 2*cfg.Memory.BudgetMiB + cfg.Ledger.IndexMiB
		if cfg.FSCD.SkipUnchangedObjects {
			mib += objectStatesMiB
		}
		debug.SetMemoryLimit(int64(mib)<<20 + int64(cfg.Kafka.Window)*adapter.FreeBytes)
	}
}

// collectLater trades memory for time, in a command that reads far more than it keeps. GOGC wins, as for limitMemory.
func (a *program) collectLater() {
	if a.ownsProcess && os.Getenv("GOGC") == "" {
		paceCollector(roomyPercent, 0)
	}
}

// paceCollector sets GOGC to what pace gives, now and after each collection, given what it was.
func paceCollector(pace func(live, withPointers uint64) int, was int) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	percent := pace(heap[0].Value.Uint64(), heap[1].Value.Uint64())
	if percent != was {
		debug.SetGCPercent(percent)
	}
	// The next collection frees this. A smaller object could share its memory with others.
	runtime.AddCleanup(new([32]byte), func(was int) { paceCollector(pace, was) }, percent)
}

// gcPercent lets the heap grow by twice what has pointers, up to garbagePercent. The rest, such
// as the ledger's index, costs a collection next to nothing, and so need not be matched with garbage.
func gcPercent(live, withPointers uint64) int {
	const leastGrowth = 32 << 20
	return int(min(garbagePercent, 1+100*max(2*withPointers, leastGrowth)/(1+live)))
}

// roomyPercent lets a small heap triple, as far as that stays within 144 MiB, and a large one double as usual.
// A memory limit would have the collector run without a pause once the heap is large.
func roomyPercent(live, _ uint64) int {
	const room = 144 << 20
	return int(min(max(100*room/(1+live), 200), 300)) - 100
}
