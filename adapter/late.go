package adapter

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// knowsNewer reports whether the ledger has all that is newer than a late event.
func (a *Adapter) knowsNewer(e *stream.Event) bool {
	happened, _ := placeOf(e)
	return !happened.IsZero() && a.ledger.Keeps(happened)
}

// leaveOutState is for a late event after which others may have been posted without the ledger.
// The steps before a payment stay, since they may name its payee.
func (e *event) leaveOutState(entry *ledger.Entry) {
	if e.Position() >= 0 && e.Header(HappenedHeader) == nil {
		entry.Event.Original = &time.Time{}
	}
	entry.Objects = nil
	steps, kept := e.posting.Steps, e.posting.PayingSteps()
	e.posting.Steps = append(steps[:kept], slices.DeleteFunc(steps[kept:], func(step fscd.Step) bool { return step.OnlySetsState() })...)
}

// checkOldState leaves it to an operator whether the event may make a write that could undo a newer one for good.
func (e *event) checkOldState() error {
	// A release lasts until the event is posted, and does not hold for its copies and reposts.
	if e.update.OldState == "" || e.repeat && !e.update.Entry.PostedBefore {
		return nil
	}
	// A release past the mapping's requirements must still hold.
	requirements, released, _ := strings.Cut(e.Released, releaseSeparator)
	money := e.posting.MoneyDigest()
	if released == money {
		return nil
	}
	return &failure.Error{
		Kind: failure.Permanent, Reason: failure.Mapping, Code: "old-state",
		Release: &failure.Release{Digest: requirements + releaseSeparator + money, Posts: e.posting.Held().InWords()},
		Err: fmt.Errorf("%s may undo a newer event that the ledger lacks or has erased, so nothing was sent. "+
			"Note what SAP has there, use `dlq release`, and then set that again if it was newer", e.update.OldState),
	}
}

// releaseSeparator stands between the two parts of a release's digest: for the mapping's requirements, and for checkOldState.
const releaseSeparator = "/"
