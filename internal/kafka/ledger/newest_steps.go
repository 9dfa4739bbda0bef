package ledger

import (
	"cmp"
	"fmt"
	"slices"
)

// newestSteps returns the steps that the latest of the newer events has sent on the target's subject.
func (w *oldWrite) newestSteps() (steps []Step, unsure bool) {
	for _, entry := range slices.Backward(w.newerEntries()) {
		if steps, unsure = entry.stepsOn(w.subject, entry.withUnsure); len(steps) > 0 {
			return steps, unsure
		}
	}
	return nil, false
}

// stepsOn returns the steps with which the attempt has set a subject's state, ready to be taken.
func (e *Entry) stepsOn(subject string, withUnsure bool) (sent []Step, unsure bool) {
	id, wrote, whole := subjectID(subject), false, true
	for i, step := range e.Steps {
		switch fate := e.StepFate(i); {
		case step.subjectID() != id, step.paysOnce():
		case fate != NotStored && (fate != Unsure || withUnsure):
			sent, wrote, unsure = append(sent, e.stepToTake(i)), wrote || fate != Duplicate, unsure || fate == Unsure
		case step.Taken:
			return nil, false // It has left an old state.
		default:
			whole = false
		}
	}
	if !wrote && !whole {
		return nil, false // It got only as far as "done already".
	}
	return sent, unsure
}

func (e *Entry) stepToTake(i int) Step {
	return Step{Step: e.Steps[i].Step, Taken: true, SubjectHash: e.Steps[i].SubjectHash, from: e, place: i}
}

// preparation returns, for a taken step with an amount, the steps that went before it. They may name its payee.
func (s *Step) preparation() (steps []Step) {
	if s.Amount == "" || s.from == nil || s.from.IsErased() {
		return nil
	}
	for i, earlier := range s.from.Steps[:s.place] {
		// A step that was taken then came with its own.
		if !earlier.paysOnce() && (earlier.Taken || !s.from.Steps[s.place].Taken) {
			steps = append(steps, s.from.stepToTake(i))
		}
	}
	return steps
}

// preparedSubjects returns writes for what the preparation of the newest steps would set back, and the attempt does not write yet.
func (w *oldWrite) preparedSubjects() (added []*oldWrite) {
	if w.subject == "" {
		return nil
	}
	newest, _ := w.newestSteps()
	for _, step := range newest {
		for _, earlier := range step.preparation() {
			if subject := (target{subject: earlier.Subject}); !slices.ContainsFunc(w.update.writes, func(known *oldWrite) bool { return known.target == subject }) {
				next := &oldWrite{target: subject, update: w.update, prepared: true, since: w.since}
				added, w.update.writes = append(added, next), append(w.update.writes, next)
			}
		}
	}
	return added
}

// updateSteps puts the newest steps on the subject in place of the event's own, or after those that must stay. Call orderTakenSteps after the last subject.
func (w *oldWrite) updateSteps() {
	newest, unsure := w.newestSteps()
	if len(newest) == 0 {
		return
	}
	entry := w.update.Entry
	if unsure {
		entry.FallbackSteps = w.update.steps
	}
	kept := entry.keptSteps()
	isReplaced := func(step Step) bool { return step.Subject == w.subject }
	if newest[0].SubjectHash != 0 {
		newest = nil // They are erased, and the older ones would still undo them.
		setsBack := func(step Step) bool { return isReplaced(step) && len(step.Done) == 0 }
		if w.prepared || slices.ContainsFunc(entry.Steps[:kept], setsBack) {
			w.update.OldState = fmt.Sprintf("the steps on %q before a payment", w.subject)
		}
	}
	rest := slices.Clone(entry.Steps[kept:])
	at, beside := kept, kept-1
	if first := slices.IndexFunc(rest, isReplaced); first >= 0 {
		at, beside = kept+first, kept+first
	} else if !slices.ContainsFunc(entry.Steps, isReplaced) {
		at, beside = len(entry.Steps), len(entry.Steps)-1
	}
	for i := range newest {
		// The event's items may need them, and the newer event's items are in FS-CD already.
		newest[i].AfterItems = entry.Steps[beside].AfterItems
	}
	entry.Steps = slices.Insert(slices.Concat(entry.Steps[:kept], slices.DeleteFunc(rest, isReplaced)), at, newest...)
}

// keptSteps counts the attempt's steps up to its last payment. A restored SAP may have lost that, and what the steps before it have prepared.
func (e *Entry) keptSteps() int {
	kept := len(e.Steps)
	for kept > 0 && !e.Steps[kept-1].isPayment() {
		kept--
	}
	return kept
}

func (s *Step) isJustTaken() bool { return s.from != nil }

// orderTakenSteps gives neighbours the order in which their events were first sent, since one may need another on a different subject.
func (e *Entry) orderTakenSteps() {
	if e.gatherTakenAmounts() {
		return
	}
	for rest := e.Steps; len(rest) > 0; {
		run := 0
		for run < len(rest) && rest[run].isJustTaken() && rest[run].AfterItems == rest[0].AfterItems {
			run++
		}
		slices.SortStableFunc(rest[:run], func(a, b Step) int {
			return cmp.Or(cmp.Compare(a.from.Event.First, b.from.Event.First), a.place-b.place)
		})
		rest = rest[max(run, 1):]
	}
}

// gatherTakenAmounts reports whether a taken step has an amount. If so, all taken steps go together, with its
// preparation, and in the order of their attempts: each subject may then be written twice, and must end with the newest.
func (e *Entry) gatherTakenAmounts() bool {
	var taken, others []Step
	for _, step := range e.Steps {
		if step.isJustTaken() {
			taken = append(append(taken, step.preparation()...), step)
		} else {
			others = append(others, step)
		}
	}
	if !slices.ContainsFunc(taken, func(step Step) bool { return step.Amount != "" }) {
		return false
	}
	asSent := func(a, b Step) int { return cmp.Or(latestFirst(a.from, b.from), a.place-b.place) }
	slices.SortFunc(taken, asSent)
	taken = slices.CompactFunc(taken, func(a, b Step) bool { return asSent(a, b) == 0 })
	at := slices.IndexFunc(e.Steps, func(step Step) bool { return step.isJustTaken() })
	for i := range taken {
		taken[i].AfterItems = e.Steps[at].AfterItems
	}
	e.Steps = slices.Insert(others, at, taken...)
	return true
}

// unfollowedStep returns one of the event's own steps that only sets a state which no newer step sets again, or nil.
func (e *Entry) unfollowedStep() *Step {
	for i := range e.Steps {
		own := &e.Steps[i]
		if !own.Taken && own.OnlySetsState() && !slices.ContainsFunc(e.Steps[i:], func(s Step) bool { return s.Taken && s.Subject == own.Subject }) {
			return own
		}
	}
	return nil
}

// OwedSteps returns, after a failure, the newer events' steps that must still be sent, since the attempt has set their subject back.
func (e *Entry) OwedSteps() (owed []*Step) {
	// A taken amount goes only with its preparation, which may set any subject back.
	allOrNone := slices.ContainsFunc(e.Steps, func(step Step) bool { return step.Taken && step.Amount != "" })
	setBack := map[string]bool{}
	for i := range e.Steps {
		step := &e.Steps[i]
		if step.Taken && !step.Fate.InFSCD() && (e.Owes || setBack[step.Subject] || allOrNone && (len(setBack) > 0 || step.Fate == Unsure)) {
			owed = append(owed, step)
		}
		if (!step.Taken || allOrNone) && (step.Fate == Stored || step.Fate == Unsure) {
			setBack[step.Subject] = true
		}
	}
	return owed
}

// NoteOwed carries on that the event's last attempt may have ended between an old state and the newest.
func (e *Entry) NoteOwed(last *Entry) {
	cutOff := last.Outcome == Sending && slices.ContainsFunc(last.Steps, func(step Step) bool { return step.Taken })
	e.Owes = cutOff || len(last.OwedSteps()) > 0
}
