package receipt

import (
	"unicode/utf8"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/serde"
	"github.com/fscd-adapter/fscd-adapter/mapping"
)

// maxTextBytes keeps a payload that was put in the wrong place out of the lake.
const maxTextBytes = 256

// Identity is what a record says of its event. ID and Type are empty if they cannot be read.
type Identity struct {
	ID, Type string
	// Digest is the one that the adapter gives an event with an ID.
	Digest ledger.Digest
}

// Identifier reads a record as the adapter does.
type Identifier func(*kafka.Record) Identity

// ByMapping reads ids and types where the mapping that is in force has them.
func ByMapping(current func() *mapping.Mapping) Identifier {
	return func(record *kafka.Record) Identity {
		// An event that cannot be routed may still have an id.
		rules := current()
		format := rules.Format(record.Topic)
		if format.IsJSON() {
			decoded, _ := serde.Typed(format, record) // It needs only its key decoded, which cannot fail.
			record = &decoded
		}
		routed, _ := rules.Route(record)
		if !format.IsJSON() {
			return Identity{Type: routed.Type} // Its bytes name it, so that a witness needs no schema registry.
		}
		return Identity{ID: routed.ID, Type: routed.Type, Digest: ledger.DigestOfRecord(record, routed.HeaderID())}
	}
}

// Sight describes a record, and names its event in the way that all witnesses and the adapter share.
func (identifier Identifier) Sight(record *kafka.Record) lake.Record {
	identity, kind := Identity{}, lake.KindNull
	if record.Value != nil {
		identity, kind = identifier(record), lake.KindEvent
	}
	row := lake.Record{
		Sighting: lake.Sighting{Event: lake.Event{Topic: record.Topic, Key: Text(string(record.Key))}, HappenedAt: lake.At(record.Time)},
		Position: lake.Position{Partition: record.Partition, Offset: record.Offset},
		Kind:     kind, Type: Text(identity.Type), Late: journal.IsLate(record),
	}
	if identity.ID == "" {
		// Its value is the same at every stage, but another record may have it too.
		row.ID, row.Digest = ledger.ContentOf(record.Value), lake.DigestAt(row.Position)
	} else {
		row.ID, row.Digest, row.Gist = Text(identity.ID), lake.ParseDigest(string(identity.Digest)), gistOf(record.Value)
	}
	return row
}

// Text is a key or an id as the lake has it: itself, or a digest if it is binary or too long.
func Text(text string) string {
	if len(text) > maxTextBytes || !utf8.ValidString(text) {
		return ledger.ContentOf([]byte(text))
	}
	return text
}
