package approval

import (
	"context"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// Check sets the Denied of each request for a journal partition that needs an approval and has none. It gives the
// others the order and the money that were approved. An error is Kafka's, and leaves the requests undecided.
func (g *Gate) Check(ctx context.Context, client sarama.Client, state *groupstate.State, partition journal.ID, requests []*journal.Request) error {
	requests = slices.DeleteFunc(slices.Clone(requests), func(r *journal.Request) bool {
		return r.Denied != "" || len(r.Overrides()) == 0 && r.ApprovedBy == ""
	})
	if len(requests) == 0 {
		return nil
	}
	if err := state.Refresh(ctx); err != nil {
		return err
	}
	policy, err := g.Policy(state)
	if policy == nil {
		return err
	}
	subscription, _, err := state.Subscription(partition.Consumer, partition.Topic)
	if err != nil {
		return err
	}
	if err := g.used.refresh(ctx, client, policy); err != nil {
		return err
	}
	check := &check{policy: policy, state: state, replaced: subscription.Replaced, now: time.Now(), loaded: map[string]loaded{}}
	for _, request := range requests {
		order, money, denial := check.order(Request{Request: *request, To: partition})
		if denial == nil && g.used.has(request.Ticket) {
			denial = deny("its approval has been used already")
		}
		if denial == nil {
			request.Order, request.Approved = order, money
		} else {
			request.Denied, request.Verified, request.ApprovedBy = "not approved: "+denial.Error(), false, ""
		}
	}
	return nil
}

// check verifies the requests of one partition. Thousands may share a proposal, which is loaded once.
type check struct {
	policy        *Policy
	state         *groupstate.State
	replaced, now time.Time
	loaded        map[string]loaded
}

type loaded struct {
	proposal *Proposal
	requests []Request
	denial   error
}

func (c *check) order(request Request) (order journal.Order, money string, denial error) {
	if request.Verb == journal.Inject {
		return request.Order, "", c.vouched(request)
	}
	id, number := splitTicket(request.Ticket)
	found, known := c.loaded[id]
	if !known {
		found = c.load(id)
		c.loaded[id] = found
	}
	if found.denial != nil {
		return order, "", found.denial
	}
	if number < 0 || number >= len(found.requests) || !found.requests[number].Same(request) {
		return order, "", deny("the approval %s is for something else", id)
	}
	if shown := found.proposal.Answer.Money; number < len(shown) {
		money = shown[number]
	}
	order = found.proposal.Order()
	order.Ticket = request.Ticket
	return order, money, nil
}

func (c *check) load(id string) (found loaded) {
	switch found.proposal, found.denial = c.policy.Load(c.state, id); {
	case found.denial == ErrUnknown: //nolint:errorlint // Load does not wrap it.
		found.denial = deny("a second person must approve it, and nobody was asked")
	case found.denial != nil:
	case found.proposal.Asked.At.Before(c.replaced):
		found.denial = deny("the group was recovered since it was asked for, so its offsets may be other events'")
	default:
		if found.denial = c.policy.usable(found.proposal, c.now); found.denial == nil {
			found.requests, found.denial = found.proposal.Unpack()
		}
	}
	return found
}

func (c *check) vouched(request Request) error {
	signature := Signature{Person: Person{Who: request.Who}, Why: request.Why, At: request.At, Key: c.policy.Instances, Proof: request.Voucher}
	if request.ApprovedBy != "" || !signature.matches(toInject, c.policy.injection(request)) {
		return deny("only a service with approvals.key may add an event")
	}
	return c.policy.timely(request.At, c.now)
}

func (p *Policy) injection(request Request) string {
	return digest([]string{p.Group, request.Ticket, digest(request.pack())})
}

// Vouch signs a service's request to deliver a lost event, which no person is asked about. It must be
// the last change to the request. A gate that is nil or has no key leaves it unsigned.
func (g *Gate) Vouch(request *journal.Request, partition journal.ID) {
	if g != nil && g.own != nil {
		subject := g.own.injection(Request{Request: *request, To: partition})
		request.Voucher = g.signer.For(request.Who, "").sign(toInject, subject, request.Why, request.At).Proof
	}
}
