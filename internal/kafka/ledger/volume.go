package ledger

import (
	"crypto/rand"
	"encoding/binary"
	"slices"
	"sort"
	"time"
)

const (
	// pageHashes is how many a page has, so that a look-up reads 16 KiB.
	pageHashes = 2048
	// A page is sorted numbers of 8 bytes: a hash, the place of its span in the volume (2 bytes), and its offset in that span (2 bytes).
	bytesPerPageHash = 8
	// volumeSpans and volumeBytes keep each record of a volume below Kafka's usual limit of 1 MB.
	volumeSpans = 4096
	volumeBytes = 32 << 20
)

// volume is many segments merged into one sorted list, which stays in Kafka and is read a page at a time.
// Its record is volumeHead, the spans and the pages, all little-endian. It never changes, but for its filter.
type volume struct {
	volumeHead

	spans []volumeSpan
	pages []pageRef
	// from and to are the offsets that it answers for in each partition. Another volume may have some of its spans too.
	from, to [Partitions]int64
	// filter has the planes that are loaded.
	filter filter
}

type volumeHead struct {
	Format               uint8
	ID                   [16]byte
	Events, Spans, Pages uint32
	// Planes are the offsets of the filter's records.
	Planes [filterPlanes]int64
}

type volumeSpan struct {
	Partition               int32
	From, To                int64
	FirstMillis, LastMillis int64
	Stamp                   Stamp
}

type pageRef struct {
	First, Last hash
	Offset      int64
}

// mergeSegments makes a volume. It gives store each page and plane, which returns the offset that it has got.
func mergeSegments(segments []*segment, store func(v *volume, part int, value []byte) (int64, error)) (_ *volume, err error) {
	v := &volume{volumeHead: volumeHead{Format: FormatVersion, Spans: uint32(len(segments))}}
	_, _ = rand.Read(v.ID[:]) // it never fails
	for _, s := range segments {
		v.spans = append(v.spans, volumeSpan{s.partition, s.from, s.to, s.first.UnixMilli(), s.last.UnixMilli(), s.stamp})
		for _, h := range s.hashes {
			if h.isEvent() {
				v.Events++
			}
		}
	}
	// One 256th at a time, since all at once would take more memory than the segments do.
	events, next := newFilter(int(v.Events)), make([]int, len(segments))
	var sorted []uint64
	for prefix := range hash(256) {
		for place, s := range segments {
			for i := &next[place]; *i < len(s.hashes) && s.hashes[*i]>>24 == prefix; *i++ {
				h := s.hashes[*i]
				if sorted = append(sorted, uint64(h)<<32|uint64(place)<<16|uint64(s.offsets[*i])); h.isEvent() {
					events.add(s.partition, h)
				}
			}
		}
		slices.Sort(sorted)
		for len(sorted) >= pageHashes || prefix == 255 && len(sorted) > 0 {
			page := sorted[:min(len(sorted), pageHashes)]
			value, _ := binary.Append(nil, binary.LittleEndian, page) // it has a fixed size
			offset, err := store(v, filterPlanes+len(v.pages), value)
			if err != nil {
				return nil, err
			}
			v.pages, sorted = append(v.pages, pageRef{hash(page[0] >> 32), hash(page[len(page)-1] >> 32), offset}), sorted[len(page):]
		}
	}
	v.Pages = uint32(len(v.pages))
	for plane := range events {
		if v.Planes[plane], err = store(v, plane, events[plane]); err != nil {
			return nil, err
		}
	}
	return v, nil
}

func (v *volume) encode() (value []byte) {
	for _, part := range []any{v.volumeHead, v.spans, v.pages} {
		value, _ = binary.Append(value, binary.LittleEndian, part) // they have fixed sizes
	}
	return value
}

// decodeVolume reports false for one that it cannot use, whose spans are then merged again.
func decodeVolume(value []byte) (*volume, bool) {
	v := new(volume)
	size, err := binary.Decode(value, binary.LittleEndian, &v.volumeHead)
	spanBytes, pageBytes := int(v.Spans)*binary.Size(volumeSpan{}), int(v.Pages)*binary.Size(pageRef{})
	if err != nil || v.Format != FormatVersion || len(value) != size+spanBytes+pageBytes {
		return nil, false
	}
	v.spans, v.pages = make([]volumeSpan, v.Spans), make([]pageRef, v.Pages)
	_, _ = binary.Decode(value[size:], binary.LittleEndian, v.spans) // the length is checked
	_, _ = binary.Decode(value[size+spanBytes:], binary.LittleEndian, v.pages)
	return v, !slices.ContainsFunc(v.spans, func(s volumeSpan) bool { return s.Partition < 0 || s.Partition >= Partitions })
}

// follows sets what the volume adds to those that end at the given offsets. It reports
// false if that is nothing, if it leaves a gap, or if it goes beyond the ledger's end.
func (v *volume) follows(archived, end [Partitions]int64) bool {
	v.from, v.to = archived, archived
	for _, s := range v.spans {
		if s.From > v.to[s.Partition] || s.To > end[s.Partition] {
			return false
		}
		v.to[s.Partition] = max(v.to[s.Partition], s.To)
	}
	return v.to != v.from
}

// has reports whether a partition may have entries here before an offset, which are from since on and have a higher stamp than after.
func (v *volume) has(partition int32, before int64, since time.Time, after Stamp) bool {
	sinceMillis := since.UnixMilli()
	return v.from[partition] < before && slices.ContainsFunc(v.spans, func(s volumeSpan) bool {
		return s.Partition == partition && s.From < before && s.LastMillis >= sinceMillis && s.Stamp > after
	})
}

// pagesOf returns the places of the pages that may have a hash.
func (v *volume) pagesOf(h hash) (from, to int) {
	from = sort.Search(len(v.pages), func(i int) bool { return v.pages[i].Last >= h })
	return from, sort.Search(len(v.pages), func(i int) bool { return v.pages[i].First > h })
}

// find visits the entries of a page that have a hash.
func (v *volume) find(page []byte, h hash, visit func(partition int32, offset int64)) {
	count := len(page) / bytesPerPageHash
	at := func(i int) uint64 { return binary.LittleEndian.Uint64(page[i*bytesPerPageHash:]) }
	for i := sort.Search(count, func(i int) bool { return hash(at(i)>>32) >= h }); i < count && hash(at(i)>>32) == h; i++ {
		s := &v.spans[uint16(at(i)>>16)]
		if offset := s.From + int64(uint16(at(i))); offset >= v.from[s.Partition] {
			visit(s.Partition, offset)
		}
	}
}
