package journal

import (
	"bytes"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// Verb is what an operator asked for.
type Verb string

// The verbs. The first four are requests on the journal; all appear in the history.
const (
	Replay  Verb = "replay"
	Discard Verb = "discard"
	// Inject adds an event: an imported dead letter, or a lost event to be delivered.
	Inject        Verb = "inject"
	Repost        Verb = "repost"
	Pause         Verb = "pause"
	Resume        Verb = "resume"
	AcceptMapping Verb = "accept-mapping"
	AcceptSystem  Verb = "accept-system"
	Recover       Verb = "recover"
	Erase         Verb = "erase"
	// Mapping is a version of the mapping that came into force, and Limit a limit that paused a topic. The adapter records both.
	Mapping  Verb = "mapping"
	Limit    Verb = "limit"
	Grant    Verb = "grant"
	SetAside Verb = "set-aside"
	// Dismiss and Resend are about gaps of the integrity check. They are in the history only under four eyes.
	Dismiss Verb = "dismiss"
	Resend  Verb = "resend"
)

// The verbs of the four-eyes rule, which are only in the history. Approvals is a change of the rule itself.
const (
	Ask       Verb = "ask"
	Approve   Verb = "approve"
	Refuse    Verb = "refuse"
	Approvals Verb = "approvals"
)

// Order says who asked for something, when and why.
type Order struct {
	// Ticket is unique for each request. The history repeats it.
	Ticket string `json:"ticket"`
	Who    string `json:"who"`
	// Verified is false for a name that nothing checked, as from the CLI.
	Verified bool      `json:"verified,omitempty"`
	Why      string    `json:"why,omitempty"`
	At       time.Time `json:"at"`
	// ApprovedBy is the second person, where one was needed.
	ApprovedBy string `json:"approvedBy,omitempty"`
}

// Request is appended to a journal partition for its owner, who acts on it,
// writes the outcome to the history and deletes it.
type Request struct {
	Order

	Verb Verb `json:"verb"`
	// Position is the event's, for all but Repost.
	Position Position `json:"position"`
	// Event has the event's key for Replay and Discard, and a corrected value
	// if a Replay brings one. For Inject it is the whole record.
	Event kafka.Record `json:"-"`
	// Version is the Status.Version that a Replay or Discard saw.
	Version int `json:"version,omitempty"`
	// ForgetMemo lets a Replay post under other identities than an earlier attempt.
	ForgetMemo bool `json:"forgetMemo,omitempty"`
	// Release lets a Replay pass the requirement that has stopped the event. It is the one that the operator saw.
	Release *failure.Release `json:"release,omitempty"`
	// Status is an injected event's: Dead with Version 1, or Waiting.
	Status *Status `json:"status,omitempty"`
	// Plan is a Repost's.
	Plan *Plan `json:"plan,omitempty"`
	// Voucher is a service's signature of an Inject, under four eyes.
	Voucher []byte `json:"voucher,omitempty"`
	// Approved is the money that the approver of a Replay saw, as Totals.InWords gives it, if that was known.
	// The owner takes it from the approval, so it is not stored here.
	Approved string `json:"-"`
	// Denied is why the owner will not carry the request out. It is the owner's own finding, and never stored.
	Denied string `json:"-"`
}

// Detach gives the request bytes of its own, so that it does not keep its whole page in memory.
func (r *Request) Detach() {
	r.Event.Key, r.Event.Value = bytes.Clone(r.Event.Key), bytes.Clone(r.Event.Value)
	for i := range r.Event.Headers {
		r.Event.Headers[i].Value = bytes.Clone(r.Event.Headers[i].Value)
	}
}
