package adapter

import "time"

// HoldUnansweredFor sets how long the writes of an attempt with no answer are held.
func (a *Adapter) HoldUnansweredFor(wait time.Duration) { a.unansweredFor = wait }
