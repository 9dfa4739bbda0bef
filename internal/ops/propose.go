package ops

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka/approval"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// AwaitsApproval ends an action that needs a second person. It is stored, and nothing else has changed.
type AwaitsApproval struct {
	ID      string    `json:"approval"`
	Title   string    `json:"title"`
	Expires time.Time `json:"expires"`
}

func (a *AwaitsApproval) Error() string {
	return fmt.Sprintf("the request to %s waits for a second person's approval, as %s", a.Title, a.ID)
}

// Propose is the gate of a change to the group's state. It returns nil while four eyes are off, and
// the caller then makes the change. Otherwise it returns *AwaitsApproval. The document may be nil.
func (g *Group) Propose(ctx context.Context, verb journal.Verb, order journal.Order, terms []string, document approval.Document) error {
	return g.propose(ctx, order, func() (action approval.Action, err error) {
		action = approval.Action{Verb: verb, Terms: terms}
		if document != nil {
			action.Document, err = json.Marshal(document)
		}
		return action, err
	})
}

// awaitApproval is Propose for a batch. If one of its requests needs an approval, all wait for it.
func (b *batch) awaitApproval(ctx context.Context) error {
	needed := false
	for i := 0; i < len(b.ids) && !needed; i++ {
		request := b.requestFor(i)
		needed = len(request.Overrides()) > 0
	}
	if !needed {
		return nil
	}
	return b.group.propose(ctx, b.order, func() (approval.Action, error) {
		requests := make([]approval.Request, len(b.ids))
		for i, id := range b.ids {
			requests[i] = approval.Request{Request: b.requestFor(i), To: id}
		}
		return approval.ActionOf(requests)
	})
}

func (g *Group) propose(ctx context.Context, order journal.Order, describe func() (approval.Action, error)) error {
	order, err := Stamp(order)
	if err != nil {
		return err
	}
	return asRefusal(g.with(ctx, stateOnly, func() error {
		policy, err := g.gate.Policy(g.groupState)
		if policy == nil {
			return err
		}
		action, err := describe()
		if err != nil {
			return err
		}
		proposal, isNew, err := policy.Ask(ctx, g.groupState, action, order.Why)
		if err == nil && isNew {
			err = g.recordSignature(ctx, journal.Ask, proposal, proposal.Asked)
		}
		if err != nil {
			return err
		}
		return &AwaitsApproval{ID: proposal.ID, Title: proposal.Title(), Expires: proposal.Expires}
	}))
}

// recordSignature puts a step of an approval in the history.
func (g *Group) recordSignature(ctx context.Context, verb journal.Verb, proposal *approval.Proposal, signature approval.Signature) error {
	order, err := Stamp(journal.Order{Who: signature.Who, Verified: true, Why: signature.Why})
	if err == nil {
		// The title or the reason may name a person, and `erase` goes by the key.
		keys := proposal.Keys()
		for i := range keys {
			text, _ := g.decoder.Key(ctx, []byte(keys[i])) // without the registry, it stays as it is
			keys[i] = string(text)
		}
		action := journal.Action{Order: order, Verb: verb, Detail: proposal.Title() + " (" + proposal.ID + ")"}
		action.SetKeys(keys)
		err = g.recordApplied(ctx, action)
	}
	return err
}

// asRefusal marks a denial as the caller's mistake.
func asRefusal(err error) error {
	if denial, denied := errors.AsType[approval.Denial](err); denied {
		return &Refusal{Message: err.Error(), NotFound: denial == approval.ErrUnknown}
	}
	return err
}

// Redeem calls apply if exactly these terms have been approved, and otherwise is Propose. While four
// eyes are off it calls apply at once. It is for what a command does itself, since no instance runs.
func (g *Group) Redeem(ctx context.Context, verb journal.Verb, order journal.Order, terms []string, apply func() error) error {
	var redeemed bool
	err := g.with(ctx, stateOnly, func() (err error) {
		redeemed, err = g.gate.Redeem(ctx, g.client, g.groupState, verb, terms, apply)
		return err
	})
	if err != nil || redeemed {
		return err
	}
	if err := g.Propose(ctx, verb, order, terms, nil); err != nil {
		return err
	}
	return apply()
}

// authorize is Redeem for a command that writes its own lines in the history. It returns the order for them, at the time of the given one.
func (g *Group) authorize(ctx context.Context, verb journal.Verb, order journal.Order, terms []string) (journal.Order, error) {
	var proposal *approval.Proposal
	err := g.with(ctx, stateOnly, func() (err error) {
		proposal, err = g.gate.Unused(ctx, g.client, g.groupState, verb, terms)
		return err
	})
	if err != nil {
		return order, err
	}
	if proposal == nil {
		return order, g.Propose(ctx, verb, order, terms, nil)
	}
	approved := proposal.Order()
	approved.At = order.At
	return approved, nil
}
