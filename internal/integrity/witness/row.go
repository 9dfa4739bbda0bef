package witness

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgtype"
	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/receipt"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// insert stores a row of the outbox, named as the record that the relay makes of it.
func (l *wal) insert(ctx context.Context, tuple *pglogrepl.TupleData) error {
	var id, topic []byte
	var record kafka.Record
	for _, wanted := range []struct {
		name  string
		value *[]byte
	}{{l.columns.ID, &id}, {l.columns.Topic, &topic}, {l.columns.Key, &record.Key}, {l.columns.Payload, &record.Value}} {
		at := slices.IndexFunc(l.relation.Columns, func(column *pglogrepl.RelationMessageColumn) bool { return column.Name == wanted.name })
		if at < 0 {
			return l.unreadable(ctx, wanted.name)
		}
		*wanted.value = tuple.Columns[at].Data
		switch kind := l.relation.Columns[at].DataType; {
		case *wanted.value == nil:
		case wanted.value != &record.Value && kind == pgtype.BPCharOID:
			*wanted.value = bytes.TrimRight(*wanted.value, " ") // as the relay's cast to text does
		case wanted.value == &record.Value && kind == pgtype.ByteaOID:
			var err error
			if record.Value, err = parseBytea(string(record.Value)); err != nil {
				return fmt.Errorf("column %s: %w", wanted.name, err)
			}
		}
	}
	record.Topic = receipt.Text(string(topic))
	if topics := &l.writer.Progress.Topics; !slices.Contains(*topics, record.Topic) {
		*topics = append(*topics, record.Topic)
	}
	seen := l.Identifier.Sight(&record)
	if seen.IsAt(seen.Position) {
		seen.Digest = lake.DigestOfRow(string(id))
	}
	l.place++
	return l.writer.Add(ctx, lake.Commit{
		Sighting: lake.Sighting{Event: seen.Event, HappenedAt: lake.At(l.open.CommitTime)},
		Kind:     seen.Kind, RowID: string(id), Gist: seen.Gist, LSN: int64(l.open.FinalLSN), Place: l.place,
	})
}

// unreadable leaves a gap for a row that the log has without one of its columns, as after a rename.
// The rows of one day share it.
func (l *wal) unreadable(ctx context.Context, column string) error {
	stretch := "unwitnessed:outbox:no-column-" + column + ":" + l.open.CommitTime.UTC().Format(time.DateOnly)
	if stretch == l.lastUnreadable {
		return nil
	}
	l.lastUnreadable = stretch
	l.Log.Error("the write-ahead log has outbox rows without a column; was it renamed, or does the publication leave it out?",
		zap.String("column", column), zap.String("gap", stretch))
	return l.writer.Add(ctx, lake.Commit{
		Sighting: lake.Sighting{Event: lake.Event{ID: stretch}, HappenedAt: lake.At(l.open.CommitTime)}, Kind: lake.KindUnwitnessed,
	})
}

// parseBytea reads both values of bytea_output. The driver reads only hex, but setting
// that for the session would give a bytea key another text than the relay's has.
func parseBytea(text string) ([]byte, error) {
	if digits, isHex := strings.CutPrefix(text, `\x`); isHex {
		return hex.DecodeString(digits)
	}
	value := make([]byte, 0, len(text))
	for text != "" {
		character, _, rest, err := strconv.UnquoteChar(text, 0)
		if err != nil {
			return nil, err
		}
		value, text = append(value, byte(character)), rest
	}
	return value, nil
}
