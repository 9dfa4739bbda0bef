package approval

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// The prefixes of the state's keys. Each is followed by a proposal's id.
const (
	askedPrefix    = "approvals/asked/"
	approvedPrefix = "approvals/approved/"
	refusedPrefix  = "approvals/refused/"
)

const (
	// maxStoredBytes fits Kafka's default limit of 1 MiB.
	maxStoredBytes = 900 << 10
	// documentLifetime is the longest that an approved document is in force.
	documentLifetime = 7 * 24 * time.Hour
	// clockSkew is how far the signer's clock may be ahead.
	clockSkew = 5 * time.Minute
)

// Action is what a proposal allows.
type Action struct {
	Verb journal.Verb `json:"verb"`
	// Terms say all of it in words, and the first is its title. Whoever acts works
	// them out again from what is to be done, so the asker cannot show one thing and get another.
	Terms []string `json:"terms"`
	// Requests are those for the journals, if it has any, as pack leaves them.
	Requests []byte `json:"requests,omitempty"`
	// Document, if it has one, is in force once it is approved. See Documents.
	Document json.RawMessage `json:"document,omitempty"`
}

// content is what the asker signs. The group and its key keep a test stage's approval out of production.
type content struct {
	Action

	Group     string    `json:"group"`
	Instances PublicKey `json:"instances"`
}

type asked struct {
	Content   content   `json:"content"`
	Signature Signature `json:"signature"`
}

// digest has 130 bits, so that nobody can make two things that share one.
func digest[T any](value T) string {
	text, _ := json.Marshal(value) // This package's types always encode.
	sum := sha256.Sum256(text)
	return base32.StdEncoding.EncodeToString(sum[:])[:26]
}

// Status is where a proposal stands.
type Status string

// The statuses.
const (
	Waiting  Status = "waiting"
	Approved Status = "approved"
	Refused  Status = "refused"
	Expired  Status = "expired"
)

// Proposal is an action that a verified person has asked for.
type Proposal struct {
	Action

	// ID is the digest of the action and of who asked, when and why. Whoever approves an id approves exactly that.
	ID      string
	Asked   Signature
	Expires time.Time
	// Answer is the verified approval or refusal, or nil.
	Answer  *Signature
	refused bool
	group   string
}

// Title says in one line what is asked for.
func (p *Proposal) Title() string { return p.Terms[0] }

// Status returns where the proposal stands at the given time.
func (p *Proposal) Status(now time.Time) Status {
	switch {
	case p.refused:
		return Refused
	case p.Answer != nil:
		return Approved
	case now.After(p.Expires):
		return Expired
	}
	return Waiting
}

// Order returns the order under which an approved proposal is carried out.
func (p *Proposal) Order() journal.Order {
	return journal.Order{Ticket: p.ID, Who: p.Asked.Who, Verified: true, Why: p.Asked.Why, At: p.Answer.At, ApprovedBy: p.Answer.Who}
}

// ErrUnknown is an id under which the state has no proposal.
const ErrUnknown = Denial("there is no such request for approval; one that has expired is removed after a while")

// Load returns a proposal with its answer. One that the policy cannot verify is a Denial.
func (p *Policy) Load(state *groupstate.State, id string) (*Proposal, error) {
	// What cannot be read was not written by the adapter, and must not stop it.
	stored, found, err := groupstate.Get[asked](state, askedPrefix+id)
	switch {
	case !found:
		return nil, ErrUnknown
	case err != nil || digest(stored) != id || len(stored.Content.Terms) == 0:
		return nil, deny("the request for approval %s has been altered", id)
	case stored.Content.Group != p.Group || stored.Content.Instances != p.Instances:
		return nil, deny("the request for approval %s was made for another group, or under another approvals.key", id)
	case !p.trusts(stored.Signature, toAsk, digest(stored.Content)):
		return nil, deny("the request for approval %s is not signed by a known operator", id)
	}
	proposal := &Proposal{Action: stored.Content.Action, ID: id, Asked: stored.Signature, Expires: stored.Signature.At.Add(p.Expires), group: p.Group}
	// A refusal holds even if its signer's token has been removed since.
	if refusal, _, _ := groupstate.Get[Signature](state, refusedPrefix+id); refusal.matches(toRefuse, id) {
		proposal.Answer, proposal.refused = &refusal, true
	} else if approval, _, _ := groupstate.Get[Signature](state, approvedPrefix+id); p.trusts(approval, toApprove, id) &&
		!approval.Is(proposal.Asked.Person) && !approval.At.After(proposal.Expires) {
		proposal.Answer = &approval
	}
	return proposal, nil
}

// Proposals returns all that the policy can verify, newest first.
func (p *Policy) Proposals(state *groupstate.State) (proposals []*Proposal) {
	for _, id := range state.Keys(askedPrefix) {
		if proposal, err := p.Load(state, id); err == nil {
			proposals = append(proposals, proposal)
		}
	}
	slices.SortFunc(proposals, func(a, b *Proposal) int { return b.Asked.At.Compare(a.Asked.At) })
	return proposals
}

// Waiting returns the proposals that can still be approved, oldest first.
func (p *Policy) Waiting(state *groupstate.State, now time.Time) (proposals []*Proposal) {
	// The verdict on health asks every second, and most proposals have an answer.
	answered := slices.Concat(state.Keys(approvedPrefix), state.Keys(refusedPrefix))
	for _, id := range state.Keys(askedPrefix) {
		if slices.Contains(answered, id) {
			continue
		}
		if proposal, err := p.Load(state, id); err == nil && proposal.Status(now) == Waiting {
			proposals = append(proposals, proposal)
		}
	}
	slices.SortFunc(proposals, func(a, b *Proposal) int { return a.Asked.At.Compare(b.Asked.At) })
	return proposals
}

// Ask stores a proposal in the name of ctx's signer. If they have asked for the same before
// and that still waits, it returns that one, so that a repeated command does not pile them up.
func (p *Policy) Ask(ctx context.Context, state *groupstate.State, action Action, why string) (_ *Proposal, isNew bool, err error) {
	signer, err := p.signer(ctx)
	if err != nil {
		return nil, false, err
	}
	action.Terms = validTerms(action.Terms)
	now := time.Now()
	stored := asked{Content: content{Action: action, Group: p.Group, Instances: p.Instances}}
	stored.Signature = signer.sign(toAsk, digest(stored.Content), why, now)
	if text, _ := json.Marshal(stored); len(text) > maxStoredBytes {
		return nil, false, deny("this is too large for one approval: it takes %d KiB, and the limit is %d KiB", len(text)>>10, maxStoredBytes>>10)
	}
	for _, earlier := range p.Waiting(state, now) {
		if earlier.Asked.Is(stored.Signature.Person) && earlier.Asked.Why == stored.Signature.Why && digest(earlier.Action) == digest(action) {
			return earlier, false, nil
		}
	}
	id := digest(stored)
	if err := groupstate.Put(ctx, state, askedPrefix+id, stored); err != nil {
		return nil, false, err
	}
	proposal, err := p.Load(state, id)
	return proposal, true, err
}

func validTerms(terms []string) []string {
	terms = slices.Clone(terms)
	for i := range terms {
		terms[i] = valid(terms[i])
	}
	return terms
}

// MayApprove returns a Denial unless ctx's signer can approve the proposal now.
func (p *Policy) MayApprove(ctx context.Context, proposal *Proposal) error {
	caller, err := p.Caller(ctx)
	if status := proposal.Status(time.Now()); status != Waiting {
		return deny("this request is %s already", status)
	}
	if err == nil && caller.Is(proposal.Asked.Person) {
		return deny("you asked for this, so someone else must approve it")
	}
	return err
}

// Approve stores the approval of ctx's signer, and returns the proposal with it. The money is Signature.Money.
func (p *Policy) Approve(ctx context.Context, state *groupstate.State, proposal *Proposal, why string, money ...string) (*Proposal, error) {
	if err := p.MayApprove(ctx, proposal); err != nil {
		return nil, err
	}
	approved, err := p.answer(ctx, state, approvedPrefix, toApprove, proposal.ID, why, money...)
	if err == nil && approved.Status(time.Now()) != Approved {
		return nil, deny("this request has just been %s", approved.Status(time.Now()))
	}
	return approved, err
}

// Refuse stores the refusal of ctx's signer, who may be the one that asked.
func (p *Policy) Refuse(ctx context.Context, state *groupstate.State, proposal *Proposal, why string) (*Proposal, error) {
	if status := proposal.Status(time.Now()); status != Waiting {
		return nil, deny("this request is %s already", status)
	}
	return p.answer(ctx, state, refusedPrefix, toRefuse, proposal.ID, why)
}

func (p *Policy) answer(ctx context.Context, state *groupstate.State, prefix string, to purpose, id, why string, money ...string) (*Proposal, error) {
	signer, err := p.signer(ctx)
	if err != nil {
		return nil, err
	}
	if err := groupstate.Put(ctx, state, prefix+id, signer.sign(to, id, why, time.Now(), money...)); err != nil {
		return nil, err
	}
	return p.Load(state, id)
}

// usable returns a Denial unless the proposal is approved, and recently enough to be carried out.
func (p *Policy) usable(proposal *Proposal, now time.Time) error {
	if status := proposal.Status(now); status != Approved {
		return deny("the request for approval %s is %s", proposal.ID, status)
	}
	return p.timely(proposal.Answer.At, now)
}

func (p *Policy) timely(signed, now time.Time) error {
	if signed.After(now.Add(clockSkew)) {
		return deny("it is signed for %s, which is in the future; check the clocks", signed.Format(time.RFC3339))
	}
	if now.After(signed.Add(p.Expires)) {
		return deny("its approval expired at %s", signed.Add(p.Expires).Format(time.RFC3339))
	}
	return nil
}

// removeOld deletes the proposals that can no longer take effect, since they hold keys and payloads.
// It goes by what the documents claim, so those that nobody can verify go too.
func (p *Policy) removeOld(ctx context.Context, state *groupstate.State, now time.Time) error {
	for _, id := range state.Keys(askedPrefix) {
		stored, _, _ := groupstate.Get[asked](state, askedPrefix+id)
		kept := 2 * p.Expires
		if stored.Content.Document != nil {
			kept += documentLifetime
		}
		if now.Before(stored.Signature.At.Add(kept)) {
			continue
		}
		if err := Remove(ctx, state, id); err != nil {
			return err
		}
	}
	return nil
}
