package erasure

import (
	"context"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka/approval"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

// approvals removes the requests for approval that are about the key alone, with their reasons and corrected payloads.
// No event of the key is open, so none is still needed.
func (e *erasure) approvals(ctx context.Context, state *groupstate.State) error {
	count, shared := 0, 0
	for id, action := range approval.Actions(state) {
		keys := action.Keys()
		has, err := e.isAmong(ctx, keys)
		if err != nil {
			return err
		}
		if has && len(keys) > 1 {
			shared++
			continue
		}
		// The discard of a snapshot's dead letter may be an earlier run's own request.
		if requests, _ := action.Unpack(); !has || requests[0].To.Consumer != "" {
			continue
		}
		if err := e.start(ctx); err != nil {
			return err
		}
		if err := approval.Remove(ctx, state, id); err != nil {
			return err
		}
		count++
	}
	if count > 0 {
		e.erased("%s for approval", output.Count(count, "request"))
		e.remainsInState("Those requests' earlier records")
	}
	if shared > 0 {
		e.remains(output.Count(shared, "request")+" for approval with other keys too", "the topic "+groupstate.Spec(e.cfg.Kafka.Group).Name, "twice approvals.expires has passed, and another request is made")
	}
	return nil
}

func (e *erasure) isAmong(ctx context.Context, keys []string) (has bool, err error) {
	for i := 0; i < len(keys) && !has && err == nil; i++ {
		has, err = e.decoder.HasKey(ctx, []byte(keys[i]), e.Key)
	}
	return has, err
}
