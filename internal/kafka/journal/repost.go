package journal

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/adapter/wire"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// Plan says which finished events of one partition are delivered again: those
// that are on record as delivered since a time, and of the others those at its offsets.
type Plan struct {
	// Since is zero in a plan of the first release, which has only offsets.
	Since time.Time `json:"since,omitzero"`
	// From is the first offset of those that all go again.
	From int64 `json:"from"`
	// Delayed are earlier offsets that were delivered after the time in question.
	Delayed []Span `json:"delayed,omitempty"`
	// Key, if not nil, limits the plan to one key.
	Key []byte `json:"key"`
	// Discarded are offsets that stay out, sorted.
	Discarded []int64 `json:"discarded,omitempty"`
	// Corrected are the values that operators gave in place of the source's.
	Corrected map[int64][]byte `json:"corrected,omitempty"`
}

// Discards reports whether the event at an offset stays out.
func (p *Plan) Discards(offset int64) bool {
	_, discarded := slices.BinarySearch(p.Discarded, offset)
	return discarded
}

// ScanSource visits the source records at the plan's offsets that lie within
// the log, and that recorded leaves out. An operator's value takes the place of the source's.
func (p *Plan) ScanSource(ctx context.Context, client sarama.Client, of ID, log Span, recorded []Span, visit func(*kafka.Record) error) error {
	for _, span := range Merge(append(slices.Clone(p.Delayed), Span{From: p.From, To: log.To})) {
		open := Span{From: max(span.From, log.From), To: min(span.To, log.To)}.Without(recorded)
		if len(open) == 0 {
			continue
		}
		// In one go, since each transaction marker leaves an opening.
		_, err := kafka.Scan(ctx, client, of.Topic, of.Partition, open[0].From, open[len(open)-1].To, func(record *kafka.Record) error {
			if record.Value == nil || !Covers(open, record.Offset) || p.Key != nil && string(p.Key) != string(wire.KeyText(record.Key)) {
				return nil
			}
			if value, corrected := p.Corrected[record.Offset]; corrected {
				record.Value = value
			}
			return visit(record)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Scope is one partition's part in a repost, for whoever has the record of what was delivered.
type Scope struct {
	Topic                 string
	Partition, Partitions int32
	Plan                  *Plan
	// Replaced is the time before which offsets belong to another log, or zero.
	Replaced time.Time
	// Holder returns the key and time of the event that holds a position in the journal, if one does.
	Holder func(Position) (key string, at time.Time, found bool)
	// FirstImported has each key's lowest imported position that is open, and that no repost has brought.
	FirstImported map[string]Position
}

// FirstImported is Scope.FirstImported for an Index.
func (x *Index[N]) FirstImported() map[string]Position {
	first := map[string]Position{}
	for entry := range x.All() {
		if !entry.Position.Imported() {
			break
		}
		if _, known := first[entry.Key()]; !known && entry.Lane != nil && entry.State().Open() && !entry.Requested && entry.state&recordedBit == 0 {
			first[entry.Key()] = entry.Position
		}
	}
	return first
}

// Holder is Scope.Holder for an Index. An event that is done has given its position up.
func (x *Index[N]) Holder(position Position) (key string, at time.Time, found bool) {
	entry := x.Get(position)
	if entry == nil || entry.Requested || entry.State() == Done {
		return "", time.Time{}, false
	}
	return entry.Key(), entry.Time(), true
}

// Span is the offsets from From up to, not including, To.
type Span struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// Merge sorts spans, joins those that touch and drops empty ones.
func Merge(spans []Span) []Span {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.From, b.From) })
	var merged []Span
	for _, span := range spans {
		switch last := len(merged) - 1; {
		case span.From >= span.To:
		case last >= 0 && span.From <= merged[last].To:
			merged[last].To = max(merged[last].To, span.To)
		default:
			merged = append(merged, span)
		}
	}
	return merged
}

// firstBeyond returns the index of the first of merged spans that ends after an offset.
func firstBeyond(merged []Span, offset int64) int {
	i, _ := slices.BinarySearchFunc(merged, offset, func(span Span, offset int64) int { return cmp.Compare(span.To-1, offset) })
	return i
}

// Covers reports whether one of merged spans has the offset.
func Covers(merged []Span, offset int64) bool {
	i := firstBeyond(merged, offset)
	return i < len(merged) && merged[i].From <= offset
}

// Without returns what merged spans leave of s.
func (s Span) Without(merged []Span) []Span {
	var rest []Span
	for _, taken := range merged[firstBeyond(merged, s.From):] {
		if taken.From >= s.To {
			break
		}
		rest, s.From = append(rest, Span{From: s.From, To: taken.From}), taken.To
	}
	return Merge(append(rest, s))
}
