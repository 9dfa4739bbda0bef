package ledger

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"
)

// isPayment reports whether the step moves money for the entry's own event.
func (s *Step) isPayment() bool { return s.Amount != "" && !s.Taken }

// paymentID is what must stay the same for the money not to move again. For a step that acts once, any
// parameter may be the one by which SAP knows a repeat. A dead letter stores it, so it must not change.
func (s *Step) paymentID() string {
	text := fmt.Sprint(s.subjectID())
	if len(s.Done) > 0 {
		text += fmt.Sprintf(" %s %s %q %q", s.Amount, s.Currency, s.Function, s.Parameters)
	}
	return fmt.Sprintf("%016x", xxh3.HashString(text))
}

// Payments returns the steps whose money this attempt or an earlier one may have moved, and an id for each.
func (e *Entry) Payments() (steps []*Step, ids []string) {
	for i := range e.Steps {
		if step := &e.Steps[i]; step.isPayment() && (step.Earlier || e.StepFate(i) != NotStored) {
			steps, ids = append(steps, step), append(ids, step.paymentID())
		}
	}
	return steps, ids
}

// KeepPayments marks the steps that an earlier attempt's Payments name. It returns the index of an id that the entry lacks, or -1.
func (e *Entry) KeepPayments(ids []string) int {
	if len(ids) == 0 {
		return -1
	}
	own := map[string][]*Step{}
	for i := range e.Steps {
		if step := &e.Steps[i]; step.isPayment() {
			id := step.paymentID()
			own[id] = append(own[id], step)
		}
	}
	for i, id := range ids {
		if len(own[id]) == 0 {
			return i
		}
		own[id][0].Earlier, own[id] = true, own[id][1:]
	}
	return -1
}

// missesPaymentOf reports whether the attempt was made without knowing of money that the other may have moved.
func (e *Entry) missesPaymentOf(other *Entry) bool {
	payments, _ := other.Payments()
	return slices.ContainsFunc(payments, func(paid *Step) bool {
		return !slices.ContainsFunc(e.Steps, func(s Step) bool { return s.Earlier && s.subjectID() == paid.subjectID() })
	})
}
