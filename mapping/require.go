package mapping

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
	"github.com/fscd-adapter/fscd-adapter/mapping/internal/formula"
)

// requirement is a condition that an event must meet.
type requirement struct {
	that, message *formula.Formula
}

// Unmet is within the error of an event that only the mapping's requirements stop.
type Unmet struct {
	// Posting is what the event would post without them.
	Posting fscd.Posting
}

func (*Unmet) Error() string { return "a requirement is not met" }

// unmetRequirement is a requirement with what it said of the first item that did not meet it.
type unmetRequirement struct {
	that    *formula.Formula
	refusal *failure.Error
}

func (w *work) require(requirements []requirement) error {
	for _, required := range requirements {
		holds, err := required.that.True(&w.env)
		if err != nil {
			return w.failed("require", required.that, err)
		}
		if holds || slices.ContainsFunc(w.unmet, func(u unmetRequirement) bool { return u.that == required.that }) {
			continue
		}
		refusal := w.refuseFor(required)
		if w.unmet = append(w.unmet, unmetRequirement{required.that, refusal}); len(w.unmet) == 1 {
			return refusal
		}
	}
	return nil
}

func (w *work) refuseFor(required requirement) *failure.Error {
	if required.message != nil {
		// If the message cannot be made, the condition still says what is wrong.
		if message, err := required.message.Text(&w.env); err == nil {
			return w.refuse(failure.Mapping, required.that.At.Line, "%s", output.Line(output.Shorten(message, 500)))
		}
	}
	return w.refuse(failure.Mapping, required.that.At.Line, "the mapping requires %s%s", required.that.Source, w.env.Inputs(required.that))
}

// offerRelease maps an event again that a requirement has stopped, and this time only notes what is unmet.
// If nothing else is wrong, it adds to the refusal what a release would post, and every other requirement that it would waive.
func (w *work) offerRelease(r *route) {
	w.explained = nil
	posting, err := w.posting(r)
	if err != nil {
		return
	}
	detach(&posting)
	refusal, digest := w.unmet[0].refusal, sha256.New()
	for i, unmet := range w.unmet {
		if fmt.Fprintf(digest, "%q\n", unmet.that.Source); i > 0 {
			refusal.Err = fmt.Errorf("%w; and %w", refusal.Err, unmet.refusal.Err)
		}
	}
	fmt.Fprint(digest, posting.MoneyDigest())
	refusal.Release = &failure.Release{Digest: hex.EncodeToString(digest.Sum(nil)[:16]), Posts: describeMoney(posting)}
	refusal.Err = failure.Mark(refusal.Err, &Unmet{Posting: posting})
}

// describeMoney gives "2 items: 100.00 EUR debit; 1 change to an item: 80.00 EUR debit".
func describeMoney(posting fscd.Posting) string {
	var parts []string
	describe := func(noun string, amounts []fscd.Amount) {
		var totals fscd.Totals
		for _, amount := range amounts {
			if amount.Currency != "" {
				totals.Add(amount)
			}
		}
		if len(amounts) > 0 {
			parts = append(parts, output.Count(len(amounts), noun)+": "+cmp.Or(totals.Sides(), "no amount"))
		}
	}
	var created, changed, moved []fscd.Amount
	for _, item := range posting.Items {
		amount, _ := item.Amount() // a change may have none
		if item.IsChange() {
			changed = append(changed, amount)
		} else {
			created = append(created, amount)
		}
	}
	for _, step := range posting.Steps {
		amount, _ := step.Money()
		moved = append(moved, amount)
	}
	describe("item", created)
	describe("changed item", changed)
	describe("step", moved)
	return cmp.Or(strings.Join(parts, "; "), "no item")
}
