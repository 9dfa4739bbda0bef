package fscd

import (
	"slices"
	"strings"
)

// Step is a call of any function as a part of an event. It may be sent more than
// once, so a repeat is either harmless or answered with one of Done.
type Step struct {
	// Name is the step's in the mapping.
	Name string `json:"name"`
	// Subject names what the step writes. An event's steps on a subject give its
	// whole state, so those of a newer event stand in for an older one's, unless that moves money.
	Subject string `json:"subject"`
	// AfterItems steps come last. The others come before the insurance objects.
	AfterItems bool `json:"afterItems,omitzero"`
	// Done are the answers that say "done already": a message as CLASS/042, or an
	// exception's name. Beside are the errors that may come with one, and mean nothing alone.
	Done   []string `json:"done,omitempty"`
	Beside []string `json:"beside,omitempty"`
	// Amount and Currency are the money that the mapping says the call moves. They are not sent.
	Amount   string   `json:"amount,omitempty"`
	Currency Currency `json:"currency,omitempty"`
	Call
}

// Money returns what the step moves, if the mapping has named an amount.
func (s *Step) Money() (Amount, bool) {
	amount, err := ParseAmount(s.Amount, s.Currency)
	return amount, err == nil
}

// IsDoneAlready reports whether a refusal says that SAP has the step's effect, and objects to nothing else.
func (s *Step) IsDoneAlready(result Result) bool {
	if slices.Contains(s.Done, result.Exception) {
		return true
	}
	done := false
	for _, message := range result.Messages {
		switch name := MessageName(message.ID, message.Number); {
		case slices.Contains(s.Done, name):
			done = true
		case message.IsError() && !slices.Contains(s.Beside, name):
			return false
		}
	}
	return done
}

// LockMessage is SAP's general "locked by another user".
const LockMessage = "MC/601"

// MessageName gives the one spelling of a message's class and number: ZFSCD/042.
func MessageName(class, number string) string {
	return strings.ToUpper(class) + "/" + strings.Repeat("0", max(3-len(number), 0)) + number
}

// OnlySetsState reports whether the step neither creates nor pays.
func (s *Step) OnlySetsState() bool { return len(s.Done) == 0 && s.Amount == "" }
