package check

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/fscd-adapter/fscd-adapter/internal/blob"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/summary"
)

// The checkpoint is one file, so it is replaced whole or not at all: its rows are the
// events that are neither posted nor ignored, and its metadata is the position.
const (
	checkpointKey    = "_check/checkpoint.parquet"
	checkpointFormat = 2
)

// Open is an event that a witness saw, and that is neither posted nor ignored.
type Open struct {
	lake.Event
	// Position is the latest record's, if InKafka.
	lake.Position

	// Since is when the event began its way, and NotBefore the earliest that any witness can have seen it.
	Since     lake.Micros `parquet:"since,timestamp(microsecond),delta"`
	NotBefore lake.Micros `parquet:"not_before,timestamp(microsecond),delta"`
	// RowID is empty for an event that was not seen in the outbox.
	RowID   string    `parquet:"row_id"`
	Gist    lake.Gist `parquet:"gist"`
	InKafka bool      `parquet:"in_kafka"`
	// PlacedAt is when Position was last known to hold.
	PlacedAt lake.Micros `parquet:"placed_at,timestamp(microsecond),delta"`
	// Unwitnessed marks a stretch of time, which ends at Until, in place of an event.
	Unwitnessed bool        `parquet:"unwitnessed"`
	Until       lake.Micros `parquet:"until,timestamp(microsecond),delta"`
	// Parked is the result of the latest receipt, and Reason its cause.
	Parked string `parquet:"parked,dict"`
	Reason string `parquet:"reason,dict"`
	// Stage is empty while the event is no gap.
	Stage summary.Stage `parquet:"stage,dict"`

	Recoveries  int32       `parquet:"recoveries"`
	RecoveredAt lake.Micros `parquet:"recovered_at,timestamp(microsecond)"`
	// Granted is the number of recoveries, in all, that a person has allowed.
	Granted int32 `parquet:"granted,delta"`
	// Note says why recovery waits or has given up, or who dismissed the event and why.
	Note string `parquet:"note,dict"`

	// Closure is empty unless a person has decided, at ClosedAt, that the event is not to be posted.
	Closure  summary.Closure `parquet:"closure,dict"`
	ClosedAt lake.Micros     `parquet:"closed_at,timestamp(microsecond),delta"`
}

// cursor is how far the check has read one witness.
type cursor struct {
	// Read is the SeenAt of the last row that was taken in.
	Read lake.Micros `json:"read"`
	// Floor is a time after which every row beyond Read happened.
	Floor lake.Micros `json:"floor"`
}

// finished counts the events of one hour that need no row.
type finished struct {
	Posted  int `json:"posted,omitempty"`
	Ignored int `json:"ignored,omitempty"`
}

type position struct {
	Format  int                     `json:"format"`
	Cursors map[lake.Witness]cursor `json:"cursors"`
	// Counted is the time before which Hours are not complete.
	Counted lake.Micros              `json:"counted"`
	Hours   map[lake.Micros]finished `json:"hours"`
	// Applied are the files of the decisions that have been carried out.
	Applied []string  `json:"applied"`
	Paired  []pairing `json:"paired,omitempty"`
}

func (r *Result) load(ctx context.Context) error {
	data, err := r.lake.Store.Get(ctx, checkpointKey)
	if errors.Is(err, blob.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	note, err := lake.Decode(data, func(batch []Open) error {
		for _, open := range batch {
			r.add(&open)
		}
		return nil
	})
	if err == nil {
		err = r.position.decode([]byte(note))
	}
	if err != nil {
		return fmt.Errorf("lake file %s: %w", checkpointKey, err)
	}
	return nil
}

func (p *position) decode(note []byte) error {
	var head struct {
		Format  int                     `json:"format"`
		Cursors map[lake.Witness]cursor `json:"cursors"`
	}
	switch err := json.Unmarshal(note, &head); {
	case err != nil:
		return err
	case head.Format > checkpointFormat:
		return fmt.Errorf("format version %d is not known to this release, which reads version %d", head.Format, checkpointFormat)
	case head.Format < checkpointFormat:
		// The first release counted records and not events, so the figures begin where it stopped.
		maps.Copy(p.Cursors, head.Cursors)
		p.Counted = p.Cursors[lake.Receipts].Floor
		return nil
	}
	return json.Unmarshal(note, p)
}

// Save makes the result the start of the next check.
func (r *Result) Save(ctx context.Context) error {
	note, err := json.Marshal(r.position)
	if err != nil {
		return err
	}
	data, err := lake.Encode(maps.Values(r.events), string(note))
	if err != nil {
		return err
	}
	return r.lake.Store.Put(ctx, checkpointKey, data)
}

// expire forgets the counts and the closed events that are beyond the lake's retention.
func (r *Result) expire() {
	expired := r.hourOf(r.through().Add(-r.lake.Config.Retention))
	r.position.Counted = max(r.position.Counted, expired)
	maps.DeleteFunc(r.position.Hours, func(hour lake.Micros, _ finished) bool { return hour < expired })
	maps.DeleteFunc(r.events, func(_ lake.Fingerprint, event *Open) bool { return event.Closure != "" && event.ClosedAt < expired })
}
