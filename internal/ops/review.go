package ops

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/approval"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// Review is what an approver sees. Only the name and the reason are the asker's word: the events and
// the amounts are read from the group now, for the very requests that an approval would queue.
type Review struct {
	Approval

	// Letters are the dead letters that it acts on. Settled were asked for too, but have been settled or have failed again since.
	Letters []ReviewedLetter `json:"letters,omitempty"`
	Settled []journal.ID     `json:"settled,omitempty"`
	// Repost is the plan of a repost.
	Repost *Plan `json:"repost,omitempty"`
	// Money is what the letters or the repost would post, or give up.
	Money fscd.Totals `json:"money"`
	// Seen stands for all of this. An approval names it, and is refused if anything has changed.
	Seen string `json:"seen"`
	// Obstacle is why the caller cannot approve it, or empty.
	Obstacle string `json:"obstacle,omitempty"`

	requests []approval.Request
}

// ReviewedLetter is a dead letter with what is to be done to it. Its Held is that of the correction, if it has one.
type ReviewedLetter struct {
	Event

	Overrides  []string `json:"overrides,omitempty"`
	Correction string   `json:"correction,omitempty"`
	// Releases is the money that a release lets through, in the words that the instance holds it to.
	Releases string `json:"releases,omitempty"`
}

// Estimator returns what a corrected record would post, and sends nothing. What it cannot map is unknown.
type Estimator func(context.Context, kafka.Record) fscd.Totals

// Review returns a request for approval, with the events and amounts behind it while it waits.
func (g *Group) Review(ctx context.Context, id string, estimate Estimator) (*Review, error) {
	review := &Review{}
	err := g.withProposal(ctx, id, func(policy *approval.Policy, proposal *approval.Proposal) (err error) {
		review.Approval = approvalOf(proposal, time.Now())
		if denial := policy.MayApprove(ctx, proposal); denial != nil {
			review.Obstacle = denial.Error()
		}
		review.requests, err = proposal.Unpack()
		return err
	})
	switch {
	case err != nil:
	case review.Status != approval.Waiting || len(review.requests) == 0:
	case review.Verb == journal.Repost:
		err = g.reviewRepost(ctx, review)
	default:
		err = g.reviewLetters(ctx, review, estimate)
	}
	if err != nil {
		return nil, err
	}
	// A repost's money is left out: it grows with every new posting, and "everything since" covers those.
	seen := sha256.New()
	fmt.Fprintln(seen, review.ID)
	for i := range review.Letters {
		fmt.Fprintln(seen, review.Letters[i].ID, review.Letters[i].Held.Sides())
	}
	review.Seen = fmt.Sprintf("%.8x", seen.Sum(nil))
	return review, nil
}

// binding returns, for each request of a replay, the money that the instance is to hold it to, or "" if none of it is known.
// An event that changes an amount is partly unknown, and is held to the rest.
func (r *Review) binding() (money []string) {
	if r.Verb != journal.Replay {
		return nil
	}
	shown := map[journal.ID]string{}
	for i := range r.Letters {
		if letter := &r.Letters[i]; letter.Held.Unknown() == 0 || len(letter.Held.List()) > 0 {
			shown[letter.ID] = letter.Held.InWords()
		}
	}
	for _, request := range r.requests {
		money = append(money, shown[request.To])
	}
	return money
}

func (g *Group) reviewLetters(ctx context.Context, review *Review, estimate Estimator) error {
	// One that someone else has decided on counts too, since that request may yet be refused.
	open := map[journal.ID]*Event{}
	for _, request := range review.requests {
		open[request.To] = nil
	}
	if err := g.with(ctx, needJournals|needAll, func() error {
		for at := range g.matching(Filter{State: AnyState}) {
			if _, asked := open[at.id()]; asked && at.State() == journal.Dead {
				open[at.id()] = new(at.event())
			}
		}
		return nil
	}); err != nil {
		return err
	}
	if review.Verb == journal.Replay {
		if err := g.estimateCopies(ctx, open, estimate); err != nil {
			return err
		}
	}
	for _, request := range review.requests {
		event := open[request.To]
		if event == nil || event.Version != request.Version {
			review.Settled = append(review.Settled, request.To)
			continue
		}
		letter := ReviewedLetter{Event: *event, Overrides: request.Overrides(), Correction: string(request.Event.Value)}
		if request.Release != nil {
			letter.Releases = request.Release.Posts
		}
		if request.Event.Value != nil {
			record := request.Event
			record.Topic, record.Partition, record.Offset, record.Time = event.Topic, event.Partition, event.Offset, event.Time
			letter.Held = estimate(ctx, record)
		}
		review.Letters = append(review.Letters, letter)
		review.Money.Merge(letter.Held)
	}
	if len(review.Letters) == 0 {
		review.Obstacle = "none of its dead letters is open as it was, so there is nothing to approve; refuse it"
	}
	return nil
}

// estimateCopies maps the letters that were estimated to hold nothing. One that copies an open
// or a discarded event holds no money of its own, and yet its replay posts all of it.
func (g *Group) estimateCopies(ctx context.Context, letters map[journal.ID]*Event, estimate Estimator) error {
	var copies []Event
	for _, letter := range letters {
		if letter != nil && letter.Estimated && letter.Held.IsZero() {
			copies = append(copies, *letter)
		}
	}
	return g.recordsOf(ctx, copies, func(id journal.ID, record *kafka.Record) error {
		letters[id].Held = estimate(ctx, *record)
		return nil
	})
}

// reviewRepost plans the repost again. A plan that differs would bring back what was discarded since, or was never honest.
func (g *Group) reviewRepost(ctx context.Context, review *Review) (err error) {
	first := review.requests[0].Plan
	if first == nil {
		return refuse("the request for approval does not hold what it says")
	}
	repost := Repost{From: first.Since, Key: string(first.Key)}
	for _, request := range review.requests {
		if !slices.Contains(repost.Topics, request.To.Topic) {
			repost.Topics = append(repost.Topics, request.To.Topic)
		}
	}
	if review.Repost, err = g.PlanRepost(ctx, repost); err != nil {
		return err
	}
	if !slices.EqualFunc(review.Repost.Partitions, review.requests, func(now PlannedPartition, asked approval.Request) bool {
		return asked.Same(approval.Request{Request: journal.Request{Verb: journal.Repost, Plan: now.plan}, To: now.id()})
	}) {
		review.Obstacle = "the repost's plan has changed since it was asked for, as after a discard or a correction; refuse it, and ask again"
	}
	var shares []*ledger.Share
	for i := range review.Repost.Partitions {
		shares = append(shares, review.Repost.Partitions[i].share)
	}
	review.Money, err = g.ledger().Money(ctx, shares)
	review.Money.AddUnknown(review.Repost.FromSource)
	return err
}
