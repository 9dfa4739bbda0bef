// Package summary is what an integrity check found, and the words for it. The
// latest is kept on the state topic, so that every instance can show it.
package summary

import "time"

// Summary is the result of one check, for one period.
type Summary struct {
	CheckedAt time.Time     `json:"checkedAt"`
	Interval  time.Duration `json:"intervalNanoseconds"`
	Verdict   Verdict       `json:"verdict"`
	// Headline is the verdict as a sentence.
	Headline string `json:"headline"`
	// Zone is the time zone of the days.
	Zone string `json:"zone"`
	// From and To are the period that was checked. Both are zero if none of it was.
	From    time.Time `json:"from,omitzero"`
	To      time.Time `json:"to,omitzero"`
	Figures Figures   `json:"figures"`
	// Since is when checking began. An event that was unfinished then counts as of that time.
	Since time.Time `json:"since,omitzero"`
	// VerifiedThrough says that every witnessed event before it is finished, held or a gap.
	VerifiedThrough time.Time `json:"verifiedThrough,omitzero"`
	Witnesses       []Witness `json:"witnesses"`
	// Days are newest first.
	Days []Day `json:"days"`
	// Stages has each recent hour with events, oldest first.
	Stages []Hour `json:"stages"`
	// Pending is Figures.UnderWay.
	Pending int `json:"pending"`
	// Held are the events under way that wait on purpose.
	Held []Held `json:"held"`
	// Open counts the gaps by stage, and Causes by what is to be done.
	Open   map[Stage]int `json:"open"`
	Causes []Group       `json:"causes"`
	// Gaps are oldest first and Closed newest first. The state topic has only the first of each.
	Gaps   []Gap    `json:"gaps"`
	Closed []Closed `json:"closed"`
}

// Witness says how far "outbox", "kafka" or "receipts" has come.
type Witness struct {
	Name string `json:"name"`
	// Through says that all that happened before it is in the lake.
	Through time.Time `json:"through,omitzero"`
	Behind  bool      `json:"behind"`
}

// Day is the checked part of a day.
type Day struct {
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Verdict Verdict   `json:"verdict"`
	Figures Figures   `json:"figures"`
}

// Hour says what has become of one hour's events.
type Hour struct {
	Start time.Time `json:"start"`
	Figures
}

// Held counts a topic's events that wait for a pause or a limit.
type Held struct {
	Topic  string `json:"topic"`
	Events int    `json:"events"`
}

// Sighted names an event, or a stretch that was not witnessed.
type Sighted struct {
	EventID string `json:"eventId"`
	// Digest tells events with one id apart. It begins the ledger's, unless the event has no id of its own.
	Digest string    `json:"digest,omitempty"`
	Topic  string    `json:"topic"`
	Key    string    `json:"key"`
	Since  time.Time `json:"since"`
	// Record is the event's place in Kafka, as the dlq commands name it, if it has one.
	Record string `json:"record"`
}

// Gap is an event that should be in FS-CD by now, and is not.
type Gap struct {
	Sighted

	Stage      Stage  `json:"stage"`
	Cause      Cause  `json:"cause"`
	Recoveries int    `json:"recoveries"`
	Detail     string `json:"detail"`
}

// Closed is an event that a person has decided not to post.
type Closed struct {
	Sighted

	How Closure   `json:"how"`
	At  time.Time `json:"at"`
	// Detail has who dismissed it and why, or why it was a dead letter.
	Detail string `json:"detail"`
}

// Closure is how an event was closed without a posting.
type Closure string

// The closures.
const (
	Discarded Closure = "discarded"
	Dismissed Closure = "dismissed"
)
