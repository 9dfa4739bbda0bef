package reload

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka/approval"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/mapping"
)

// Terms are what a second person approves when identities change. They name the new rules by their
// digest, since two mappings can differ where the sentences about their changes do not.
func Terms(m *mapping.Mapping, changes []string) []string {
	rules, _ := json.Marshal(m.Identities()) // It is all texts.
	return slices.Concat([]string{"accept new rules for GPART, VTREF, POSNR, an event's id or a step's subject"}, changes, []string{
		"An event that was posted under the old rules is posted a second time if it is delivered again.",
		fmt.Sprintf("The new rules have the digest %x.", sha256.Sum256(rules)),
	})
}

func formatFor(state *groupstate.State) (int, error) {
	policy, err := approval.Published(state)
	if policy != nil {
		return guardedFormat, nil
	}
	return storedFormat, err
}

// Restate stores the group's identities again if four eyes have been turned on or off. The state must be up to date.
func Restate(ctx context.Context, state *groupstate.State) error {
	document, found, err := groupstate.Get[stored](state, identitiesKey)
	if err != nil || !found {
		return err
	}
	format, err := formatFor(state)
	if err != nil || format == document.Format {
		return err
	}
	document.Format = format
	return groupstate.Put(ctx, state, identitiesKey, document)
}
