package recovery

import (
	"cmp"
	"context"

	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/check"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
)

// Audit looks at the receipts of the events that have just been recovered. A new event of the key can
// slip in between the decision on an object and the delivery. It then becomes a gap, and so writes its
// object again. After an error the result must not be saved, or this would never be looked at.
func (r *Recoverer) Audit(ctx context.Context, result *check.Result) error {
	if len(result.Recovered) == 0 {
		return nil
	}
	h, err := readHistory(ctx, r.Lake, result, result.Recovered)
	if err != nil {
		return err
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
		r.Log.Warn("a recovered event has set an insurance object back, so the newest event is sent again",
			zap.String("key", recovered.Key), zap.String("object", newest.object), zap.String("event_id", newest.ID))
	}
	return nil
}
