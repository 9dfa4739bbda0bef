package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// garbageAllowance is the room for garbage, beside half of the live heap.
const garbageAllowance = 16 << 20

// paceCollector sets GOGC anew after every collection, unless the environment has chosen. Go's default
// lets garbage grow as large as the live heap. That collects a window of events needlessly often,
// and doubles the memory for a million parked ones.
func paceCollector() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	afterEachCollection(func() {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		debug.SetGCPercent(garbagePercent(live[0].Value.Uint64()))
	})
}

func garbagePercent(liveBytes uint64) int {
	return int(min(50+100*garbageAllowance/max(liveBytes, 1), 400))
}

func afterEachCollection(step func()) {
	// An object with a pointer gets an allocation to itself, so nothing else keeps it alive.
	runtime.AddCleanup(new(*byte), func(step func()) {
		afterEachCollection(step)
		step()
	}, step)
}
