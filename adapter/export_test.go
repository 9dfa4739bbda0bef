package adapter

import (
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// HoldUnansweredFor sets how long the writes of an attempt with no answer are held.
func (a *Adapter) HoldUnansweredFor(wait time.Duration) { a.unansweredFor = wait }

// HoldsOn returns the holds that the Adapter knows of on what an attempt writes.
func (a *Adapter) HoldsOn(attempt *ledger.Entry) []ledger.Hold { return a.poster.HoldsOn(attempt) }
