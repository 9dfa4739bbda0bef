package ledger

import "github.com/fscd-adapter/fscd-adapter/fscd"

// An entry has its objects and steps as they were sent, with what it took from newer events. A repeat begins
// with those, since the newer entries may have expired. But what FS-CD may never have accepted must not stick to the event.

// ToRepeat returns the objects and steps that a repeat of the attempt begins with.
func (e *Entry) ToRepeat() (objects []fscd.Row, steps []Step) {
	objects, sent := e.Objects, e.Steps
	if e.objectsFallBack() {
		objects = e.FallbackObjects
	}
	if e.stepsFallBack() {
		sent = e.FallbackSteps
	}
	for _, step := range sent {
		steps = append(steps, Step{Step: step.Step, Taken: step.Taken, Part: step.Part})
	}
	return objects, steps
}

// FallsBack reports whether the attempt's failure may be the fault of a newer event.
func (e *Entry) FallsBack() bool { return e.objectsFallBack() || e.stepsFallBack() }

func (e *Entry) objectsFallBack() bool { return e.FallbackObjects != nil && !e.ObjectsFate().InFSCD() }

func (e *Entry) stepsFallBack() bool {
	for i := range e.Steps {
		if e.FallbackSteps != nil && e.Steps[i].Taken && !e.StepFate(i).InFSCD() {
			return true
		}
	}
	return false
}

// NoteRepeated carries on what is known of the rows that the attempt has from its event's last.
func (e *Entry) NoteRepeated(last *Entry) {
	e.Mapping, e.PostedBefore, e.PostedAt, e.Covered = last.Mapping, last.EverPosted(), last.PostedAt, last.Covered
	if last.Outcome == Posted && last.PostedAt == 0 {
		e.PostedAt = last.Stamp
	}
	e.Remapped = e.PostedBefore && e.PostedAt == 0
	for i := range e.Results {
		e.Results[i].Call, e.Results[i].Earlier = last.Results[i].Call, e.Results[i].Earlier || last.MayBeInFSCD(i)
	}
}
