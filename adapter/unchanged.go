package adapter

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// leaveOutUnchanged marks the insurance objects that the jobs' deliveries need not write, for fscd.skip_unchanged_objects.
func (a *Adapter) leaveOutUnchanged(jobs []*job) error {
	if !a.config.FSCD.SkipUnchangedObjects || len(jobs) == 0 {
		return nil
	}
	// What another key wrote before an event was published must be known. In a backlog that takes no call.
	var published time.Time
	for _, j := range jobs {
		at := j.events[len(j.events)-1].Published
		// withdrawRaced has read the last attempt with steps, and its object is in doubt until its answer is read too.
		if at.IsZero() || len(j.events[0].posting.Steps) > 0 {
			at = time.Now()
		}
		if at.After(published) {
			published = at
		}
	}
	err := a.ledger.persist(allEnded(jobs), "read", func(ctx context.Context) error { return a.ledger.SyncSince(ctx, published) })
	if err != nil {
		return err
	}
	for _, j := range jobs {
		for i, delivery := range j.sending.Deliveries {
			if e := &j.events[j.Done+i]; !e.sendsNothing() {
				a.ledger.LeaveOutUnchanged(delivery.Entry, e.isFirstTry())
			}
		}
	}
	return nil
}

// isFirstTry is false for a copy, a retry, a replay, and all else that may follow a mishap.
func (e *event) isFirstTry() bool {
	return e.origin.First == 0 && e.past.Alike == nil && !e.Parked && !e.Late && !e.Reread && !e.Replayed
}

// keepObjects runs until ctx ends.
func (l *gatedLedger) keepObjects(ctx context.Context) {
	for failures, wait := 0, time.Duration(0); kafka.Sleep(ctx, wait) == nil; {
		// The first rounds may come before the engine has made the topics.
		if err := l.KeepObjects(ctx); err == nil {
			failures, wait = 0, time.Second
		} else if failures, wait = failures+1, 200*time.Millisecond; failures%300 == 0 {
			l.log.Warn("the insurance objects' states are not kept up, so unchanged ones may be written", zap.Error(err))
		}
	}
}
