// Package watchdog finds the steps of a process that hang, for its /healthz.
package watchdog

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// Watchdog holds the steps under way that must end or come on in time, whatever
// other systems do. Only a restart mends one that does not. The zero value is ready.
type Watchdog struct{ steps sync.Map }

type step struct {
	name  string
	limit time.Duration
	heard atomic.Pointer[time.Time]
}

// Expect notes that a step begins. The caller calls done when it has ended, also in a failure.
func (w *Watchdog) Expect(name string, limit time.Duration) (done func()) {
	begun := &step{name: name, limit: limit}
	begun.heard.Store(new(time.Now()))
	w.steps.Store(begun, nil)
	return func() { w.steps.Delete(begun) }
}

// Renew gives a long step its limit anew, because it has come on.
func (w *Watchdog) Renew(name string) {
	for key := range w.steps.Range {
		if s := key.(*step); s.name == name {
			s.heard.Store(new(time.Now()))
		}
	}
}

// Health returns an error while a step is beyond its limit.
func (w *Watchdog) Health() error {
	for key := range w.steps.Range {
		if s := key.(*step); time.Since(*s.heard.Load()) > s.limit {
			return fmt.Errorf("%s has hung for more than %s", s.name, s.limit)
		}
	}
	return nil
}
