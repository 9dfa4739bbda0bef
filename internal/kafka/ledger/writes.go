package ledger

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/zeebo/xxh3"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// writesHeader tells of an attempt's writes without its JSON: a byte for the phase, the writer
// (2 bytes), and for each insurance object and each subject of steps its hash (4 bytes) and state (6 bytes).
const writesHeader = "writes"

// The phases of an attempt.
const (
	phaseSending byte = iota
	phasePosted
	phaseFailed
)

// state stands for all that an event has written to one thing in one SAP system. Zero is not known.
type state [6]byte

// writer stands for an event's topic and key. Two with the same number share a partition, so their entries have an order.
type writer uint16

// severalWriters is also the writer of an event with no key.
const severalWriters writer = 0

// write is all that an attempt writes to one insurance object, or its steps on one subject.
type write struct {
	hash  hash
	state state
	// objects and steps are its places in the entry.
	objects, steps []int
}

func writerOf(event *Event) writer {
	if len(event.Key) == 0 {
		return severalWriters
	}
	return writer(xxh3.HashSeed(event.Key, xxh3.HashString(event.Topic))<<2) | writer(1+PartitionOf(event.Key))
}

// writes returns what the attempt writes to the SAP system with the given name.
func (e *Entry) writes(system string) (writes []write) {
	places := map[hash]int{}
	add := func(h hash, content []byte) *write {
		at, known := places[h]
		if !known {
			at, places[h], writes = len(writes), len(writes), append(writes, write{hash: h})
		}
		w := &writes[at]
		content = append(append(append(content, w.state[:]...), system...), e.Event.Key...)
		w.state = state(binary.BigEndian.AppendUint64(content[:0], xxh3.Hash(content)))
		return w
	}
	for i, object := range e.Objects {
		content := make([]byte, 0, 256)
		for _, cell := range object {
			content = append(append(content, cell.Field...), '=')
			content = append(binary.AppendUvarint(content, uint64(len(cell.Value))), cell.Value...)
		}
		w := add(objectHash(object.Get("INSOBJECT")), content)
		w.objects = append(w.objects, i)
	}
	for i, step := range e.Steps {
		content, _ := json.Marshal(step.Step, jsonOptions, json.Deterministic(true)) // only texts
		w := add(step.hash(), content)
		w.steps = append(w.steps, i)
	}
	return writes
}

// isObject reports whether a write of the entry is only that of an insurance object, by its rows or by SAP's BAPIs for it.
// Any other step on the subject may be due again, as a lock or a payment is, and may need those before it.
func (w *write) isObject(of *Entry) bool {
	return !slices.ContainsFunc(w.steps, func(i int) bool {
		return of.Steps[i].Amount != "" || !strings.Contains(of.Steps[i].Function, "INSOBJECT")
	})
}

func (e *Entry) writesHeader(system string) kafka.Header {
	phase := phaseFailed
	switch {
	case e.IsErased(): // It has written, and what is no longer known.
	case e.Outcome == Sending:
		phase = phaseSending
	case e.Outcome == Posted:
		phase = phasePosted
	}
	value := binary.BigEndian.AppendUint16(append(make([]byte, 0, 16), phase), uint16(writerOf(&e.Event)))
	for _, w := range e.writes(system) {
		value = append(binary.BigEndian.AppendUint32(value, uint32(w.hash)), w.state[:]...)
	}
	return kafka.Header{Name: writesHeader, Value: value}
}

// eachWrite visits the writes in a record's header.
func eachWrite(record *kafka.Record, visit func(phase byte, by writer, of hash, written state)) {
	const head, size = 3, 10
	value := record.Header(writesHeader)
	for at := head; at+size <= len(value); at += size {
		visit(value[0], writer(binary.BigEndian.Uint16(value[1:])), hash(binary.BigEndian.Uint32(value[at:])), state(value[at+4:]))
	}
}
