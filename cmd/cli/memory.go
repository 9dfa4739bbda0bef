package cli

import (
	"os"
	"runtime/debug"

	"github.com/fscd-adapter/fscd-adapter/adapter"
	"github.com/fscd-adapter/fscd-adapter/config"
)

const (
	// objectStatesMiB is what fscd.skip_unchanged_objects needs for about 5,000,000 policies.
	objectStatesMiB = 56
	// garbagePercent is how much garbage may gather beside what is in use. Go's 100 would count the index and the parked events double.
	garbagePercent = 70
)

// limitMemory has Go collect earlier than it would, and earlier still near all that the configuration
// allows. GOGC and GOMEMLIMIT win, and a program that calls Run keeps its own settings.
func (a *program) limitMemory(cfg *config.Config) {
	if a.ownsProcess && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(garbagePercent)
	}
	if a.ownsProcess && os.Getenv("GOMEMLIMIT") == "" {
		mib := 2*cfg.Memory.BudgetMiB + cfg.Ledger.IndexMiB
		if cfg.FSCD.SkipUnchangedObjects {
			mib += objectStatesMiB
		}
		debug.SetMemoryLimit(int64(mib)<<20 + int64(cfg.Kafka.Window)*adapter.FreeBytes)
	}
}
