package ledger

import (
	"slices"
	"sort"
	"time"
)

const (
	// blockOffsets is the most offsets that a segment spans, so that 16 bits tell its entries apart.
	blockOffsets = 1 << 16
	// segmentHashes ends a segment early. It bounds a checkpoint, and what a start reads of the ledger itself.
	segmentHashes = 1 << 16
	bytesPerHash  = 6
	// farSteps is more than a hash is usually away from where an even spread would have it.
	farSteps = 256
)

// span is the part of one partition from the offset from up to, not including, to.
type span struct {
	partition   int32
	from, to    int64
	first, last time.Time
	stamp       Stamp
}

// segment indexes a span for good. It takes bytesPerHash for each event, object and item.
type segment struct {
	span

	// hashes is sorted. offsets[i] is where the entry with hashes[i] is, counted from the span's start.
	hashes  []hash
	offsets []uint16
	// directory has the span's part of each shard, unsorted, until that is saved.
	directory []segment
}

func (s *segment) bytes() int { return bytesPerHash * len(s.hashes) }

// find yields the offsets of the entries that have a hash, newest first.
func (s *segment) find(h hash, yield func(int64) bool) bool {
	// Hashes are spread evenly, so this is near. A binary search would miss the CPU's cache at every step.
	i := int(uint64(h) * uint64(len(s.hashes)) >> 32)
	low, high := max(i-farSteps, 0), min(i+farSteps, len(s.hashes))
	for i > low && s.hashes[i-1] > h {
		i--
	}
	for i < high && s.hashes[i] <= h {
		i++
	}
	if i == low || i == high { // An object that many events write has shifted the others.
		i = sort.Search(len(s.hashes), func(i int) bool { return s.hashes[i] > h })
	}
	for ; i > 0 && s.hashes[i-1] == h; i-- {
		if !yield(s.from + int64(s.offsets[i-1])) {
			return false
		}
	}
	return true
}

// openSegment indexes the newest entries of a partition, and still grows.
type openSegment struct {
	span

	// links has one element for each hash. Those of a bucket are chained from its head, newest first, counting from 1.
	heads [1 << bucketBits]int32
	links []link
	// terms has a hash and an offset, as in seal, for each term of the directory.
	terms []uint64
	// unanswered has, by ID, the entries that an answer may yet replace, and replaced those that one has.
	unanswered map[string]uint16
	replaced   [blockOffsets]bool
}

// bucketBits gives short chains. A map of slices would take three times the memory, and keep the collector busy.
const bucketBits = 14

type link struct {
	hash     hash
	previous int32
	offset   uint16
}

func newOpenSegment(partition int32, from int64) *openSegment {
	return &openSegment{span: span{partition: partition, from: from, to: from}, unanswered: map[string]uint16{}}
}

// takes reports whether the entry at offset still belongs here. That depends
// only on the ledger, so that all instances make the same segments.
func (s *openSegment) takes(offset int64) bool {
	return len(s.links) < segmentHashes && offset/blockOffsets == s.from/blockOffsets
}

func (s *openSegment) add(offset int64, id []byte, at time.Time, entry summary) {
	relative := uint16(offset - s.from)
	if earlier, known := s.unanswered[string(id)]; known {
		s.replaced[earlier] = true
		delete(s.unanswered, string(id))
	}
	if entry.unanswered {
		s.unanswered[string(id)] = relative
	}
	for _, h := range entry.hashes {
		head := &s.heads[h>>(32-bucketBits)]
		s.links = append(s.links, link{hash: h, previous: *head, offset: relative})
		*head = int32(len(s.links))
	}
	for _, h := range entry.terms {
		s.terms = append(s.terms, uint64(h)<<16|uint64(relative))
	}
	if s.first.IsZero() {
		s.first = at
	}
	if at.After(s.last) {
		s.last = at
	}
	s.to, s.stamp = offset+1, max(s.stamp, entry.stamp)
}

func (s *openSegment) find(h hash, yield func(int64) bool) bool {
	for n := s.heads[h>>(32-bucketBits)]; n > 0; n = s.links[n-1].previous {
		if l := s.links[n-1]; l.hash == h && !s.replaced[l.offset] && !yield(s.from+int64(l.offset)) {
			return false
		}
	}
	return true
}

// seal returns the segment for the offsets before to.
func (s *openSegment) seal(to int64) *segment {
	pairs := make([]uint64, 0, len(s.links))
	for _, l := range s.links {
		if !s.replaced[l.offset] {
			pairs = append(pairs, uint64(l.hash)<<16|uint64(l.offset))
		}
	}
	slices.Sort(pairs)
	sealed := &segment{span: s.span, hashes: make([]hash, len(pairs)), offsets: make([]uint16, len(pairs))}
	sealed.to = to
	for i, pair := range pairs {
		sealed.hashes[i], sealed.offsets[i] = hash(pair>>16), uint16(pair)
	}
	sealed.directory = slices.Repeat([]segment{{span: sealed.span}}, shards)
	for _, pair := range s.terms {
		if h, offset := hash(pair>>16), uint16(pair); !s.replaced[offset] {
			shard := &sealed.directory[h.shard()]
			shard.hashes, shard.offsets = append(shard.hashes, h), append(shard.offsets, offset)
		}
	}
	return sealed
}
