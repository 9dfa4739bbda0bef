package postings

import (
	"context"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// CountWithSteps is Count, and also calls moved once for each step with an amount that SAP has or may have executed.
// Memory holds a hash for each such step.
func CountWithSteps(ctx context.Context, reader ledger.Reader, query ledger.Query, visit func(*Booking) error, moved func(ledger.Attempt, fscd.Amount)) error {
	// A step has no identity, so this stands for one in all attempts of its event. Its subject is left out, since an erasure removes that.
	type movement struct {
		event  ledger.Stamp
		digest ledger.Digest
		step   string
		amount fscd.Amount
		// nth tells equal steps of one event apart.
		nth int
	}
	// A false match would drop money, so the hash is as long as the digest by which events are told apart.
	counted := map[xxh3.Uint128]struct{}{}
	return count(ctx, reader, query, visit, func(attempt ledger.Attempt) {
		equal := map[movement]int{}
		for i, step := range attempt.Steps {
			amount, moves := step.Money()
			if !moves {
				continue
			}
			its := movement{event: attempt.Event.First, digest: attempt.Event.Digest, step: step.Name, amount: amount}
			equal[its]++
			its.nth = equal[its]
			hash, fate := xxh3.Hash128(fmt.Appendf(nil, "%#v", its)), attempt.StepFate(i)
			if _, known := counted[hash]; !known && !step.Confirmed && fate != ledger.NotStored && fate != ledger.Unchanged {
				counted[hash] = struct{}{}
				moved(attempt, amount)
			}
		}
	})
}
