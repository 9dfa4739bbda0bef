package ledger

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/zeebo/xxh3"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// The directory finds entries by what people search for. Posting does not need it, so no instance keeps
// it in memory: it is saved with each checkpoint of the index, and a search reads it from there.

// Term is what an entry is found by.
type Term struct {
	// Field is Key or one of TermFields.
	Field, Value string
}

// Key as a Term's Field stands for the event's key: the policy or claim.
const Key = "key"

// TermFields are the fields of an item that the directory has.
var TermFields = [...]string{"GPART", "POSNR", "GSFNR"}

// erasedTerm finds the entries that were written again, far from their time, without personal data.
var erasedTerm = Term{Field: "erased"}

// shards is how many parts the directory has, each in a partition of the checkpoint topic. A search reads one.
const shards = 4

// indexPartition is that of the checkpoint topic which has the index itself.
const indexPartition = 0

func (t Term) hash() hash { return hash(xxh3.HashStringSeed(t.Value, xxh3.HashString(t.Field))) }

func (h hash) shard() int { return int(h % shards) }

// terms returns the hashes of the entry's terms, 4 bytes each. Until it has an answer, only its key finds it.
func (e *Entry) terms() []byte {
	terms := make([]byte, 0, 32)
	add := func(term Term) { terms = binary.BigEndian.AppendUint32(terms, uint32(term.hash())) }
	add(Term{Key, string(e.Event.Key)})
	if !e.Erased.IsZero() {
		add(erasedTerm)
	}
	if e.Outcome == Sending {
		return terms
	}
	for _, field := range TermFields {
		previous := ""
		for i := range e.Items {
			if term := e.TermOf(i, field); term.Value != previous {
				add(term)
				previous = term.Value
			}
		}
	}
	return terms
}

// TermOf returns the term of the item at index i. A change is also found by a value that it leaves alone, since its item's creation may expire.
func (e *Entry) TermOf(i int, field string) Term {
	value := e.Items[i].Get(field)
	if value == "" && i < len(e.Results) {
		value = e.Results[i].Before.Get(field)
	}
	return Term{field, value}
}

// lookUp is what the checkpoints know of where some entries are. It needs no index in memory, and so reaches as far back as the ledger.
type lookUp struct {
	Reader

	since time.Time
	// matches serves for the stretches that have no checkpoint, such as the newest.
	matches func(summary) bool
	// offsets has the entries that match, or share a hash by chance, within the covered stretches.
	offsets [Partitions][]int64
	covered [Partitions][]journal.Span
}

func (r Reader) lookUpTerm(ctx context.Context, term Term, since time.Time) (*lookUp, error) {
	wanted := term.hash()
	l := &lookUp{Reader: r, since: since, matches: func(s summary) bool { return slices.Contains(s.terms, wanted) }}
	return l, l.load(ctx, int32(1+wanted.shard()), func(h hash) bool { return h == wanted })
}

func (r Reader) lookUpHashes(ctx context.Context, wanted map[hash]bool) (*lookUp, error) {
	// Tens of millions of hashes pass by, and this keeps nearly all from the map.
	const sieveSize = 1 << 20
	var sieve [sieveSize / 64]uint64
	for h := range wanted {
		sieve[h%sieveSize/64] |= 1 << (h % 64)
	}
	has := func(h hash) bool { return sieve[h%sieveSize/64]&(1<<(h%64)) != 0 && wanted[h] }
	l := &lookUp{Reader: r, matches: func(s summary) bool { return slices.ContainsFunc(s.hashes, has) }}
	return l, l.load(ctx, indexPartition, has)
}

// load reads one partition of the checkpoint topic.
func (l *lookUp) load(ctx context.Context, partition int32, has func(hash) bool) error {
	topic := CheckpointTopic(l.Group)
	if count, err := kafka.Partitions(l.Client, topic); errors.Is(err, sarama.ErrUnknownTopicOrPartition) || err == nil && count <= partition {
		return nil // The ledger itself is read then.
	} else if err != nil {
		return err
	}
	prefix, err := checkpointPrefix(l.Client, l.Group)
	if err != nil {
		return err
	}
	from, err := kafka.OffsetAt(ctx, l.Client, topic, partition, l.since)
	if err != nil {
		return err
	}
	to, err := kafka.Offset(ctx, l.Client, topic, partition, sarama.OffsetNewest)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	take := func(record *kafka.Record) error {
		if stored, ok := readCheckpoint(record.Value); ok && strings.HasPrefix(string(record.Key), prefix) {
			var offsets []int64
			for i := range int(stored.Count) {
				if has(stored.hash(i)) {
					offsets = append(offsets, stored.From+int64(stored.offset(i)))
				}
			}
			mu.Lock()
			defer mu.Unlock()
			l.covered[stored.Partition] = append(l.covered[stored.Partition], journal.Span{From: stored.From, To: stored.To})
			l.offsets[stored.Partition] = append(l.offsets[stored.Partition], offsets...)
		}
		return nil
	}
	if partition != indexPartition { // A shard is short enough for one reader.
		_, err = checkpointReader.Scan(ctx, l.Client, topic, partition, from, to, take)
		return err
	}
	return l.sideBySide(ctx, func(ctx context.Context, client sarama.Client, n int32) error {
		cut := func(n int32) int64 { return from + (to-from)*int64(n)/Partitions }
		_, err := checkpointReader.Scan(ctx, client, topic, partition, cut(n), cut(n+1), take)
		return err
	})
}

// read visits a partition's records that may match, in order.
func (l *lookUp) read(ctx context.Context, partition int32, visit func(*kafka.Record) error) error {
	topic := Topic(l.Group)
	from, err := kafka.OffsetAt(ctx, l.Client, topic, partition, l.since)
	if err != nil {
		return err
	}
	end, err := kafka.Offset(ctx, l.Client, topic, partition, sarama.OffsetNewest)
	if err != nil {
		return err
	}
	offsets := slices.DeleteFunc(l.offsets[partition], func(offset int64) bool { return offset < from || offset >= end })
	slices.Sort(offsets)
	offsets = slices.Compact(offsets)
	for _, gap := range (journal.Span{From: from, To: end}).Without(journal.Merge(l.covered[partition])) {
		before, _ := slices.BinarySearch(offsets, gap.From)
		if err := l.readEach(ctx, partition, offsets[:before], visit); err != nil {
			return err
		}
		offsets = offsets[before:]
		_, err := bulkReader.Scan(ctx, l.Client, topic, partition, gap.From, gap.To, func(record *kafka.Record) error {
			if record.Value == nil {
				return nil
			}
			if head, err := summaryOf(record); err != nil || !l.matches(head) {
				return err
			}
			return visit(record)
		})
		if err != nil {
			return err
		}
	}
	return l.readEach(ctx, partition, offsets, visit)
}
