// Package ledger is the record of what was sent to FS-CD, on the topic
// <group>.ledger. An event's rows are stored there before they first leave, and
// again with FS-CD's answer. It tells what may be in SAP, never that something still is.
package ledger

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/wire"
	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// Entry is one attempt to post an event or, if it has no rows, another step in the event's life.
type Entry struct {
	Format int `json:"format"`
	// ID is unique. An attempt's answer has the ID of the entry that it completes, and replaces it.
	ID string `json:"id"`
	// Stamp rises from entry to entry, also across instances whose clocks differ.
	Stamp Stamp     `json:"stamp"`
	At    time.Time `json:"at"`
	Event Event     `json:"event"`

	// Mapping is the version of the mapping that made the rows.
	Mapping string     `json:"mapping,omitempty"`
	Objects []fscd.Row `json:"objects,omitempty"`
	Items   []fscd.Row `json:"items,omitempty"`
	Steps   []Step     `json:"steps,omitempty"`
	// FallbackObjects and FallbackSteps are set if the attempt has taken from a newer one that FS-CD has not confirmed. They lack that.
	FallbackObjects []fscd.Row `json:"fallbackObjects,omitempty"`
	FallbackSteps   []Step     `json:"fallbackSteps,omitempty"`
	// Unchanged are the places of the Objects that were left out, since FS-CD had last confirmed the same.
	Unchanged []int `json:"unchanged,omitempty"`
	// Repeat says that the rows were taken from an earlier attempt, not mapped.
	Repeat bool `json:"repeat,omitzero"`
	// Replay is when an operator asked for the replay that the attempt belongs to.
	Replay time.Time `json:"replay,omitzero"`
	// PostedBefore says that an earlier attempt had the outcome Posted.
	PostedBefore bool `json:"postedBefore,omitzero"`
	// PostedAt is, for a repeat, the stamp of the attempt that posted its rows.
	PostedAt Stamp `json:"postedAt,omitzero"`
	// Mended says that the event was refused, and has been mapped afresh. What the unfinished
	// events behind it have written does not count: it may be as wrong, and they will follow.
	Mended bool `json:"mended,omitzero"`
	// BesideReplay says that the attempt is a repost, and does not carry on the event's last attempt: that is a replay which has not ended.
	BesideReplay bool `json:"besideReplay,omitzero"`
	// Remapped says that a repeat has the rows of a replay, which mapped a posted event afresh and has not posted them yet.
	Remapped bool `json:"remapped,omitzero"`
	// NewIdentities says that an operator has vouched that no earlier attempt's items are in FS-CD.
	NewIdentities bool `json:"newIdentities,omitzero"`
	// Alike says that an event with the same bytes and no id was sent before, so that this may be a copy.
	Alike bool `json:"alike,omitzero"`
	// AgeUnknown says that the event came late, and that newer ones may have been posted without the ledger.
	AgeUnknown bool `json:"ageUnknown,omitzero"`
	// Covered says, with AgeUnknown, that the event's changes have all their fields from newer events, and so need no release.
	Covered bool `json:"covered,omitzero"`
	// Rewound is, for an attempt with a change, when its partition had last gone back over finished events.
	Rewound time.Time `json:"rewound,omitzero"`
	// Overtaken has hashes of the targets on which the attempt may have undone another key's newer write. It is then made again.
	Overtaken []uint32 `json:"overtaken,omitempty"`
	// Owes says that an earlier attempt may have set a subject back, and has not sent the newest steps after that.
	Owes bool `json:"owes,omitzero"`
	// TellsAge marks an event's first entry, if newer events may go before it has an attempt. A copy then finds how old it is.
	TellsAge bool `json:"tellsAge,omitzero"`
	// Reposted says, of an entry that is no attempt, that it is about the event as a repost brought it.
	Reposted bool `json:"reposted,omitzero"`

	Outcome Outcome `json:"outcome"`
	// Ended is when an attempt's outcome was known.
	Ended time.Time `json:"ended,omitzero"`
	// Reason and Code are those of the failure, as in a dead letter.
	Reason string `json:"reason,omitempty"`
	Code   string `json:"code,omitempty"`
	// ObjectFate holds for all Objects. Results has one element for each of Items.
	ObjectFate Fate     `json:"objectFate,omitempty"`
	Results    []Result `json:"results,omitempty"`
	// Holds are those on the attempt's writes when the entry was written.
	Holds []Hold `json:"holds,omitempty"`

	// Erased is when the rows were cut down to their accounting fields, and the steps lost their parameters.
	Erased time.Time `json:"erased,omitzero"`
	// ErasedFields names, for each object and changed item, the other fields that the attempt wrote.
	ErasedFields map[string][]string `json:"erasedFields,omitempty"`
}

// Event says which event an entry is about.
type Event struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Offset is negative for an imported event; see journal.Position.
	Offset int64 `json:"offset"`
	// Replaced is when the topic last got new offsets, as at a fail-over, in seconds since 1970.
	Replaced int64     `json:"replaced,omitzero"`
	Time     time.Time `json:"time"`
	Key      []byte    `json:"key"`
	// RawKey is the record's key, if Key is decoded from it.
	RawKey []byte `json:"rawKey,omitempty"`
	// ID is empty if the mapping has no id rule, or the event no id.
	ID     string `json:"id,omitempty"`
	Digest Digest `json:"digest,omitempty"`
	// Content stands for the record's bytes, if they do not show an id without being decoded. See ContentOf.
	Content string `json:"content,omitempty"`
	// First is the Stamp of the event's first entry. A copy keeps that of its original, and so its age.
	First Stamp `json:"first,omitzero"`
	// Original is, for a copy, the Time of its original. It is year 1 for a late event whose time is not known.
	Original *time.Time `json:"original,omitempty"`
	// OriginalPlace is set for a copy too.
	OriginalPlace *Place `json:"originalPlace,omitempty"`
	// Late says that the event was imported or recovered, so that later ones may have gone before it.
	Late bool `json:"late,omitzero"`
	// CopyOfLate says the same of a copy's original.
	CopyOfLate bool `json:"copyOfLate,omitzero"`
	// Older names the events of a late one's key that are older, whatever their Time.
	Older []string `json:"older,omitempty"`
}

// Name is how the integrity service knows the event.
func (e *Event) Name() string { return cmp.Or(e.Content, e.ID) }

// ContentOf returns the Content of a record's value. It is stored, so it must not change.
func ContentOf(value []byte) string {
	sum := sha256.Sum256(value)
	return "sha256:" + hex.EncodeToString(sum[:16])
}

// RecordKey returns the key as the source topic has it.
func (e *Event) RecordKey() []byte {
	if e.RawKey != nil {
		return e.RawKey
	}
	return e.Key
}

// Happened is the time by which the event is older or newer than those of other keys.
func (e *Event) Happened() time.Time { return *cmp.Or(e.Original, &e.Time) }

// Stamp is a logical clock, near to microseconds since 1970.
type Stamp int64

// Digest stands for an event's topic, key and decoded value, and its id if that is not made of them. It is the same for all its copies.
type Digest string

// DigestOf returns an event's Digest. It is stored, so it must not change.
func DigestOf(topic string, key []byte, id string, value []byte) Digest {
	hash := sha256.New()
	head := make([]byte, 0, 128)
	for _, part := range []string{topic, string(key), id} {
		head = append(binary.AppendUvarint(head, uint64(len(part))), part...)
	}
	hash.Write(head)
	hash.Write(value)
	return Digest(hex.EncodeToString(hash.Sum(head[:0])[:16]))
}

// DigestOfRecord returns the Digest of a decoded record. The id is empty unless it comes from outside the value.
func DigestOfRecord(record *wire.Record, id string) Digest {
	return DigestOf(record.Topic, wire.KeyText(record.Key), id, record.Value)
}

// Outcome is how an attempt ended, or which other step an entry records.
type Outcome string

// The outcomes of an attempt.
const (
	// Sending has no answer yet. After a crash it never gets one, and any of its rows may be in FS-CD.
	Sending Outcome = "sending"
	// Posted says that every row is in FS-CD.
	Posted Outcome = "posted"
	// Refused by FS-CD, with a message or as a conflict.
	Refused Outcome = "refused"
	// Failed in a call that gave no verdict on the rows.
	Failed Outcome = "failed"
	// Stopped by a pause, a handover or an earlier event of the key.
	Stopped Outcome = "stopped"
)

// The other steps, which are those of stream.Result.
const (
	// Reported is a payment return that the claims system has taken. Nothing of it goes to FS-CD, so it is no attempt.
	Reported  Outcome = "reported"
	Ignored   Outcome = "ignored"
	Skipped   Outcome = "skipped"
	Waiting   Outcome = "waiting"
	Retrying  Outcome = "retrying"
	Dead      Outcome = "dead"
	Discarded Outcome = "discarded"
)

// IsAttempt reports whether the entry is an attempt to post.
func (e *Entry) IsAttempt() bool {
	return slices.Contains([]Outcome{Sending, Posted, Refused, Failed, Stopped}, e.Outcome)
}

// HasFailed reports whether the attempt ended in a failure of its own event.
func (e *Entry) HasFailed() bool { return e.Outcome == Refused || e.Outcome == Failed }

// EverPosted reports whether this attempt or an earlier one of the event had the outcome Posted.
func (e *Entry) EverPosted() bool { return e.Outcome == Posted || e.PostedBefore }

// RepeatsPosted is true of a copy or repost of a posted event. At most it brings back what a restore took from SAP.
func (e *Entry) RepeatsPosted() bool { return e.Repeat && e.PostedBefore && !e.Remapped }

// Posting returns the attempt's rows and steps.
func (e *Entry) Posting() fscd.Posting {
	return fscd.Posting{Objects: e.Objects, Items: e.Items, Steps: e.Calls()}
}

// OwnPosting is Posting without the steps of newer events, and so has the event's own money.
func (e *Entry) OwnPosting() fscd.Posting {
	own := Entry{Objects: e.Objects, Items: e.Items, Steps: slices.DeleteFunc(slices.Clone(e.Steps), func(s Step) bool { return s.Taken })}
	return own.Posting()
}

// IsFinal reports whether the entry ends its event's way.
func (e *Entry) IsFinal() bool {
	return slices.Contains([]Outcome{Posted, Reported, Ignored, Skipped, Discarded}, e.Outcome)
}

// Fate is what an attempt did with a row.
type Fate string

// The fates.
const (
	// NotStored was not sent, or was rolled back.
	NotStored Fate = ""
	// Unsure was in a call that FS-CD may have stored.
	Unsure Fate = "unsure"
	// Stored was in a call that FS-CD confirmed as committed.
	Stored Fate = "stored"
	// Duplicate is an item that FS-CD had already.
	Duplicate Fate = "duplicate"
	// Unchanged is an insurance object, or a step on one, that was not sent since FS-CD had last confirmed the same.
	Unchanged Fate = "unchanged"
)

// InFSCD reports whether FS-CD is known to have had the row when the attempt ended.
func (f Fate) InFSCD() bool { return f == Stored || f == Duplicate || f == Unchanged }

// CallID names a call that FS-CD confirmed as committed, whose rows it so stored together.
type CallID string

// Result is what became of one item.
type Result struct {
	Fate Fate `json:"fate,omitempty"`
	// Call is the call that created the item, in this attempt or an earlier one, if that is known.
	Call CallID `json:"call,omitempty"`
	// Earlier says that an earlier attempt of the event may have stored an item with this identity.
	Earlier bool `json:"earlier,omitzero"`
	// Confirmed says that an earlier attempt, which did not end the event, left the item in FS-CD.
	Confirmed bool `json:"confirmed,omitzero"`
	// Reused says that another event of the key may have sent the identity before. See NoteReused.
	Reused bool `json:"reused,omitzero"`
	// Before is the item as the ledger had it, so that the row's difference is still known once older entries have expired.
	// It has the action of a change if the ledger had only changes. Follows is the Stamp of the last attempt that went into it.
	Before  fscd.Row `json:"before,omitempty"`
	Follows Stamp    `json:"follows,omitzero"`
}

// Fate returns what the attempt did with the item at index i.
func (e *Entry) Fate(i int) Fate {
	if e.Outcome == Sending {
		return Unsure
	}
	return e.Results[i].Fate
}

// ObjectsFate returns what became of the objects.
func (e *Entry) ObjectsFate() Fate {
	if e.Outcome == Sending {
		return Unsure
	}
	return e.ObjectFate
}
