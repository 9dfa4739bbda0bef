package approval

import (
	"context"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
)

// Keys returns the keys, as the source topic has them, that the action's requests are about.
func (a *Action) Keys() (keys []string) {
	requests, _ := a.Unpack()
	for _, request := range requests {
		if request.Plan != nil {
			request.Event.Key = request.Plan.Key
		}
		keys = append(keys, string(request.Event.Key))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Actions returns what each stored proposal claims to allow, by its id. Nothing is verified.
func Actions(state *groupstate.State) map[string]Action {
	actions := map[string]Action{}
	for _, id := range state.Keys(askedPrefix) {
		stored, _, _ := groupstate.Get[asked](state, askedPrefix+id)
		actions[id] = stored.Content.Action
	}
	return actions
}

// Remove deletes a proposal with its answer.
func Remove(ctx context.Context, state *groupstate.State, id string) error {
	for _, prefix := range []string{approvedPrefix, refusedPrefix, askedPrefix} {
		if err := state.Delete(ctx, prefix+id); err != nil {
			return err
		}
	}
	return nil
}
