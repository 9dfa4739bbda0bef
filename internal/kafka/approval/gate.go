package approval

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

// maxDetail is the most of an approval's terms that the history keeps, in characters.
const maxDetail = 4000

// Gate verifies approvals for whoever is about to act. It is safe for concurrent use.
//
// The zero value follows the published policy, and lets everything pass if there is none.
type Gate struct {
	// own comes from the configuration, which nothing in Kafka can change.
	own    *Policy
	signer Signer
	// turnedOff says that the configuration has approvals.required: false.
	turnedOff bool
	used      usedTickets

	mutex sync.Mutex
	// verbs are those of the approved proposals, by id.
	verbs map[string]journal.Verb
}

// NewGate returns the gate of a process with this configuration.
func NewGate(cfg *config.Config) (*Gate, error) {
	signer, err := InstanceSigner(cfg.Approvals)
	gate := &Gate{signer: signer, turnedOff: cfg.Approvals != nil && !cfg.Approvals.Required}
	if signer.key != nil {
		gate.own = policyOf(cfg, signer)
	}
	return gate, err
}

// Policy returns the policy in force, or nil if four eyes are off.
func (g *Gate) Policy(state *groupstate.State) (*Policy, error) {
	if g.own != nil {
		return g.own, nil
	}
	return Published(state)
}

// Unused returns an approval with exactly these terms that has not been used, or nil. A line
// with its Order in the history uses it up. The state must be up to date.
func (g *Gate) Unused(ctx context.Context, client sarama.Client, state *groupstate.State, verb journal.Verb, terms []string) (*Proposal, error) {
	policy, err := g.Policy(state)
	if policy == nil {
		return nil, err
	}
	for _, proposal := range g.approved(policy, state, verb) {
		if !slices.Equal(proposal.Terms, validTerms(terms)) || policy.usable(proposal, time.Now()) != nil {
			continue
		}
		if err := g.used.refresh(ctx, client, policy); err != nil {
			return nil, err
		}
		if !g.used.has(proposal.ID) {
			return proposal, nil
		}
	}
	return nil, nil
}

// Redeem calls apply if there is an Unused approval, and then puts that in the history. It reports whether it did.
func (g *Gate) Redeem(ctx context.Context, client sarama.Client, state *groupstate.State, verb journal.Verb, terms []string, apply func() error) (bool, error) {
	proposal, err := g.Unused(ctx, client, state, verb, terms)
	if proposal == nil {
		return false, err
	}
	if err := apply(); err != nil {
		return true, err
	}
	// The change is in force, so a caller who leaves now must not keep it out of the history.
	detail := output.Shorten(strings.Join(proposal.Terms, "\n"), maxDetail)
	return true, record(context.WithoutCancel(ctx), client, proposal.group, journal.Action{Order: proposal.Order(), Verb: verb, Detail: detail})
}

// Document is something in the state that lasts, and that needs an approval: a grant, for example.
type Document interface {
	// Terms say in words all that it allows.
	Terms() []string
}

// Documents returns the documents in force: the approved ones with the verb, by their proposal's id,
// or while four eyes are off those under prefix in the state.
func Documents[T Document](g *Gate, state *groupstate.State, verb journal.Verb, prefix string) (map[string]T, error) {
	policy, err := g.Policy(state)
	if err != nil {
		return nil, err
	}
	if policy == nil {
		return groupstate.All[T](state, prefix)
	}
	documents := map[string]T{}
	for _, proposal := range g.approved(policy, state, verb) {
		var document T
		if json.Unmarshal(proposal.Document, &document) == nil && slices.Equal(validTerms(document.Terms()), proposal.Terms) {
			documents[proposal.ID] = document
		}
	}
	return documents, nil
}

// approved returns the approved proposals with a verb. It is called every second, so it does not verify the others again.
func (g *Gate) approved(policy *Policy, state *groupstate.State, verb journal.Verb) (proposals []*Proposal) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	verbs := map[string]journal.Verb{}
	for _, id := range state.Keys(approvedPrefix) {
		if verbs[id] = g.verbs[id]; verbs[id] != "" && verbs[id] != verb {
			continue
		}
		if proposal, err := policy.Load(state, id); err == nil {
			if verbs[id] = proposal.Verb; proposal.Verb == verb && proposal.Status(time.Now()) == Approved {
				proposals = append(proposals, proposal)
			}
		}
	}
	g.verbs = verbs
	return proposals
}

// Publish makes the configuration's policy the group's, so that every command keeps to it whatever its own
// configuration says. A change is put in the history first. The state and history topics must exist.
func (g *Gate) Publish(ctx context.Context, client sarama.Client, state *groupstate.State) error {
	if err := state.Refresh(ctx); err != nil {
		return err
	}
	published, err := Published(state)
	switch {
	case g.own != nil && !g.own.equal(published):
		if err := recordPolicy(ctx, client, g.own.Group, g.own.String()); err != nil {
			return err
		}
		return groupstate.Put(ctx, state, policyKey, g.own)
	case g.own != nil || published == nil:
		return err
	case !g.turnedOff:
		return &kafka.FixError{Problem: "the group requires approvals by a second person, and this configuration has no approvals section. " +
			"Add the group's, or turn them off for the whole group with `approvals: {required: false}`"}
	}
	if err := recordPolicy(ctx, client, published.Group, "no longer required"); err != nil {
		return err
	}
	return state.Delete(ctx, policyKey)
}

// RemoveOld deletes the proposals that can no longer take effect.
func (g *Gate) RemoveOld(ctx context.Context, state *groupstate.State) error {
	if g.own == nil {
		return nil
	}
	if err := state.Refresh(ctx); err != nil {
		return err
	}
	return g.own.removeOld(ctx, state, time.Now())
}
