package journal

import (
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// State is where a parked event stands.
type State string

// The states. Done and Discarded are markers that stay until the source
// offset is committed beyond them.
const (
	// Waiting runs when the events before it in its lane have finished.
	Waiting   State = "waiting"
	Retrying  State = "retrying"
	Dead      State = "dead"
	Done      State = "done"
	Discarded State = "discarded"
)

// Open reports whether the event still has to be delivered.
func (s State) Open() bool { return s != Done && s != Discarded }

// Entry is a parked event.
type Entry struct {
	Position Position
	// Event is the source record's time, key, value and headers. A marker keeps only time and key.
	Event  kafka.Record
	Status Status
}

// Status is what has happened to a parked event.
type Status struct {
	State State `json:"state"`
	// Version rises each time the event becomes a dead letter. A request names the one that it saw.
	Version int `json:"version,omitempty"`
	// Attempts counts the failures charged to the event.
	Attempts int `json:"attempts,omitempty"`
	// Due is when a Retrying event runs again.
	Due time.Time `json:"due,omitzero"`
	// FirstTried is when the first attempt that failed began.
	FirstTried time.Time `json:"firstTried,omitzero"`
	// Failures are the first and the latest few, oldest first.
	Failures []Failure `json:"failures,omitempty"`
	// Incomplete says that a later event of the key ends the wait for Due.
	Incomplete bool   `json:"incomplete,omitempty"`
	EventID    string `json:"eventId,omitempty"`
	// Key is the text of the event's key, if it took a schema to read.
	Key string `json:"key,omitempty"`
	// Digest is that of the event in the ledger.
	Digest string `json:"digest,omitempty"`
	Memo   string `json:"memo,omitempty"`
	// Held is the money that the event has yet to post, or nil while nobody has looked.
	Held *fscd.Totals `json:"held,omitempty"`
	// Mapped is set if Held is what the event was last mapped to, and not what was last sent. It is that posting's MoneyDigest.
	Mapped string `json:"mapped,omitempty"`
	// Estimated is the mapping's version if Held is an estimate, and not what an attempt has found.
	Estimated string `json:"estimated,omitempty"`
	// Late says that later events of the key may have been delivered already.
	Late bool `json:"late,omitempty"`
	// Corrected says that the value is an operator's, not the source's.
	Corrected bool `json:"corrected,omitempty"`
	// Correction is delivered in place of the value, while a corrected replay waits.
	Correction []byte `json:"correction,omitempty"`
	// Readable says that the handler could read the event itself, whatever it then failed on.
	Readable bool `json:"readable,omitempty"`
	// CorrectionFailed says that the latest failure is that of a correction, not of the value.
	CorrectionFailed bool `json:"correctionFailed,omitempty"`
	// Recorded says that the value is not the source's but the ledger's entry, for a repost.
	Recorded bool `json:"recorded,omitempty"`
	// Reread says that a repost has taken the value from the source topic.
	Reread bool `json:"reread,omitempty"`
	// Requested is when a replay or an inject last asked for the event.
	Requested time.Time `json:"requested,omitzero"`
	// Released is the digest of the failure.Release that an operator has given.
	Released string `json:"released,omitempty"`
	// Approved is the Request.Approved of the latest replay.
	Approved string `json:"approved,omitempty"`
	// Omitted says that the record was too large to copy: value and headers are
	// only in the source topic.
	Omitted bool `json:"omitted,omitempty"`
}

// Last returns the latest failure, or the zero Failure.
func (s *Status) Last() Failure {
	if len(s.Failures) == 0 {
		return Failure{}
	}
	return s.Failures[len(s.Failures)-1]
}

// Correctable reports whether an operator may deliver another value: only in place of one that cannot be read.
func (s *Status) Correctable() bool {
	return s.CorrectionFailed || !s.Readable && s.Last().Reason == failure.Unreadable
}

// Failure is one failed attempt.
type Failure struct {
	At       time.Time      `json:"at"`
	Reason   failure.Reason `json:"reason"`
	Code     string         `json:"code,omitempty"`
	System   string         `json:"system,omitempty"`
	Error    string         `json:"error"`
	Messages []string       `json:"messages,omitempty"`
	// Release is set if an operator may let the event through all the same.
	Release *failure.Release `json:"release,omitempty"`
}
