package ledger

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// IsErased reports whether the entry has only what the books need. Its rows must never be sent.
func (e *Entry) IsErased() bool { return !e.Erased.IsZero() }

// erased returns the entry without its personal data. It keeps all by which events,
// items and subjects are recognised, so that none is booked twice or set back.
func (e *Entry) erased(now time.Time) *Entry {
	kept := *e
	kept.Erased, kept.ErasedFields, kept.Objects, kept.Items, kept.Steps = now.UTC(), map[string][]string{}, nil, nil, nil
	kept.FallbackObjects, kept.FallbackSteps = nil, nil
	kept.Holds = slices.Clone(e.Holds)
	for i := range kept.Holds {
		kept.Holds[i].Harmless = nil // hashes of whole rows
	}
	for _, object := range e.Objects {
		kept.Objects = append(kept.Objects, object.Accounting())
		kept.noteErased(object)
	}
	for _, item := range e.Items {
		if kept.Items = append(kept.Items, item.Accounting()); item.IsChange() {
			kept.noteErased(item)
		}
	}
	kept.Results = slices.Clone(e.Results)
	for i, result := range e.Results {
		kept.Results[i].Before = result.Before.Accounting()
	}
	for _, step := range e.Steps {
		step.SubjectHash, step.Subject, step.Parameters = step.subjectID(), "", fscd.Parameters{}
		kept.Steps = append(kept.Steps, step)
	}
	return &kept
}

func (e *Entry) noteErased(row fscd.Row) {
	name := targetName(row)
	for _, cell := range row {
		if !fscd.IsAccounting(cell.Field) && !slices.Contains(e.ErasedFields[name], cell.Field) {
			e.ErasedFields[name] = append(e.ErasedFields[name], cell.Field)
		}
	}
}

// targetName names the object that a row writes, or the item that it changes.
func targetName(row fscd.Row) string {
	if row.IsChange() {
		return row.Identity().String()
	}
	return row.Get("INSOBJECT")
}

// unknownValue stands for an erased value while rows are merged. No real one has a control character.
const unknownValue = "\x00"

// written returns one of the entry's objects or changes with all fields that it wrote.
func (e *Entry) written(row fscd.Row) fscd.Row {
	if !e.IsErased() {
		return row
	}
	row = slices.Clip(row)
	for _, field := range e.ErasedFields[targetName(row)] {
		row = append(row, fscd.Cell{Field: field, Value: unknownValue})
	}
	return row
}

// merge is Row.Overlay for a row that will be sent. It leaves out a field whose newest value is erased, so FS-CD keeps what it has.
func merge(row fscd.Row, later ...fscd.Row) fscd.Row {
	return slices.DeleteFunc(row.Overlay(later...), func(cell fscd.Cell) bool { return cell.Value == unknownValue })
}

// Erasure finds a key's entries and replaces them. Compaction then drops the originals.
type Erasure struct {
	Reader
	Key []byte

	// Originals counts the records that still have rows or steps in full, replaced or not.
	Originals int

	latest map[string]*Entry
	next   int64
}

// NewErasure returns an Erasure that has read nothing yet.
func (r Reader) NewErasure(key []byte) *Erasure {
	return &Erasure{Reader: r, Key: key, latest: map[string]*Entry{}, next: sarama.OffsetOldest}
}

// Read goes on to the ledger's end, and returns how many records of the key it has met.
// It reads the key's whole partition, since the index may not reach back far enough.
func (e *Erasure) Read(ctx context.Context) (count int, err error) {
	partitions, err := e.partitions()
	if err != nil || len(partitions) == 0 {
		return 0, err
	}
	encoded := base64.StdEncoding.AppendEncode(nil, e.Key)
	e.next, err = tailReader.Scan(ctx, e.Client, Topic(e.Group), PartitionOf(e.Key), e.next, kafka.ToStable, func(record *kafka.Record) error {
		if record.Value == nil || bytes.HasPrefix(record.Value, []byte("{")) && !bytes.Contains(record.Value, encoded) {
			return nil
		}
		entry, err := Decode(record)
		if err != nil || !bytes.Equal(entry.Event.Key, e.Key) {
			return err
		}
		if count++; entry.IsAttempt() && !entry.IsErased() {
			e.Originals++
		}
		e.latest[entry.ID] = entry
		return nil
	})
	return count, err
}

// Entries returns the key's entries as they stand, in the order of their stamps.
func (e *Erasure) Entries() []*Entry {
	return slices.SortedFunc(maps.Values(e.latest), func(a, b *Entry) int { return cmp.Compare(a.Stamp, b.Stamp) })
}

// Replace writes each attempt again without its personal data. It returns how many that
// were, and when the last was erased. No event of the key may have been under way since Read.
func (e *Erasure) Replace(ctx context.Context, now time.Time) (count int, last time.Time, err error) {
	var records []kafka.Record
	var earlier *Entry
	for _, entry := range e.Entries() {
		switch {
		case entry.IsErased():
			earlier = entry
		case entry.IsAttempt():
			entry = entry.erased(now)
			records = append(records, e.record(entry))
		}
		if entry.Erased.After(last) {
			last = entry.Erased
		}
	}
	if count = len(records); count == 0 && e.Originals > 0 && earlier != nil {
		// Kafka compacts only closed segments, and closes one only at a write.
		records = append(records, e.record(earlier))
	}
	return count, last, appendAll(ctx, e.Client, &records)
}

func (e *Erasure) record(entry *Entry) kafka.Record {
	record := entry.Record(e.Group)
	record.Headers = append(record.Headers, entry.writesHeader(""))
	return record
}
