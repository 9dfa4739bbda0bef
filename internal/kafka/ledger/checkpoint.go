package ledger

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// A checkpoint is a sealed segment on the checkpoint topic. Its key names the
// ledger's log, the partition and the offsets. Its value is checkpointHead, the
// hashes and the offsets, all little-endian.
type checkpointHead struct {
	Format                  uint8
	Partition               int32
	From, To                int64
	FirstMillis, LastMillis int64
	Stamp                   Stamp
	Count                   uint32
}

// checkpointsAtOnce is how many are read at a time, going back from the newest.
const checkpointsAtOnce = 32

var checkpointReader = kafka.Reader{Uncommitted: true, PageBytes: 1 << 20}

func (l *Ledger) checkpointKey(s *segment) string {
	return fmt.Sprintf("%s%d/%d-%d", l.checkpointPrefix, s.partition, s.from, s.to)
}

func encodeSegment(s *segment) []byte {
	head := checkpointHead{
		Format: FormatVersion, Partition: s.partition, From: s.from, To: s.to,
		FirstMillis: s.first.UnixMilli(), LastMillis: s.last.UnixMilli(), Stamp: s.stamp, Count: uint32(len(s.hashes)),
	}
	value, _ := binary.Append(make([]byte, 0, 64+s.bytes()), binary.LittleEndian, head) // it has a fixed size
	for _, h := range s.hashes {
		value = binary.LittleEndian.AppendUint32(value, uint32(h))
	}
	value, _ = binary.Append(value, binary.LittleEndian, s.offsets)
	return value
}

// checkpoint is a stored segment, read in place.
type checkpoint struct {
	checkpointHead

	body []byte
}

// readCheckpoint reports false for one that it cannot use, whose span is then read from the ledger.
func readCheckpoint(value []byte) (c checkpoint, ok bool) {
	size, err := binary.Decode(value, binary.LittleEndian, &c.checkpointHead)
	c.body = value[size:]
	return c, err == nil && c.Format == FormatVersion && c.Partition >= 0 && c.Partition < Partitions && len(c.body) == bytesPerHash*int(c.Count)
}

func (c *checkpoint) hash(i int) hash { return hash(binary.LittleEndian.Uint32(c.body[4*i:])) }

func (c *checkpoint) offset(i int) uint16 {
	return binary.LittleEndian.Uint16(c.body[4*int(c.Count)+2*i:])
}

func (c *checkpoint) segment() *segment {
	s := &segment{hashes: make([]hash, c.Count), offsets: make([]uint16, c.Count), span: span{
		partition: c.Partition, from: c.From, to: c.To, first: time.UnixMilli(c.FirstMillis), last: time.UnixMilli(c.LastMillis), stamp: c.Stamp,
	}}
	for i := range s.hashes {
		s.hashes[i], s.offsets[i] = c.hash(i), c.offset(i)
	}
	return s
}

// checkpointPrefix names the ledger's log. The offsets in a checkpoint mean nothing for one that was made anew, or mirrored.
func checkpointPrefix(client sarama.Client, group string) (string, error) {
	log, err := kafka.TopicID(client, Topic(group))
	return log.Cluster + "/" + log.Topic + "/", err
}

// load fills the index from the archive, the newest checkpoints that fit, and the ledger where they leave a gap.
func (l *Ledger) load(ctx context.Context, client sarama.Client) error {
	segments, err := l.restart(ctx, client)
	for partition := int32(0); partition < Partitions && err == nil; partition++ {
		err = l.loadPartition(ctx, client, partition, segments[partition])
	}
	return err
}

// restart leaves the index with only its volumes, and returns each partition's checkpoints in order.
func (l *Ledger) restart(ctx context.Context, client sarama.Client) (segments [Partitions][]*segment, err error) {
	l.archiver.mu.Lock()
	defer l.archiver.mu.Unlock()
	if l.checkpointPrefix, err = checkpointPrefix(client, l.group); err != nil {
		return segments, err
	}
	volumes, archived, err := l.readVolumes(ctx, client)
	if err != nil {
		return segments, err
	}
	all, err := l.readCheckpoints(ctx, client, l.index.maxBytes-filterBytes(volumes))
	if err != nil {
		return segments, err
	}
	oldest := archived
	if len(volumes) > 0 {
		oldest = volumes[0].from
	}
	slices.SortFunc(all, func(a, b *segment) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(b.to, a.to)) })
	l.next = archived
	for _, s := range all {
		segments[s.partition] = append(segments[s.partition], s)
	}
	for _, s := range slices.Backward(all) {
		// Of what the volumes have, only an unbroken run of checkpoints is worth loading.
		if next := &l.next[s.partition]; s.from < *next && s.to >= *next {
			*next = max(s.from, oldest[s.partition])
		}
	}
	l.index.reset(volumes, archived, l.next, oldest != [Partitions]int64{})
	return segments, nil
}

func (l *Ledger) loadPartition(ctx context.Context, client sarama.Client, partition int32, segments []*segment) error {
	end, err := kafka.Offset(ctx, client, Topic(l.group), partition, sarama.OffsetNewest)
	if err != nil {
		return err
	}
	next := l.next[partition]
	for _, s := range segments {
		if s.to <= next || s.to > end {
			continue
		}
		if _, err := tailReader.Scan(ctx, client, Topic(l.group), partition, next, s.from, l.saving(ctx, client, l.index.add)); err != nil {
			return err
		}
		l.index.adopt(s)
		next = s.to
	}
	l.next[partition] = next
	return nil
}

// readCheckpoints goes back from the newest until they fill room bytes.
func (l *Ledger) readCheckpoints(ctx context.Context, client sarama.Client, room int) (segments []*segment, err error) {
	topic := CheckpointTopic(l.group)
	oldest, err := kafka.Offset(ctx, client, topic, indexPartition, sarama.OffsetOldest)
	if errors.Is(err, sarama.ErrUnknownTopicOrPartition) {
		return nil, nil // it is only a cache, and may have been lost or left out of a mirror
	} else if err != nil {
		return nil, err
	}
	if l.nextCheckpoint, err = kafka.Offset(ctx, client, topic, indexPartition, sarama.OffsetNewest); err != nil {
		return nil, err
	}
	seen, bytes := map[string]bool{}, 0
	for to := l.nextCheckpoint; to > oldest && bytes < room; to -= checkpointsAtOnce {
		_, err := checkpointReader.Scan(ctx, client, topic, indexPartition, max(to-checkpointsAtOnce, oldest), to, func(record *kafka.Record) error {
			key := string(record.Key)
			if seen[key] || !strings.HasPrefix(key, l.checkpointPrefix) {
				return nil
			}
			if stored, ok := readCheckpoint(record.Value); ok {
				s := stored.segment()
				seen[key], segments, bytes = true, append(segments, s), bytes+s.bytes()
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return segments, nil
}

// saveCheckpoints stores the segments that were sealed here, unless another instance has been quicker.
func (l *Ledger) saveCheckpoints(ctx context.Context, client sarama.Client) error {
	l.index.mu.RLock()
	unsaved := slices.Clone(l.index.unsaved)
	l.index.mu.RUnlock()
	if len(unsaved) == 0 {
		return nil
	}
	topic, saved := CheckpointTopic(l.group), map[string]bool{}
	// A failure here only costs a second copy.
	l.nextCheckpoint, _ = checkpointReader.Scan(ctx, client, topic, indexPartition, l.nextCheckpoint, kafka.ToStable, func(record *kafka.Record) error {
		saved[string(record.Key)] = true
		return nil
	})
	for _, s := range unsaved {
		if key := l.checkpointKey(s); !saved[key] {
			if err := saveSegment(ctx, client, kafka.Record{Topic: topic, Key: []byte(key)}, s); err != nil {
				return err
			}
		}
		l.index.mu.Lock()
		s.directory = nil
		l.index.unsaved = slices.DeleteFunc(l.index.unsaved, func(other *segment) bool { return other == s })
		l.index.mu.Unlock()
	}
	return nil
}

// saveSegment writes the index last, since nobody reads a span again once that is there.
func saveSegment(ctx context.Context, client sarama.Client, record kafka.Record, s *segment) error {
	for i := range s.directory {
		record.Partition, record.Value = int32(1+i), encodeSegment(&s.directory[i])
		if err := kafka.Append(ctx, client, record); err != nil {
			return err
		}
	}
	record.Partition, record.Value = indexPartition, encodeSegment(s)
	return kafka.Append(ctx, client, record)
}

// saving wraps a function that adds records to the index. While that catches up on a long stretch, it saves
// checkpoints and volumes on its way, so that neither directories nor segments pile up in memory.
func (l *Ledger) saving(ctx context.Context, client sarama.Client, add func(*kafka.Record) error) func(*kafka.Record) error {
	const most = 8
	return func(record *kafka.Record) error {
		if l.index.unsavedDirectories() > most && l.saveCheckpoints(ctx, client) != nil {
			l.index.dropDirectories() // Posting must go on. A search then reads these spans of the ledger itself.
		}
		if err := l.archiveOverdue(ctx, client); err != nil {
			return err
		}
		return add(record)
	}
}
