package ops

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/fscd-adapter/fscd-adapter/adapter/wire"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// MaxFollowers is how many followers a Detail lists. Event.Waiting counts all.
const MaxFollowers = 100

// Detail is all that is known of one parked event.
type Detail struct {
	Event

	// Payload is the record's value, in Base64 if PayloadBase64 says that it is not UTF-8.
	Payload       string `json:"payload"`
	PayloadBase64 bool   `json:"payloadBase64,omitempty"`
	// Format is set if Payload is decoded, and RawBase64 then has the record's own bytes. Undecoded says why that failed.
	Format    wire.Format `json:"format,omitempty"`
	RawBase64 string      `json:"rawBase64,omitempty"`
	Undecoded string      `json:"undecoded,omitempty"`
	// PayloadLost says that the record was too large to copy, and retention has removed it from the source.
	PayloadLost bool `json:"payloadLost,omitempty"`
	// Corrected says that the payload is an operator's.
	Corrected bool `json:"corrected,omitempty"`
	// Correction is an operator's payload that is delivered in its place, and waits for its next attempt.
	Correction string `json:"correction,omitempty"`
	// Recorded says that the payload is the ledger's entry that a repost sends.
	Recorded bool `json:"recorded,omitempty"`
	// ItemsOnly says that the event may be older than what was posted since, so it leaves the insurance object alone.
	ItemsOnly bool     `json:"itemsOnly,omitempty"`
	Headers   []Header `json:"headers"`
	// Failures are the first attempt and the latest few, with the other system's messages.
	Failures []journal.Failure `json:"failures"`
	// Ahead is the event that Behind names.
	Ahead     *Event  `json:"ahead,omitempty"`
	Followers []Event `json:"followers"`
	// History is what operators did to it, newest first.
	History []Action `json:"history"`
}

// Header is a record's header, as text.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Show returns one parked event. For any other id it returns a Refusal that says what became of it.
func (g *Group) Show(ctx context.Context, id journal.ID) (detail Detail, err error) {
	show := func() error {
		detail, err = g.show(ctx, id)
		return err
	}
	if err = g.with(ctx, needJournals|needHistory, show); errors.Is(err, errGone) {
		// The owner rewrote the entry, and compaction was quick.
		err = g.with(ctx, needJournals|needHistory, show)
	}
	if err == nil {
		g.decode(ctx, &detail) // Only now, so that a slow registry holds up no other caller.
	}
	return detail, err
}

func (g *Group) show(ctx context.Context, id journal.ID) (Detail, error) {
	view := g.viewOf(id)
	var shown *journal.Parked[note]
	if view != nil {
		shown = view.Get(id.Position)
	}
	if shown == nil || !shown.State().Open() {
		message, _ := g.fate(id)
		return Detail{}, &Refusal{Message: message, NotFound: true}
	}
	detail := Detail{Headers: []Header{}, Failures: []journal.Failure{}, Followers: []Event{}}
	var own place
	for at := range view.places() {
		if at.Parked == shown {
			own = at
		} else if at.Position > id.Position && at.Lane != nil && at.Lane == shown.Lane {
			if detail.Followers = append(detail.Followers, at.event()); len(detail.Followers) == MaxFollowers {
				break
			}
		}
	}
	if detail.Event = eventsAt([]place{own})[0]; detail.Behind != nil {
		var ahead place
		for ahead = range view.places() {
			if ahead.Position == detail.Behind.Position {
				break
			}
		}
		detail.Ahead = &eventsAt([]place{ahead})[0]
	}
	past, err := g.actions(ctx, HistoryFilter{Event: &id, Since: g.replaced(id)}, Page{})
	if err != nil {
		return Detail{}, err
	}
	detail.History = past.Actions
	return detail, recordsAt(ctx, g.client, view.topic, view.partition, []int64{shown.Stored}, func(record *kafka.Record) error {
		return g.addStored(ctx, &detail, record)
	})
}

// addStored adds what the index leaves out, from an entry or a pending import.
func (g *Group) addStored(ctx context.Context, detail *Detail, record *kafka.Record) error {
	item, err := journal.Decode(record)
	if err != nil {
		return err
	}
	event, status := &item.Entry.Event, &item.Entry.Status
	if item.Kind == journal.KindRequest {
		event, status = &item.Request.Event, item.Request.Status
	}
	detail.Failures = append(detail.Failures, status.Failures...)
	detail.Corrected, detail.Recorded, detail.ItemsOnly = status.Corrected, status.Recorded && !status.Omitted, status.Late
	detail.Correction = string(status.Correction)
	if !status.Omitted {
		return detail.addPayload(event)
	}
	err = recordsAt(ctx, g.client, detail.Topic, detail.Partition, []int64{detail.Offset}, detail.addPayload)
	if detail.PayloadLost = errors.Is(err, errGone); detail.PayloadLost {
		return nil
	}
	return err
}

func (detail *Detail) addPayload(event *kafka.Record) error {
	detail.setPayload(event.Value)
	for _, header := range event.Headers {
		detail.Headers = append(detail.Headers, Header{Name: header.Name, Value: string(header.Value)})
	}
	return nil
}

func (detail *Detail) setPayload(value []byte) {
	_, _, framed := wire.SchemaID(value)
	if detail.Payload, detail.PayloadBase64 = string(value), framed || !utf8.Valid(value); detail.PayloadBase64 {
		detail.Payload = base64.StdEncoding.EncodeToString(value)
	}
}

// fate says what became of an event that is not parked, and whether the history knows it.
func (g *Group) fate(id journal.ID) (message string, known bool) {
	for line := range g.history.matching(HistoryFilter{Event: &id}) {
		if done := map[journal.Verb]string{journal.Replay: "replayed", journal.Discard: "discarded"}[line.verb]; done != "" && line.outcome.TookEffect() {
			at := time.UnixMilli(line.millis).UTC()
			message = fmt.Sprintf("%s was %s by %s at %s", id, done, line.who, at.Format(time.RFC3339))
			if at.Before(g.replaced(id)) {
				return fmt.Sprintf("%s is not a dead letter. Before a recovery moved the group to another topic, where the id may name another event, %s", id, message), false
			}
			return message, true
		}
	}
	return fmt.Sprintf("%s is not a dead letter, and not retrying or waiting: it was delivered, is not read yet, or the id is wrong", id), false
}

// replaced returns the time before which the id's offset was one of another log, or zero.
func (g *Group) replaced(id journal.ID) time.Time {
	if id.Position.Imported() {
		return time.Time{}
	}
	subscription, _, _ := g.subscription(route{id.Consumer, id.Topic}) // The journals could not have been read without it.
	return subscription.Replaced
}
