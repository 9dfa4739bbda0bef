package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// subjectSteps are steps on one subject, ready to be taken.
type subjectSteps struct {
	steps []Step
	// unsure says that SAP may not have got one, and whole that they set all of the subject: no refusal has cut them short.
	unsure, whole bool
}

// newestSteps returns those of the last newer attempt that has set the whole subject, and then the parts that later ones have set.
func (w *oldWrite) newestSteps() (newest subjectSteps) {
	parts := map[string]bool{}
	for _, entry := range slices.Backward(w.newerEntries()) {
		sent := entry.stepsOn(w.subject, entry.withUnsure)
		if len(sent.steps) == 0 || parts[sent.part()] {
			continue
		}
		parts[sent.part()] = true
		if newest = (subjectSteps{append(sent.steps, newest.steps...), newest.unsure || sent.unsure, sent.whole}); newest.whole {
			break
		}
	}
	return newest
}

// part is the same for steps that set the same part of a subject.
func (s subjectSteps) part() (names string) {
	for i := 0; i < len(s.steps) && !s.whole; i++ {
		names += s.steps[i].Name + " " + s.steps[i].Function + " "
	}
	return names + "."
}

// stepsOn returns the steps with which the attempt has set a subject's state.
func (e *Entry) stepsOn(subject string, withUnsure bool) subjectSteps {
	id, wrote, taken, sent := subjectID(subject), false, false, subjectSteps{whole: true}
	for i, step := range e.Steps {
		switch fate := e.StepFate(i); {
		case step.subjectID() != id, step.paysOnce():
		case fate != NotStored && (fate != Unsure || withUnsure):
			if step.Taken && !step.Part && !taken {
				sent.steps, taken = nil, true // The event's own have only prepared its payment.
			}
			sent.steps, sent.unsure, wrote = append(sent.steps, e.stepToTake(i)), sent.unsure || fate == Unsure, wrote || fate != Duplicate
		case step.Taken:
			return subjectSteps{} // It has left an old state.
		default:
			sent.whole = false
		}
	}
	if e.AgeUnknown && !taken && !slices.ContainsFunc(sent.steps, func(step Step) bool { return step.OnlySetsState() }) {
		sent.whole = false // Its harmless steps were left out.
	}
	if len(sent.steps) == 0 || !wrote && !sent.whole {
		return subjectSteps{} // It got at most as far as "done already".
	}
	return sent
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
	for _, step := range w.newestSteps().steps {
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
	found, entry := w.newestSteps(), w.update.Entry
	newest := found.steps
	if len(newest) == 0 {
		return
	}
	if found.unsure {
		entry.FallbackSteps = w.update.steps
	}
	kept := entry.keptSteps()
	isReplaced := func(step Step) bool { return step.Subject == w.subject }
	if slices.ContainsFunc(newest, func(step Step) bool { return step.SubjectHash != 0 }) {
		newest = nil // They are erased, and the older ones would still undo them.
		setsBack := func(step Step) bool { return isReplaced(step) && len(step.Done) == 0 }
		if w.prepared || slices.ContainsFunc(entry.Steps[:kept], setsBack) {
			w.update.OldState = fmt.Sprintf("the steps on %q before a payment", w.subject)
		}
	} else if !found.whole {
		// The event's own steps still set the rest. A repeat may have taken these parts before.
		var own []Step
		for i, step := range entry.Steps {
			if isReplaced(step) && !step.paysOnce() {
				own, kept = append(own, step), max(kept, i+1)
			}
		}
		if strings.HasSuffix(callsOf(own), callsOf(newest)) {
			return
		}
		for i := range newest {
			newest[i].Part = true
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
