package ledger

import (
	"cmp"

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
	// Taken says that the step is a newer event's, and Part that SAP refused that event's further steps on the subject.
	Taken bool `json:"taken,omitzero"`
	Part  bool `json:"part,omitzero"`
	// SubjectHash stands for the Subject of an erased step, which may have been an account's number.
	SubjectHash uint64 `json:"subjectHash,omitzero,string"`

	// from and place say, of a step that this attempt has taken, which attempt sent it and as which of its steps.
	from  *Entry
	place int
}

// NewSteps returns an event's steps for an attempt.
func NewSteps(steps []fscd.Step) []Step {
	var unsent []Step
	for _, step := range steps {
		unsent = append(unsent, Step{Step: step})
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

// paysOnce is true of money that is no state, and so is left to its own event.
func (s *Step) paysOnce() bool { return s.Amount != "" && len(s.Done) > 0 }

func subjectID(subject string) uint64 { return xxh3.HashString("subject " + subject) }

func (s *Step) subjectID() uint64 { return cmp.Or(s.SubjectHash, subjectID(s.Subject)) }
