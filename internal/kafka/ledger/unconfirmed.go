package ledger

import "github.com/fscd-adapter/fscd-adapter/fscd"

// NoteConfirmed marks the items and steps that FS-CD had, with the same money, after an earlier attempt of the event.
// This one may fail before it gets to them.
func (e *Entry) NoteConfirmed(earlier *Entry) {
	var places placeCache
	for i, item := range e.Items {
		if at, has := places.of(earlier, item.Identity()); has && earlier.hasItem(at) {
			had := earlier.Items[at]
			e.Results[i].Confirmed = had.IsChange() == item.IsChange() && had.Get("AMOUNT_TOTAL") == item.Get("AMOUNT_TOTAL") && had.Get("CURR") == item.Get("CURR")
		}
	}
	moved := map[[4]string]int{}
	movement := func(s *Step) [4]string { return [4]string{s.Name, s.Subject, s.Amount, string(s.Currency)} }
	for i := range earlier.Steps {
		if step := &earlier.Steps[i]; step.isPayment() && earlier.hasStep(i) {
			moved[movement(step)]++
		}
	}
	for i := range e.Steps {
		if step := &e.Steps[i]; moved[movement(step)] > 0 {
			step.Confirmed = true
			moved[movement(step)]--
		}
	}
}

// Unconfirmed returns the event's own items and steps that FS-CD is not known to have.
func (e *Entry) Unconfirmed() (rest fscd.Posting) {
	for i, item := range e.Items {
		if !e.hasItem(i) {
			rest.Items = append(rest.Items, item)
		}
	}
	for i, step := range e.Steps {
		if !e.hasStep(i) && !step.Taken {
			rest.Steps = append(rest.Steps, step.Step)
		}
	}
	return rest
}

func (e *Entry) hasItem(i int) bool { return e.Results[i].Confirmed || e.Fate(i).InFSCD() }

func (e *Entry) hasStep(i int) bool { return e.Steps[i].Confirmed || e.StepFate(i).InFSCD() }

// MayHaveMoved returns the items and payments that this attempt or an earlier one may have left in FS-CD.
func (e *Entry) MayHaveMoved() (moved fscd.Posting) {
	for i, item := range e.Items {
		if e.MayBeInFSCD(i) {
			moved.Items = append(moved.Items, item)
		}
	}
	payments, _ := e.Payments()
	for _, payment := range payments {
		moved.Steps = append(moved.Steps, payment.Step)
	}
	return moved
}
