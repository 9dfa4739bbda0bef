package lake

import (
	"strings"
	"time"
)

// Micros is a time in microseconds since 1970, as Parquet stores it. Zero is no time.
type Micros int64

// At converts a time.
func At(t time.Time) Micros {
	if t.IsZero() {
		return 0
	}
	return Micros(t.UnixMicro())
}

// Now is the current time.
func Now() Micros { return At(time.Now()) }

// Time converts back, in UTC.
func (m Micros) Time() time.Time {
	if m == 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(m)).UTC()
}

// Add returns the time d later.
func (m Micros) Add(d time.Duration) Micros { return m + Micros(d.Microseconds()) }

// Event identifies an event at every stage. The key is part of it because a
// source may number each policy's events from one.
type Event struct {
	Topic string `parquet:"topic,dict" json:"topic"`
	Key   string `parquet:"event_key" json:"key"`
	ID    string `parquet:"event_id" json:"eventId"`
	// Digest tells events with one id apart, as the adapter does. It is zero in the
	// first release's rows, which so match any value.
	Digest Digest `parquet:"digest" json:"-"`
}

// NamesContent reports whether the id stands for the record's bytes, and so is not the source's own.
func (e *Event) NamesContent() bool { return strings.HasPrefix(e.ID, "sha256:") }

// IsAt reports whether the event has no id, and is the record at a position.
func (e *Event) IsAt(at Position) bool { return e.NamesContent() && e.Digest == DigestAt(at) }

// IsRow reports whether the event has no id, and is an outbox row.
func (e *Event) IsRow(id string) bool { return e.NamesContent() && e.Digest == DigestOfRow(id) }

// Name is the event without its digest.
func (e *Event) Name() Event { return Event{Topic: e.Topic, Key: e.Key, ID: e.ID} }

// SharesID reports whether two events differ at most in their digests.
func (e *Event) SharesID(other *Event) bool { return e.Name() == other.Name() }

// Sighting is what every witness writes.
type Sighting struct {
	Event

	// HappenedAt is the commit's, the record's or the outcome's own time.
	HappenedAt Micros `parquet:"happened_at,timestamp(microsecond),delta"`
	// SeenAt is when the row was stored. It rises from file to file, and decides the partition.
	SeenAt Micros `parquet:"seen_at,timestamp(microsecond),delta"`
}

func (s *Sighting) sighting() *Sighting { return s }

// Seen returns SeenAt, for code that takes any Row.
func (s *Sighting) Seen() Micros { return s.SeenAt }

// rowOverhead is more than a row's numbers and lengths take.
const rowOverhead = 80

func (s *Sighting) size() int { return len(s.Topic) + len(s.Key) + len(s.ID) + rowOverhead }

// Row is a pointer to a struct that embeds Sighting.
type Row[T any] interface {
	*T
	Seen() Micros
	sighting() *Sighting
	size() int
}

// Kind tells events from what else a witness writes.
type Kind string

// The kinds.
const (
	KindEvent Kind = "event"
	// KindNull has a null value, so there is nothing to post.
	KindNull Kind = "null"
	// KindUnwitnessed stands for a stretch that was gone before the witness read it.
	KindUnwitnessed Kind = "unwitnessed"
)

// Commit is an outbox row, seen in the write-ahead log.
type Commit struct {
	Sighting

	Kind  Kind   `parquet:"kind,dict"`
	RowID string `parquet:"row_id,delta"`
	Gist  Gist   `parquet:"gist"`
	// LSN is that of the commit, so a transaction's rows share it. Place counts them.
	LSN   int64 `parquet:"lsn,delta"`
	Place int32 `parquet:"place,delta"`
}

// Position is a record's place in its topic.
type Position struct {
	Partition int32 `parquet:"kafka_partition,delta" json:"partition"`
	Offset    int64 `parquet:"kafka_offset,delta" json:"offset"`
}

// Record is a record seen in Kafka.
type Record struct {
	Sighting
	Position

	Kind Kind   `parquet:"kind,dict"`
	Type string `parquet:"event_type,dict"`
	Gist Gist   `parquet:"gist"`
	// Late marks a copy that was published after later events.
	Late bool `parquet:"late"`
}

func (r *Record) size() int { return r.Sighting.size() + len(r.Type) }

// Outcome is a receipt without what was posted, which is quicker to read.
type Outcome struct {
	Sighting
	Position

	// Result is one of the engine's: posted, ignored, skipped, retrying, waiting, dead or discarded.
	Result string `parquet:"result,dict"`
	Reason string `parquet:"reason,dict"`

	// The first release's files lack the rest.

	// EventAt is the time of the event's record.
	EventAt Micros `parquet:"event_at,timestamp(microsecond),delta"`
	// Repeat says that the same rows had been posted before.
	Repeat bool `parquet:"repeat"`
	// Erased says that `erase` has written the entry a second time.
	Erased bool `parquet:"erased"`
}

// Final reports whether the adapter has finished with the event.
func (o *Outcome) Final() bool {
	return o.Result == "posted" || o.Result == "ignored" || o.Result == "skipped" || o.Result == "discarded"
}

// Receipt is the adapter's account of one step in an event's life.
type Receipt struct {
	Outcome

	Late    bool   `parquet:"late"`
	Mapping string `parquet:"mapping,dict"`
	// Object is the first insurance object that the event wrote.
	Object string `parquet:"insobject"`
	// Items are those that it created, or found in FS-CD.
	Items []Item `parquet:"items,list"`

	// The first release's files lack the rest.

	// Entry is the ID of the ledger's entry.
	Entry   string   `parquet:"ledger_id"`
	Objects []string `parquet:"insobjects,list"`
	Changes []Change `parquet:"changes,list"`
}

func (r *Receipt) size() int {
	return r.Sighting.size() + len(r.Object) + (1+len(r.Items)+len(r.Objects)+len(r.Changes))*2*rowOverhead
}

// Item is a payment plan item that is in FS-CD.
type Item struct {
	GPART    string `parquet:"gpart"`
	VTREF    string `parquet:"vtref"`
	POSNR    string `parquet:"posnr,delta"`
	CCODE    string `parquet:"ccode,dict"`
	Currency string `parquet:"currency,dict"`
	// Amount is in ten-thousandths, which is exact for every currency.
	Amount int64 `parquet:"amount,decimal(4:18)"`
}

// Change gives an item a new amount, in ten-thousandths of its currency.
type Change struct {
	GPART  string `parquet:"gpart"`
	VTREF  string `parquet:"vtref"`
	POSNR  string `parquet:"posnr,delta"`
	Amount int64  `parquet:"amount,decimal(4:18)"`
}
