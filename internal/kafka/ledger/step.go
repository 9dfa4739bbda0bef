package ledger

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// Step is a call of a function, and what the attempt made of it. Duplicate means that SAP said "done already".
type Step struct {
	fscd.Step
	Fate Fate `json:"fate,omitempty"`
	// Earlier and Confirmed are as in a Result, for a step that moves money.
	Earlier   bool `json:"earlier,omitzero"`
	Confirmed bool `json:"confirmed,omitzero"`
	// Taken says that the step is a newer event's.
	Taken bool `json:"taken,omitzero"`
	// SubjectHash stands for the Subject of an erased step, which may have been an account's number.
	SubjectHash uint64 `json:"subjectHash,omitzero,string"`

	// own is the step's place, from 1, among those that NewSteps was given. It is 0 for one that this attempt has taken.
	own int
	// from and place say, of a step that this attempt has taken, which event sent it and as which of its steps.
	from  Stamp
	place int
}

// NewSteps returns an event's steps for an attempt.
func NewSteps(steps []fscd.Step) []Step {
	var unsent []Step
	for i, step := range steps {
		unsent = append(unsent, Step{Step: step, own: i + 1})
	}
	return unsent
}

// Calls returns the attempt's steps without their fates.
func (e *Entry) Calls() []fscd.Step {
	var steps []fscd.Step
	for _, step := range e.Steps {
		steps = append(steps, step.Step)
	}
	return steps
}

// RestoreSteps undoes BringUpToDate, given what NewSteps was. The event's own steps keep their fates.
func (e *Entry) RestoreSteps(own []fscd.Step) {
	restored := NewSteps(own)
	for _, step := range e.Steps {
		if step.own > 0 {
			restored[step.own-1] = step
		}
	}
	e.Steps = restored
}

// StepFate returns what the attempt did with the step at index i.
func (e *Entry) StepFate(i int) Fate {
	if e.Outcome == Sending {
		return Unsure
	}
	return e.Steps[i].Fate
}

// MayHaveSteps reports whether SAP may have executed one of the event's steps, in this attempt or the one that it repeats.
func (e *Entry) MayHaveSteps() bool {
	for i := range e.Steps {
		if e.Repeat || e.StepFate(i) != NotStored && e.StepFate(i) != Unchanged {
			return true
		}
	}
	return false
}

// TakenStepsAreDone reports whether SAP has all the steps that were taken from newer events.
func (e *Entry) TakenStepsAreDone() bool {
	return !slices.ContainsFunc(e.Steps, func(step Step) bool { return step.own == 0 && !step.Fate.InFSCD() })
}

func subjectID(subject string) uint64 { return xxh3.HashString("subject " + subject) }

func (s *Step) subjectID() uint64 { return cmp.Or(s.SubjectHash, subjectID(s.Subject)) }

// newestSteps returns the steps that the latest of the newer events has sent on the target's subject.
// Money that moves once is no state, and is left to its own event.
func (t *target) newestSteps() (steps []Step, unsure bool) {
	for n, entry := range slices.Backward(t.found) {
		if !t.isNewer(entry) {
			continue
		}
		var sent []Step
		wrote, whole, doubt := false, true, false
		for i, step := range entry.Steps {
			switch fate := entry.StepFate(i); {
			case step.subjectID() != subjectID(t.subject), step.Amount != "" && len(step.Done) > 0:
			case fate == NotStored || fate == Unsure && !t.countsUnsure(n):
				whole = false
			default:
				taken := Step{Step: step.Step, Taken: true, SubjectHash: step.SubjectHash, from: entry.Event.First, place: i}
				sent, wrote, doubt = append(sent, taken), wrote || fate != Duplicate, doubt || fate == Unsure
			}
		}
		// An event that got only as far as "done already" has changed nothing.
		if len(sent) > 0 && (wrote || whole) {
			return sent, doubt
		}
	}
	return nil, false
}

// updateSteps puts the newest steps on the subject in place of the event's own, or after those that must stay.
func (t *target) updateSteps() {
	newest, unsure := t.newestSteps()
	if len(newest) == 0 {
		return
	}
	if newest[0].SubjectHash != 0 {
		newest = nil // They are erased, and the older ones would still undo them.
	}
	entry := t.update.Entry
	t.update.TookUnsureSteps = t.update.TookUnsureSteps || unsure
	kept := entry.keptSteps()
	isReplaced := func(step Step) bool { return step.Subject == t.subject }
	rest := slices.Clone(entry.Steps[kept:])
	at, beside := kept, kept-1
	if first := slices.IndexFunc(rest, isReplaced); first >= 0 {
		at, beside = kept+first, kept+first
	}
	for i := range newest {
		// The event's items may need them, and the newer event's items are in FS-CD already.
		newest[i].AfterItems = entry.Steps[beside].AfterItems
	}
	entry.Steps = slices.Insert(slices.Concat(entry.Steps[:kept], slices.DeleteFunc(rest, isReplaced)), at, newest...)
	entry.sortTakenSteps()
}

// keptSteps counts the attempt's steps up to its last payment. A restored SAP may have lost that, and what the steps before it have prepared.
func (e *Entry) keptSteps() int {
	kept := len(e.Steps)
	for kept > 0 && !e.Steps[kept-1].isPayment() {
		kept--
	}
	return kept
}

// sortTakenSteps gives neighbours the order in which they were first sent, since one may need another on a different subject.
func (e *Entry) sortTakenSteps() {
	for rest := e.Steps; len(rest) > 0; {
		run := 0
		for run < len(rest) && rest[run].Taken && rest[run].AfterItems == rest[0].AfterItems {
			run++
		}
		slices.SortStableFunc(rest[:run], func(a, b Step) int { return cmp.Or(cmp.Compare(a.from, b.from), a.place-b.place) })
		rest = rest[max(run, 1):]
	}
}

// OwedSteps returns, after a failure, the newer events' steps that must still be sent, since the attempt has set their subject back.
func (e *Entry) OwedSteps() (owed []*Step) {
	setBack := map[string]bool{}
	for i := range e.Steps {
		switch step := &e.Steps[i]; {
		case !step.Taken && (step.Fate == Stored || step.Fate == Unsure):
			setBack[step.Subject] = true
		case step.Taken && setBack[step.Subject] && !step.Fate.InFSCD():
			owed = append(owed, step)
		}
	}
	return owed
}
