package ledger

import (
	"slices"
	"sync"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// index finds the entries of an event, an insurance object or an item. It
// covers the whole group, since several keys may write one object or item.
type index struct {
	// maxBytes bounds the sealed segments and the volumes' filters. Beyond it the oldest segments that a volume has are dropped.
	maxBytes int

	mu      sync.RWMutex
	current view
	// archived is where the volumes end in each partition, and unarchived the bytes of the segments beyond that.
	archived          [Partitions]int64
	bytes, unarchived int
	// expired says that retention has removed some of the ledger.
	expired bool
	// unsaved are the segments that were sealed here and may have no checkpoint, oldest first.
	unsaved []*segment
	stamp   Stamp
}

// view is what the index consists of at one time. Its lists never change in place, so a search can keep it.
type view struct {
	partitions [Partitions]partitionIndex
	// volumes are oldest first. They have at least all that lies before the segments.
	volumes []*volume
	// loading says that the index was emptied, and has not caught up since.
	loading bool
}

type partitionIndex struct {
	sealed []*segment
	open   *openSegment
}

// start is the offset from which the segments have everything.
func (p *partitionIndex) start() int64 {
	switch {
	case len(p.sealed) > 0:
		return p.sealed[0].from
	case p.open != nil:
		return p.open.from
	default:
		return 0
	}
}

func (x *index) view() view {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.current
}

// reset empties the index. Each partition goes on at an offset up to which the volumes have it.
func (x *index) reset(volumes []*volume, archived, from [Partitions]int64, expired bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.current, x.archived, x.expired, x.unsaved = view{volumes: volumes, loading: true}, archived, expired, nil
	for partition := range x.current.partitions {
		x.current.partitions[partition].open = newOpenSegment(int32(partition), from[partition])
	}
	for _, v := range volumes {
		for _, s := range v.spans {
			x.stamp = max(x.stamp, s.Stamp)
		}
	}
	x.fit()
}

func (x *index) caughtUp() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.current.loading = false
}

// setVolumes reports false, and changes nothing, if they end before the segments begin.
func (x *index) setVolumes(volumes []*volume, archived [Partitions]int64) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	for partition, end := range archived {
		if end < x.current.partitions[partition].start() {
			return false
		}
	}
	x.current.volumes, x.archived = volumes, archived
	x.expired = x.expired || len(volumes) > 0 && volumes[0].from != [Partitions]int64{}
	x.fit()
	return true
}

// dueBytes is the share of the memory that is for segments with no volume. Filters may take all the rest.
func (x *index) dueBytes() int { return x.maxBytes / 4 }

func (x *index) unarchivedBytes() int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.unarchived
}

// dueSegments returns those for the next volume, if one is due. It leaves the newest, which retries need.
func (x *index) dueSegments() (due []*segment) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if x.unarchived <= x.dueBytes() {
		return nil
	}
	rest := x.current.partitions
	for bytes := 0; bytes < min(x.dueBytes()*3/4, volumeBytes) && len(due) < volumeSpans; {
		if s := takeOldest(&rest, func(*segment) bool { return true }); !x.isArchived(s) {
			due, bytes = append(due, s), bytes+s.bytes()
		}
	}
	return due
}

func (x *index) isArchived(s *segment) bool { return s.to <= x.archived[s.partition] }

// takeOldest removes and returns the oldest of the partitions' first segments that may be taken, or nil.
func takeOldest(partitions *[Partitions]partitionIndex, may func(*segment) bool) (oldest *segment) {
	for _, p := range partitions {
		if len(p.sealed) > 0 && may(p.sealed[0]) && (oldest == nil || p.sealed[0].last.Before(oldest.last)) {
			oldest = p.sealed[0]
		}
	}
	if oldest != nil {
		p := &partitions[oldest.partition]
		p.sealed = slices.Clone(p.sealed[1:])
	}
	return oldest
}

// add indexes a partition's next record.
func (x *index) add(record *kafka.Record) error {
	if record.Value == nil {
		return nil
	}
	entry, err := summaryOf(record)
	if err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	p := &x.current.partitions[record.Partition]
	if !p.open.takes(record.Offset) {
		x.sealBefore(record.Partition, record.Offset)
	}
	p.open.add(record.Offset, record.Key, record.Time, entry)
	x.stamp = max(x.stamp, entry.stamp)
	return nil
}

func (x *index) sealBefore(partition int32, offset int64) {
	if open := x.current.partitions[partition].open; open.from < offset {
		sealed := open.seal(offset)
		x.unsaved = append(x.unsaved, sealed)
		x.keep(sealed)
	}
}

// adopt continues a partition, which has been read up to the segment's start, with a checkpoint.
func (x *index) adopt(s *segment) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.sealBefore(s.partition, s.from)
	x.keep(s)
}

func (x *index) keep(s *segment) {
	p := &x.current.partitions[s.partition]
	p.sealed, p.open = append(p.sealed, s), newOpenSegment(s.partition, s.to)
	x.stamp = max(x.stamp, s.stamp)
	x.fit()
}

// fit counts the bytes, and drops what it may of those that are too many.
func (x *index) fit() {
	x.bytes, x.unarchived = filterBytes(x.current.volumes), 0
	for _, p := range x.current.partitions {
		for _, s := range p.sealed {
			if x.bytes += s.bytes(); !x.isArchived(s) {
				x.unarchived += s.bytes()
			}
		}
	}
	for x.bytes > x.maxBytes {
		gone := takeOldest(&x.current.partitions, x.isArchived)
		if gone == nil {
			return
		}
		x.unsaved = slices.DeleteFunc(x.unsaved, func(s *segment) bool { return s == gone && s.directory == nil })
		x.bytes -= gone.bytes()
	}
}

func filterBytes(volumes []*volume) (bytes int) {
	for _, v := range volumes {
		bytes += len(v.filter) * planeBytes(int(v.Events))
	}
	return bytes
}

func (x *index) unsavedDirectories() (count int) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, s := range x.unsaved {
		if s.directory != nil {
			count++
		}
	}
	return count
}

func (x *index) dropDirectories() {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, s := range x.unsaved {
		s.directory = nil
	}
}

// Position is an offset for each partition of the ledger.
type Position [Partitions]int64

// end returns where the entries begin that are not indexed yet.
func (x *index) end() (end Position) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for partition, p := range x.current.partitions {
		if p.open != nil {
			end[partition] = p.open.to
		}
	}
	return end
}

// find returns the newest offsets, limit at most, of a partition's entries in a view's segments that a search asks for.
func (x *index) find(in *view, partition int32, s *search, limit int) (offsets []int64) {
	x.mu.RLock() // the open segment may still grow
	defer x.mu.RUnlock()
	collect := func(offset int64) bool {
		if offset < s.from[partition] {
			return false
		}
		offsets = append(offsets, offset)
		return len(offsets) < limit
	}
	p := &in.partitions[partition]
	if p.open == nil || !p.open.find(s.hash, collect) {
		return offsets
	}
	for _, sealed := range slices.Backward(p.sealed) {
		if sealed.to <= s.from[partition] || !sealed.last.Before(s.since) && !sealed.find(s.hash, collect) {
			break
		}
	}
	return offsets
}

// count is how many entries find gives, at most limit in each partition.
func (x *index) count(in *view, s *search, limit int) (count int) {
	for _, partition := range s.inPartitions() {
		count += len(x.find(in, partition, s, limit))
	}
	return count
}

// has reports whether a view's segments may have an entry with a hash.
func (x *index) has(in *view, partition int32, h hash) bool {
	return len(x.find(in, partition, &search{hash: h}, 1)) > 0
}

// mayHave reports whether the segments or the volumes may have an event.
func (x *index) mayHave(partition int32, h hash) bool {
	in := x.view()
	start := in.partitions[partition].start()
	return in.loading || x.has(&in, partition, h) ||
		slices.ContainsFunc(in.volumes, func(v *volume) bool { return v.from[partition] < start && v.filter.mayHave(partition, h) })
}

// isNeeded reports whether a volume has entries that the segments lack.
func (in *view) isNeeded(v *volume) bool {
	return slices.ContainsFunc(allPartitions, func(p int32) bool { return v.from[p] < min(v.to[p], in.partitions[p].start()) })
}

// falseAlarms is how many pages a thousand new events have to read.
func (in *view) falseAlarms() (pages int) {
	for _, v := range in.volumes {
		if in.isNeeded(v) {
			pages += 1000 >> len(v.filter)
		}
	}
	return pages
}

// reach returns the time since which every entry is indexed, or zero for an empty index.
func (x *index) reach() time.Time {
	x.mu.RLock()
	defer x.mu.RUnlock()
	var reach time.Time
	note := func(first time.Time) {
		if !first.IsZero() && (reach.IsZero() || first.Before(reach)) {
			reach = first
		}
	}
	for partition, p := range x.current.partitions {
		if first, has := firstIn(x.current.volumes, int32(partition)); has {
			note(first)
		} else if at := slices.IndexFunc(p.sealed, func(s *segment) bool { return !s.first.IsZero() }); at >= 0 {
			note(p.sealed[at].first)
		} else if p.open != nil {
			note(p.open.first)
		}
	}
	return reach
}

// firstIn returns the time of a partition's oldest span that retention has not removed.
func firstIn(volumes []*volume, partition int32) (time.Time, bool) {
	for _, v := range volumes {
		for _, s := range v.spans {
			if s.Partition == partition && s.To > v.from[partition] && s.FirstMillis > 0 {
				return time.UnixMilli(s.FirstMillis), true
			}
		}
	}
	return time.Time{}, false
}

// nextStamp returns a stamp beyond all that have been indexed or given out.
func (x *index) nextStamp(now time.Time) Stamp {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.stamp = max(x.stamp+1, Stamp(now.UnixMicro()))
	return x.stamp
}
