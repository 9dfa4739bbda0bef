package ledger

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// OfKey returns all entries of a policy or claim, of any topic, in the order of their stamps.
// An answer stands in place of the entry that it completes, and an erased entry in place of its original.
func (r Reader) OfKey(ctx context.Context, key []byte) ([]*Entry, error) {
	return r.LatestOfKey(ctx, key, math.MaxInt/2)
}

// LatestOfKey is OfKey for the newest entries only.
func (r Reader) LatestOfKey(ctx context.Context, key []byte, most int) ([]*Entry, error) {
	if partitions, err := r.partitions(); err != nil || partitions == nil {
		return nil, err
	}
	found, err := r.lookUpTerm(ctx, Term{Key, string(key)}, time.Time{})
	if err != nil {
		return nil, err
	}
	// An entry may have two records.
	partition := PartitionOf(key)
	slices.Sort(found.offsets[partition])
	found.offsets[partition] = last(found.offsets[partition], 2*most)
	var entries []*Entry
	err = found.read(ctx, partition, func(record *kafka.Record) error {
		entry, err := Decode(record)
		if err == nil && bytes.Equal(entry.Event.Key, key) {
			entries = last(append(entries, entry), 2*most)
		}
		return err
	})
	return last(latestOfEach(entries), most), err
}

func last[T any](list []T, count int) []T { return list[max(len(list)-count, 0):] }

// Write is what one attempt did with one item.
type Write struct {
	// Attempt has no rows.
	Attempt Attempt
	Row     fscd.Row
	// Result has the Fate Unsure while the attempt has no answer.
	Result Result
}

// Write returns what the attempt did with the item at index i.
func (a Attempt) Write(i int) Write {
	result := a.Results[i]
	result.Fate = a.Fate(i)
	return Write{Attempt: a, Row: a.Items[i], Result: result}
}

// WritesOf returns, in the order of their stamps, what the attempts of all keys have done with each of some items.
// The rows have the given fields and those of Query.Fields, or all if that is nil.
func (r Reader) WritesOf(ctx context.Context, items []fscd.Identity, fields []string) (map[fscd.Identity][]Write, error) {
	writes, hashes := make(map[fscd.Identity][]Write, len(items)), make(map[hash]bool, len(items))
	for _, item := range items {
		writes[item], hashes[itemHash(item)] = nil, true
	}
	found, err := r.lookUpHashes(ctx, hashes)
	if err != nil {
		return nil, err
	}
	unmarshal := keeping(fields)
	var mu sync.Mutex
	err = r.sideBySide(ctx, func(ctx context.Context, client sarama.Client, partition int32) error {
		found := *found
		found.Client = client
		return found.read(ctx, partition, func(record *kafka.Record) error {
			entry, err := decode(record, unmarshal)
			if err != nil {
				return err
			}
			head := *entry
			head.Objects, head.Items, head.Steps, head.Results = nil, nil, nil, nil
			mu.Lock()
			defer mu.Unlock()
			for i, row := range entry.Items {
				if known, wanted := writes[row.Identity()]; wanted {
					write := Attempt{entry, record.Offset}.Write(i)
					write.Attempt.Entry = &head
					writes[row.Identity()] = append(known, write)
				}
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	for item, all := range writes {
		slices.SortFunc(all, func(a, b Write) int {
			return cmp.Or(latestFirst(a.Attempt.Entry, b.Attempt.Entry), cmp.Compare(a.Attempt.Offset, b.Attempt.Offset))
		})
		writes[item] = slices.CompactFunc(all, func(a, b Write) bool { return a.Attempt.ID == b.Attempt.ID })
	}
	return writes, nil
}
