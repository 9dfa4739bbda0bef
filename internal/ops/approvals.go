package ops

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka/approval"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// Approval is a request for a second person's approval.
type Approval struct {
	ID     string          `json:"id"`
	Status approval.Status `json:"status"`
	Verb   journal.Verb    `json:"verb"`
	Title  string          `json:"title"`
	// Terms are what it allows, where the title does not say it all.
	Terms   []string  `json:"terms,omitempty"`
	Asked   Signed    `json:"asked"`
	Expires time.Time `json:"expires"`
	// Answered is the approval or the refusal.
	Answered *Signed `json:"answered,omitempty"`
}

// Signed is a verified person's part in an Approval.
type Signed struct {
	Who string    `json:"who"`
	Why string    `json:"why,omitempty"`
	At  time.Time `json:"at"`
}

func approvalOf(proposal *approval.Proposal, now time.Time) Approval {
	signed := func(s *approval.Signature) Signed { return Signed{Who: s.Who, Why: s.Why, At: s.At} }
	found := Approval{
		ID: proposal.ID, Status: proposal.Status(now), Verb: proposal.Verb, Title: proposal.Title(), Terms: proposal.Terms[1:],
		Asked: signed(&proposal.Asked), Expires: proposal.Expires,
	}
	if proposal.Answer != nil {
		found.Answered = new(signed(proposal.Answer))
	}
	return found
}

// Approvals are a group's recent requests for approval, newest first.
type Approvals struct {
	// Required is false while four eyes are off.
	Required bool       `json:"required"`
	Requests []Approval `json:"requests"`
}

// Approvals returns the requests that wait, and those that were answered or expired lately.
func (g *Group) Approvals(ctx context.Context) (Approvals, error) {
	list := Approvals{Requests: []Approval{}}
	err := g.with(ctx, stateOnly, func() error {
		policy, err := g.gate.Policy(g.groupState)
		if list.Required = policy != nil; policy == nil {
			return err
		}
		for _, proposal := range policy.Proposals(g.groupState) {
			if time.Since(proposal.Expires) < policy.Expires {
				list.Requests = append(list.Requests, approvalOf(proposal, time.Now()))
			}
		}
		return nil
	})
	return list, err
}

// withProposal calls use while the state is up to date.
func (g *Group) withProposal(ctx context.Context, id string, use func(*approval.Policy, *approval.Proposal) error) error {
	return asRefusal(g.with(ctx, stateOnly, func() error {
		policy, err := g.gate.Policy(g.groupState)
		if err != nil {
			return err
		}
		if policy == nil {
			return &Refusal{Message: fmt.Sprintf("group %s does not require approvals", g.cfg.Group), NotFound: true}
		}
		proposal, err := policy.Load(g.groupState, strings.ToUpper(strings.TrimSpace(id)))
		if err != nil {
			return err
		}
		return use(policy, proposal)
	}))
}

// Consent is an approver's answer to a Review.
type Consent struct {
	ID, Seen string
	Why      string
}

// Approve gives the approval of ctx's signer to what was reviewed, and queues its requests, if it has any.
// The instances take up an accepted change or a grant by themselves.
func (g *Group) Approve(ctx context.Context, consent Consent, estimate Estimator, watch Watch) (Progress, error) {
	review, err := g.Review(ctx, consent.ID, estimate)
	switch {
	case err != nil:
		return Progress{}, err
	case review.Obstacle != "":
		return Progress{}, refuse("%s", review.Obstacle)
	case review.Seen != consent.Seen:
		return Progress{}, refuse("its dead letters or their amounts are not those that you saw, so nothing was approved; look at it again")
	}
	approved, err := g.answer(ctx, journal.Approve, review.ID, consent.Why, review.binding()...)
	if err != nil {
		return Progress{}, err
	}
	requests := &batch{group: g, order: approved.Order(), verb: approved.Verb, watch: watch, request: func(i int) journal.Request {
		return review.requests[i].Request
	}}
	for _, request := range review.requests {
		requests.ids = append(requests.ids, request.To)
	}
	if review.Repost != nil {
		err = g.with(ctx, stateOnly, func() error { return g.guardMovedKeys(ctx, review.Repost) })
	}
	if err == nil {
		err = requests.send(ctx)
	}
	if err != nil && requests.progress.Queued < len(requests.ids) {
		err = fmt.Errorf("it is approved, but only %d of %d requests are stored, so ask again for the rest: %w", requests.progress.Queued, len(requests.ids), err)
	}
	return requests.progress, err
}

// Refuse ends a request for good, in the name of ctx's signer. Whoever asked may withdraw it so.
func (g *Group) Refuse(ctx context.Context, id, why string) (Approval, error) {
	if strings.TrimSpace(why) == "" {
		return Approval{}, refuse("a refusal needs a reason, which the history keeps")
	}
	refused, err := g.answer(ctx, journal.Refuse, id, why)
	if err != nil {
		return Approval{}, err
	}
	return approvalOf(refused, time.Now()), nil
}

func (g *Group) answer(ctx context.Context, verb journal.Verb, id, why string, money ...string) (answered *approval.Proposal, err error) {
	err = g.withProposal(ctx, id, func(policy *approval.Policy, proposal *approval.Proposal) error {
		caller, err := policy.Caller(ctx)
		if err != nil {
			return err
		}
		order, err := Stamp(journal.Order{Who: caller.Who, Why: why})
		if err != nil {
			return err
		}
		if verb == journal.Refuse {
			answered, err = policy.Refuse(ctx, g.groupState, proposal, order.Why)
		} else {
			answered, err = policy.Approve(ctx, g.groupState, proposal, order.Why, money...)
		}
		if err != nil {
			return err
		}
		if err := g.recordSignature(ctx, verb, answered, *answered.Answer); err != nil || verb != journal.Approve || answered.Document == nil {
			return err
		}
		// A document is in force from now on, with no instance to put that in the history.
		return g.recordApplied(ctx, journal.Action{Order: answered.Order(), Verb: answered.Verb, Detail: answered.Title()})
	})
	return answered, err
}

// ApprovalWaits is the kind of finding about requests that wait for a second person.
const ApprovalWaits FindingKind = "approval"

func approvalFindings(f *Facts) ([]Finding, error) {
	policy, err := approval.Published(f.State)
	if policy == nil {
		return nil, err
	}
	waiting := policy.Waiting(f.State, f.Now)
	if len(waiting) == 0 {
		return nil, nil
	}
	oldest := waiting[0]
	finding := Finding{
		Kind: ApprovalWaits, Level: MustAct, Since: oldest.Asked.At, By: oldest.Asked.Who,
		What: "A request waits for a second person's approval.", Detail: oldest.Title(),
		Advice: "An operator who did not ask must approve or refuse it. Until then nothing of it is done.", Command: "approvals show " + oldest.ID,
		Link: Link{Text: "Review", Path: "/approvals/" + oldest.ID},
	}
	if len(waiting) > 1 {
		finding.What, finding.Detail = fmt.Sprintf("%d requests wait for a second person's approval.", len(waiting)), "The oldest: "+oldest.Title()
		finding.Advice = "An operator who did not ask must approve or refuse each. Until then nothing of them is done."
		finding.Command, finding.Link.Path = "approvals list", "/approvals"
	}
	return []Finding{finding}, nil
}
