package ledger

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// repostMargin is how much earlier than its time a repost reads, to know the offsets that were finished just before.
const repostMargin = time.Minute

// Share is what the ledger has for one partition of a repost.
type Share struct {
	journal.Scope

	// Events go again. Parked are the positions of those that are in the journal already.
	Events []Posting
	Parked []journal.Position
	// Discarded counts the events that operators have given up since.
	Discarded int
	// Erased were posted too, and cannot go again.
	Erased []Event
	// Reidentified were replayed with new identities, perhaps after a reversal by hand that the restore has undone.
	Reidentified map[Stamp]Event
	// Finished are the positions whose end the ledger has, merged. The others need the source topic.
	Finished []journal.Span

	posted map[copies]*Posting
	// discards has the stamp of a repost's discard, and zero for any other: what an original has posted outlasts its copy's discard.
	discards map[discard]Stamp
}

// Posting is an event that FS-CD took, or had already.
type Posting struct {
	// Position is its place in the journal: its offset or, if that is of another log, one among the imported events.
	Position journal.Position

	// key is the record's, and keyText is set if that is encoded.
	key, keyText string
	time         time.Time
	discard      discard
	// first is the stamp of the event's first entry, and posted that of the first that was posted.
	first, posted Stamp
	// needsEarlier says that it came late and wrote no object, so it relies on what its key had posted by then.
	needsEarlier bool
	// stamp, partition and offset are those of its latest entry that was posted.
	stamp     Stamp
	partition int32
	offset    int64
	// erased is set once its rows are gone.
	erased *Event
}

// copies is what an event shares with all its copies, and with no other.
type copies struct {
	digest Digest
	first  Stamp
}

// discard names what a discard holds for: all copies of an event that has an id, and else one record.
type discard struct {
	digest   Digest
	position journal.Position
}

// Select fills in the shares from what was posted since a time. It needs no index, so it reaches as far back as the topic.
func (r Reader) Select(ctx context.Context, since time.Time, shares []*Share) error {
	for _, share := range shares {
		share.posted, share.discards, share.Reidentified = map[copies]*Posting{}, map[discard]Stamp{}, map[Stamp]Event{}
	}
	find := finder(shares)
	err := r.scan(ctx, since.Add(-repostMargin), time.Time{}, func(record *kafka.Record, entry *Entry) {
		if share := find(entry); share != nil {
			share.take(record, entry, since)
		}
	})
	for _, share := range shares {
		share.Finished = journal.Merge(share.Finished)
		share.place()
	}
	return err
}

// finder returns a function that gives an entry's share, or nil.
func finder(shares []*Share) func(*Entry) *Share {
	byID, partitions := map[journal.ID]*Share{}, map[string]int32{}
	for _, share := range shares {
		byID[journal.ID{Topic: share.Topic, Partition: share.Partition}], partitions[share.Topic] = share, share.Partitions
	}
	return func(entry *Entry) *Share {
		// An earlier log may have had more partitions.
		return byID[journal.ID{Topic: entry.Event.Topic, Partition: entry.Event.Partition % max(partitions[entry.Event.Topic], 1)}]
	}
}

func (s *Share) take(record *kafka.Record, entry *Entry, since time.Time) {
	event := &entry.Event
	position := journal.Position(event.Offset)
	if entry.At.Before(s.Replaced) && !position.Imported() {
		position = journal.ImportedAt(event.Offset)
	} else if entry.IsFinal() {
		s.Finished = append(s.Finished, journal.Span{From: event.Offset, To: event.Offset + 1})
	}
	if cmp.Or(entry.Ended, entry.At).Before(since) || s.Plan.Key != nil && !bytes.Equal(s.Plan.Key, event.Key) {
		return
	}
	if entry.NewIdentities {
		s.Reidentified[event.First] = *event
	}
	given := discard{digest: event.Digest}
	if event.ID == "" || event.Digest == "" {
		given.position = position
	}
	switch of := (copies{event.Digest, event.First}); entry.Outcome {
	case Discarded:
		stamp := s.discards[given]
		if entry.Reposted {
			stamp = entry.Stamp
		}
		s.discards[given] = stamp
	case Posted:
		if s.posted[of] == nil {
			s.posted[of] = &Posting{Position: position, key: string(event.RecordKey()), time: event.Time, discard: given, first: event.First}
			s.posted[of].posted, s.posted[of].needsEarlier = entry.Stamp, event.Late && len(entry.Objects) == 0
			if event.RawKey != nil {
				s.posted[of].keyText = string(event.Key)
			}
		}
		if !position.Imported() {
			// The period may begin with a copy, and have the original only later, from an earlier repost.
			s.posted[of].Position = min(s.posted[of].Position, position)
		}
		s.posted[of].stamp, s.posted[of].partition, s.posted[of].offset = entry.Stamp, record.Partition, record.Offset
		if entry.IsErased() {
			s.posted[of].erased = event
		}
	}
}

// place gives each event a position of its own, in each key's order. After a crash it gives the same ones again.
func (s *Share) place() {
	s.Discarded = len(s.discards)
	// A late event's position is before those that it followed. So they, and it, go among the imported ones.
	lastLate := map[string]Stamp{}
	for _, event := range s.posted {
		if event.needsEarlier && event.key != "" {
			lastLate[event.key] = max(lastLate[event.key], event.posted)
		}
	}
	var placed []*Posting
	used, lastImported := map[journal.Position]*Posting{}, map[string]journal.Position{}
	for _, event := range slices.SortedFunc(maps.Values(s.posted), func(a, b *Posting) int {
		return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(a.Position, b.Position))
	}) {
		// The plan names a discard only by its offset, so it does not tell whether a copy was posted since.
		if at, known := s.discards[event.discard]; at > event.stamp || !known && s.Plan.Discards(int64(event.Position)) {
			continue
		}
		if event.erased != nil {
			s.Erased = append(s.Erased, *event.erased)
			continue
		}
		other := used[event.Position]
		if other != nil && !event.Position.Imported() && other.isRecord(event.key, event.time) {
			continue // A former owner and the new one both took the record for new.
		}
		if other != nil || event.Position.Imported() || event.posted <= lastLate[event.key] {
			event.Position = journal.ImportedAt(event.Position.Offset())
			if last, known := lastImported[event.key]; known {
				event.Position = max(event.Position, last+1)
			}
			for used[event.Position] != nil || s.heldByAnother(event) {
				event.Position++
			}
			lastImported[event.key] = event.Position
		}
		used[event.Position], placed = event, append(placed, event)
	}
	s.moveBeforeOpen(placed, used)
	for _, event := range placed {
		if s.discards[discard{event.discard.digest, event.Position}] > event.stamp {
			continue // It has no id, and was discarded at the position that an earlier repost gave it.
		}
		if _, _, parked := s.Holder(event.Position); parked {
			s.Parked = append(s.Parked, event.Position)
		} else {
			s.Events = append(s.Events, *event)
		}
	}
	s.posted, s.discards = nil, nil
}

// earlierLog is more than a log has offsets.
const earlierLog = 1_000_000_000_000

// moveBeforeOpen is for a key whose open events are among the imported ones too: what it has posted must not wait behind them.
func (s *Share) moveBeforeOpen(placed []*Posting, used map[journal.Position]*Posting) {
	byKey := map[string][]*Posting{}
	for _, event := range placed {
		if _, open := s.FirstImported[event.key]; open && event.Position.Imported() {
			byKey[event.key] = append(byKey[event.key], event)
		}
	}
	isTaken := func(event *Posting) bool {
		return cmp.Or(used[event.Position], event) != event || s.heldByAnother(event)
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		events := byKey[key]
		for events[len(events)-1].Position > s.FirstImported[key] || slices.ContainsFunc(events, isTaken) {
			for _, event := range events {
				event.Position -= earlierLog
			}
		}
		for _, event := range events {
			used[event.Position] = event
		}
	}
}

func (s *Share) heldByAnother(event *Posting) bool {
	key, at, found := s.Holder(event.Position)
	return found && !event.isRecord(key, at)
}

// isRecord tells the event's own record from another at its position.
func (p *Posting) isRecord(key string, at time.Time) bool {
	return key == p.key && at.UnixMilli() == p.time.UnixMilli()
}
