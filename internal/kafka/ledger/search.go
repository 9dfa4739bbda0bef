package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// entryReader asks for little, since the entries that are wanted may lie far apart.
var entryReader = kafka.Reader{Uncommitted: true, PageBytes: 32 << 10}

// search asks for the entries that have a hash. It also gets those that share it by chance.
type search struct {
	hash hash
	// partitions is nil for all.
	partitions []int32
	// Entries from before since may be left out.
	since time.Time
	// from leaves out the entries before it, and kept stand in for those.
	from Position
	kept []*Entry
	// thin, which may be nil, drops entries while very many are loaded.
	thin func([]*Entry) []*Entry
	// limit is how many of the newest are read in each partition. It may grow up to most, unless that is zero.
	limit, most int
	// seen, which may be nil, learns of each entry as it is loaded.
	seen func(*Entry)
	// recent leaves the archive out.
	recent bool

	// found is in the order of stamps. An answer stands in place of the entry that it completes.
	found []*Entry
	// thinned is how many thin has left.
	thinned int
	// more says that the limit has left entries out.
	more bool
	// cutAtErased says that newer entries may be among those: an erased entry is written again behind them.
	cutAtErased bool
	// cuts has, for each partition in which the limit was reached, the oldest offset that is read.
	cuts Position
	// cutStamps are those of the entries there.
	cutStamps [Partitions]Stamp
	// asked are the volumes that have been read, and archived has the offsets that they gave, newest first.
	asked    []*volume
	archived [Partitions][]int64
}

func (s *search) inPartitions() []int32 {
	if s.partitions == nil {
		return allPartitions
	}
	return s.partitions
}

var allPartitions = func() (all []int32) {
	for partition := range int32(Partitions) {
		all = append(all, partition)
	}
	return all
}()

// searchUntil runs the searches in memory. Those that lack what they need go on: with a higher limit
// if that has left entries out, and otherwise back through the archive.
func (l *Ledger) searchUntil(ctx context.Context, searches []*search, enough func(i int) bool) error {
	in := l.index.view()
	if in.loading {
		return errors.New("the ledger's index is being loaded")
	}
	client, err := l.connect()
	if err != nil {
		return err
	}
	open := make([]int, len(searches))
	for i := range open {
		open[i] = i
	}
	for len(open) > 0 {
		round := make([]*search, len(open))
		for n, i := range open {
			round[n] = searches[i]
		}
		if err := l.search(ctx, client, &in, round); err != nil {
			return err
		}
		var next []int
		var deeper []*descent
		for _, i := range open {
			s := searches[i]
			done := !s.cutAtErased && enough(i)
			if s.more && s.limit != s.most && !done {
				s.limit, next = 8*s.limit, append(next, i)
			} else if !s.recent && len(s.asked) < len(in.volumes) && (!done || len(s.found) > 0) {
				d := &descent{search: s, place: i}
				if deeper = append(deeper, d); done {
					// A volume may have newer entries than those found: from another partition, or behind an erased one.
					d.after = s.found[0].Stamp
				}
			}
		}
		if err := l.descend(ctx, client, &in, deeper); err != nil {
			return err
		}
		for _, d := range deeper {
			if d.gained {
				next = append(next, d.place)
			}
		}
		open = next
	}
	return nil
}

// descent is a search on its way back through the volumes, to the next that has entries for it.
type descent struct {
	*search

	place int
	// after passes over the volumes that have no higher stamp.
	after  Stamp
	gained bool
}

func (d *descent) needs(in *view, v *volume) bool {
	return slices.ContainsFunc(d.inPartitions(), func(p int32) bool {
		return d.cuts[p] == 0 && v.to[p] > d.from[p] && (!d.hash.isEvent() || v.filter.mayHave(p, d.hash)) && v.has(p, in.partitions[p].start(), d.since, d.after)
	})
}

func (l *Ledger) descend(ctx context.Context, client sarama.Client, in *view, descents []*descent) error {
	for _, v := range slices.Backward(in.volumes) {
		var asking []*descent
		var hashes []hash
		for _, d := range descents {
			// Each gain has all entries read again, so a long search takes all volumes at once.
			if (!d.gained || d.limit >= longHistory) && !slices.Contains(d.asked, v) && d.needs(in, v) {
				d.asked, asking, hashes = append(d.asked, v), append(asking, d), append(hashes, d.hash)
			}
		}
		if len(asking) == 0 {
			continue
		}
		err := l.findIn(ctx, client, v, hashes, func(i int, partition int32, offset int64) {
			if d := asking[i]; offset >= d.from[partition] && offset < in.partitions[partition].start() && slices.Contains(d.inPartitions(), partition) {
				d.archived[partition], d.gained = append(d.archived[partition], offset), true
			}
		})
		if err != nil {
			return err
		}
		for _, d := range asking {
			for _, offsets := range d.archived {
				slices.SortFunc(offsets, func(a, b int64) int { return cmp.Compare(b, a) })
			}
		}
	}
	return nil
}

// search serves many searches in one sweep of each partition.
func (l *Ledger) search(ctx context.Context, client sarama.Client, in *view, searches []*search) error {
	for _, s := range searches {
		s.found, s.thinned, s.cutAtErased, s.cuts, s.cutStamps = slices.Clone(s.kept), 0, false, Position{}, [Partitions]Stamp{}
	}
	for _, partition := range allPartitions {
		wanted := l.wantedIn(in, partition, searches)
		offsets := make([]int64, len(wanted))
		for i := range wanted {
			offsets[i] = wanted[i].offset
		}
		err := Reader{client, l.group}.readEach(ctx, partition, slices.Compact(offsets), func(record *kafka.Record) error {
			entry, err := Decode(record)
			if err != nil {
				return err
			}
			for ; len(wanted) > 0 && wanted[0].offset <= record.Offset; wanted = wanted[1:] {
				if wanted[0].offset == record.Offset {
					wanted[0].by.add(entry, partition, record.Offset)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, s := range searches {
		s.found, s.more = slices.DeleteFunc(latestOfEach(s.found), s.isBehindACut), s.cuts != Position{}
	}
	return nil
}

type want struct {
	offset int64
	by     *search
}

// wantedIn returns what the searches must read of a partition, in its order, and sets their cuts.
func (l *Ledger) wantedIn(in *view, partition int32, searches []*search) (wanted []want) {
	for _, s := range searches {
		if !slices.Contains(s.inPartitions(), partition) {
			continue
		}
		offsets, archived := l.index.find(in, partition, s, s.limit), s.archived[partition]
		if offsets = append(offsets, archived[:min(len(archived), s.limit-len(offsets))]...); len(offsets) == s.limit {
			s.cuts[partition] = offsets[len(offsets)-1]
		}
		for _, offset := range offsets {
			wanted = append(wanted, want{offset, s})
		}
	}
	slices.SortFunc(wanted, func(a, b want) int { return cmp.Compare(a.offset, b.offset) })
	return wanted
}

func (s *search) add(entry *Entry, partition int32, offset int64) {
	if s.found = append(s.found, entry); s.seen != nil {
		s.seen(entry)
	}
	if s.thin != nil && len(s.found) > 2*s.thinned+longHistory {
		s.found = s.thin(s.found)
		s.thinned = len(s.found)
	}
	switch {
	case offset != s.cuts[partition] || offset == 0:
	case entry.IsErased():
		s.cutAtErased = true
	case entry.At.Before(s.since):
		s.cuts[partition] = 0
	default:
		s.cutStamps[partition] = entry.Stamp
	}
}

// isBehindACut reports whether another partition may have newer entries that the limit has left out. The entry could then pass for the newest.
func (s *search) isBehindACut(entry *Entry) bool {
	others := s.cutStamps
	if !entry.IsErased() { // which is written again, behind newer ones of its own partition too
		others[PartitionOf(entry.Event.Key)] = 0
	}
	return entry.Stamp < slices.Max(others[:])
}

// readEach visits the records at sorted offsets. It passes over those that compaction or retention has removed.
func (r Reader) readEach(ctx context.Context, partition int32, offsets []int64, visit func(*kafka.Record) error) (err error) {
	for len(offsets) > 0 && err == nil {
		const nearBy = 64
		reader := entryReader
		if len(offsets) == 1 || offsets[1]-offsets[0] > nearBy {
			reader.PageBytes = kafka.Few.PageBytes // The rest of a page would be unpacked for nothing.
		}
		var page kafka.Page
		page, err = reader.Fetch(ctx, r.Client, Topic(r.Group), partition, offsets[0])
		if errors.Is(err, sarama.ErrOffsetOutOfRange) {
			page.Next, err = kafka.Offset(ctx, r.Client, Topic(r.Group), partition, sarama.OffsetOldest)
		}
		if err == nil && page.Next <= offsets[0] {
			// A new leader may need a moment to show all that was written.
			return errors.New("the broker does not have an entry of the ledger that it had before")
		}
		for i := range page.Records {
			record := &page.Records[i]
			if _, wanted := slices.BinarySearch(offsets, record.Offset); wanted && record.Value != nil {
				if err := visit(record); err != nil {
					return err
				}
			}
		}
		passed, _ := slices.BinarySearch(offsets, page.Next)
		offsets = offsets[passed:]
	}
	return err
}

// latestOfEach sorts entries by stamp, and keeps the latest version of each.
func latestOfEach(entries []*Entry) []*Entry {
	slices.SortFunc(entries, latestFirst)
	return slices.CompactFunc(entries, func(a, b *Entry) bool { return a.ID == b.ID })
}

// latestFirst orders entries by stamp, and those with one ID as: erased, answered, unanswered.
func latestFirst(a, b *Entry) int {
	rank := func(e *Entry) int {
		if e.Outcome == Sending {
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(a.Stamp, b.Stamp), cmp.Compare(a.ID, b.ID), b.Erased.Compare(a.Erased), rank(a)-rank(b))
}
