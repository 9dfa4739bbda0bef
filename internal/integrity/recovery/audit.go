package recovery

import (
	"cmp"
	"context"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/check"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
)

// Check is check.Run with a look at the receipts of the events that have just been recovered. A new
// event of the key can slip in between the decision on an object and the delivery. It then becomes
// a gap, and so writes its object again.
func Check(ctx context.Context, l *lake.Lake, withOutbox bool) (*check.Result, error) {
	result, err := check.Run(ctx, l, withOutbox)
	if err != nil || len(result.Recovered) == 0 {
		return result, err
	}
	h, err := readHistory(ctx, l, result, result.Recovered)
	if err != nil {
		return nil, err
	}
	for _, recovered := range result.Recovered {
		newest := h.lane(recovered.Event).overwritten(h.event(&lake.Sighting{Event: recovered.Event}))
		if newest == nil || recovered.Key == "" || result.Find(newest.Event) != nil {
			continue
		}
		again := &check.Open{Event: newest.Event, Since: recovered.Since, NotBefore: recovered.NotBefore}
		if at := cmp.Or(newest.latest, newest.original); at != nil {
			again.InKafka, again.Position = true, *at
		}
		if newest.commit != nil {
			again.RowID = newest.commit.RowID
		}
		result.Reopen(again)
	}
	return result, nil
}
