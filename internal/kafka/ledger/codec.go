package ledger

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// FormatVersion is that of entries and of the index's checkpoints.
//
// In version 1 a record's key is the entry's ID, and its value the Entry as
// JSON, with each row as an object. A value beyond 128 KiB is a zstd frame of
// that. The header "index" spares the index from parsing it: a byte that is 1
// for an entry with no answer, the stamp (8 bytes), and a hash (4 bytes) for each
// thing that the entry is looked up by, all big-endian. The header "terms" has the hashes for the directory.
const FormatVersion = 1

const (
	indexHeader = "index"
	termsHeader = "terms"
	packAbove   = 128 << 10
	// maxEntryBytes is far beyond the largest event that a mapping allows.
	maxEntryBytes = 1 << 30
)

var (
	packer = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20)) // only an option can be wrong
		return encoder
	})
	unpacker = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxEntryBytes))
		return decoder
	})
	jsonOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true),
		json.WithMarshalers(json.MarshalToFunc(WriteRow)), json.WithUnmarshalers(json.UnmarshalFromFunc(readRow)))
)

// Record returns the entry as a record of the group's ledger.
func (e *Entry) Record(group string) kafka.Record {
	e.Format = FormatVersion
	value, err := json.Marshal(e, jsonOptions)
	if err != nil {
		// Only a time beyond the year 9999 cannot be written, and a producer chooses the event's.
		e.Event.Time = e.At
		value, _ = json.Marshal(e, jsonOptions)
	}
	if len(value) > packAbove {
		value = packer().EncodeAll(value, nil)
	}
	return kafka.Record{
		Topic: Topic(group), Partition: PartitionOf(e.Event.Key), Key: []byte(e.ID), Value: value,
		Headers: []kafka.Header{{Name: indexHeader, Value: e.summary().encode()}, {Name: termsHeader, Value: e.terms()}},
	}
}

// Decode reads a record of the ledger. The entry shares no memory with it.
func Decode(record *kafka.Record) (*Entry, error) { return decode(record, whole) }

// unmarshaler fills an entry from its JSON.
type unmarshaler func(value []byte, entry *Entry) error

func whole(value []byte, entry *Entry) error { return json.Unmarshal(value, entry, jsonOptions) }

func decode(record *kafka.Record, unmarshal unmarshaler) (*Entry, error) {
	entry, value := new(Entry), record.Value
	var err error
	if !bytes.HasPrefix(value, []byte("{")) {
		value, err = unpacker().DecodeAll(value, nil)
	}
	if err == nil {
		err = unmarshal(value, entry)
	}
	switch {
	case entry.Format > FormatVersion:
		err = fmt.Errorf("format version %d is not known to this release, which reads version %d; upgrade it", entry.Format, FormatVersion)
	case err == nil && (entry.Format == 0 || len(entry.Results) != len(entry.Items)):
		err = errors.New("not an entry of the ledger; only fscd-adapter may write to this topic")
	}
	if err != nil {
		return nil, &kafka.FixError{Problem: fmt.Sprintf("%s partition %d offset %d: %v", record.Topic, record.Partition, record.Offset, err)}
	}
	return entry, nil
}

// WriteRow writes a row as an object. It keeps the order of the fields, which a map would lose.
func WriteRow(to *jsontext.Encoder, row fscd.Row) error {
	err := to.WriteToken(jsontext.BeginObject)
	for i := 0; i < len(row) && err == nil; i++ {
		if err = to.WriteToken(jsontext.String(row[i].Field)); err == nil {
			err = to.WriteToken(jsontext.String(row[i].Value))
		}
	}
	if err != nil {
		return err
	}
	return to.WriteToken(jsontext.EndObject)
}

var errNoObject = errors.New("a row is not an object")

func readRow(from *jsontext.Decoder, row *fscd.Row) error {
	if token, err := from.ReadToken(); err != nil || token.Kind() != '{' {
		return errors.Join(err, errNoObject)
	}
	cells := make(fscd.Row, 0, 32)
	for from.PeekKind() == '"' {
		name, err := from.ReadToken()
		if err != nil {
			return err
		}
		field := name.String()
		value, err := from.ReadToken()
		if err != nil {
			return err
		}
		cells = append(cells, fscd.Cell{Field: field, Value: value.String()})
	}
	*row = slices.Clone(cells)
	_, err := from.ReadToken()
	return err
}

// PartitionOf returns the partition that has all entries of a key.
func PartitionOf(key []byte) int32 { return int32(xxh3.Hash(key) % Partitions) }

// hash stands for an event, an insurance object or an item in the index. Two
// things may share one, so whatever is found by it is checked. Only an event's is odd.
type hash uint32

func (h hash) isEvent() bool { return h&1 == 1 }

func eventHash(digest Digest) hash { return hash(xxh3.HashString("event "+string(digest))) | 1 }

func objectHash(name string) hash { return hash(xxh3.HashString("object "+name)) &^ 1 }

// laneHash finds a key's attempts that have steps, or are not their event's first.
func laneHash(event *Event) hash {
	return hash(xxh3.HashString("lane "+event.Topic+" "+string(event.Key))) &^ 1
}

// reliedHash finds the attempts in which a payment relies on a subject.
func reliedHash(subject uint64) hash { return hash(subject>>32) &^ 1 }

func subjectHash(subject uint64) hash { return hash(subject) &^ 1 }

func (s *Step) hash() hash { return subjectHash(s.subjectID()) }

// itemHash leaves the partner out, so that an item is also found under another one.
func itemHash(item fscd.Identity) hash {
	return hash(xxh3.HashString("item "+item.VTREF+" "+item.POSNR)) &^ 1
}

// summary is what the index needs of an entry.
type summary struct {
	unanswered bool
	stamp      Stamp
	hashes     []hash
	// terms are for the directory. Only summaryOf gives them.
	terms []hash
}

func (e *Entry) summary() summary {
	s := summary{unanswered: e.Outcome == Sending, stamp: e.Stamp, hashes: make([]hash, 0, 1+len(e.Objects)+len(e.Items))}
	if e.IsAttempt() || (e.TellsAge || e.Outcome == Discarded) && e.Event.Digest != "" {
		s.hashes = append(s.hashes, eventHash(e.Event.Digest))
	}
	for _, object := range e.Objects {
		s.hashes = append(s.hashes, objectHash(object.Get("INSOBJECT")))
	}
	if len(e.Steps) > 0 || e.IsAttempt() && e.Event.First != e.Stamp {
		s.hashes = append(s.hashes, laneHash(&e.Event))
	}
	if len(e.Steps) > 0 {
		for _, subject := range slices.Sorted(maps.Keys(e.reliedOn())) {
			s.hashes = append(s.hashes, reliedHash(subject))
		}
	}
	for _, step := range e.Steps {
		if h := step.hash(); !slices.Contains(s.hashes, h) {
			s.hashes = append(s.hashes, h)
		}
	}
	for _, item := range e.Items {
		s.hashes = append(s.hashes, itemHash(item.Identity()))
	}
	if len(e.Holds) > 0 {
		s.hashes = append(s.hashes, holdHash(slices.MaxFunc(e.Holds, func(a, b Hold) int { return a.Until.Compare(b.Until) }).Until))
	}
	return s
}

func (s summary) encode() []byte {
	encoded := make([]byte, 1, 9+4*len(s.hashes))
	if s.unanswered {
		encoded[0] = 1
	}
	encoded = binary.BigEndian.AppendUint64(encoded, uint64(s.stamp))
	for _, h := range s.hashes {
		encoded = binary.BigEndian.AppendUint32(encoded, uint32(h))
	}
	return encoded
}

func summaryOf(record *kafka.Record) (summary, error) {
	encoded, terms := record.Header(indexHeader), record.Header(termsHeader)
	if len(encoded) < 9 || len(encoded)%4 != 1 || len(terms) == 0 || len(terms)%4 != 0 {
		// A tool that copied the topic has dropped the headers.
		entry, err := Decode(record)
		if err != nil {
			return summary{}, err
		}
		encoded, terms = entry.summary().encode(), entry.terms()
	}
	s := summary{unanswered: encoded[0] == 1, stamp: Stamp(binary.BigEndian.Uint64(encoded[1:]))}
	all, count := make([]hash, 0, (len(encoded)+len(terms))/4), (len(encoded)-9)/4
	for _, hashes := range [...][]byte{encoded[9:], terms} {
		for h := range slices.Chunk(hashes, 4) {
			all = append(all, hash(binary.BigEndian.Uint32(h)))
		}
	}
	s.hashes, s.terms = all[:count], all[count:]
	return s, nil
}

// isUnanswered is quicker than summaryOf.
func isUnanswered(record *kafka.Record) (bool, error) {
	if encoded := record.Header(indexHeader); len(encoded) >= 9 {
		return encoded[0] == 1, nil
	}
	head, err := summaryOf(record)
	return head.unanswered, err
}
