package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/IBM/sarama"
	"golang.org/x/sync/errgroup"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// The archive is the volumes on the checkpoint topic. A segment leaves memory only once a volume has it,
// so the index reaches as far back as the ledger whatever its size: less memory only means more reads.

const (
	// volumePartition has a record for each volume, and pagePartition their pages and filters.
	volumePartition, pagePartition = 1 + shards, 2 + shards
	checkpointPartitions           = 3 + shards
	// readsAtOnce is how many pages are asked for without waiting.
	readsAtOnce = 8
)

// pageReader gets one batch, and each page is one.
var pageReader = kafka.Reader{Uncommitted: true, PageBytes: 1}

var (
	errArchiveLost = errors.New("the ledger's index has lost records, and is being rebuilt")
	errOvertaken   = errors.New("another instance is writing the volume")
)

// archiver is what the writer of volumes needs.
type archiver struct {
	// lost has the next Sync load the index anew.
	lost atomic.Bool
	// broken has the IDs of the volumes that lack a record.
	broken sync.Map
	// tried is what had no volume at the last try of a Sync to write one. It belongs to the holder of syncTurn.
	tried int

	// mu guards what follows, the checkpointPrefix, and the choice of volumes.
	mu sync.Mutex
	// end is that of the pagePartition at the last look.
	end int64
}

// Archive writes a volume when one is due, unless another instance does. That takes
// some seconds, and holds up no other method. Call it every second.
func (l *Ledger) Archive(ctx context.Context) error {
	if l.index.unarchivedBytes() <= l.index.dueBytes() {
		return nil
	}
	client, err := l.connect()
	if err != nil {
		return err
	}
	return l.archive(ctx, client, true)
}

// archiveOverdue is for a Sync that reads faster than Archive is called, or where nobody calls that.
// It fails rather than let the index forget or outgrow its memory.
func (l *Ledger) archiveOverdue(ctx context.Context, client sarama.Client) error {
	bytes := l.index.unarchivedBytes()
	full := bytes > l.index.maxBytes
	if !full && (bytes <= l.index.dueBytes()*3/2 || bytes == l.archiver.tried) {
		return nil
	}
	l.archiver.tried = bytes
	if err := l.archive(ctx, client, false); err != nil && full {
		return fmt.Errorf("the ledger's index has filled ledger.index_mib, and cannot move its older part to Kafka "+
			"(%s needs %d partitions, and a restart makes it anew if it is missing): %w", CheckpointTopic(l.group), checkpointPartitions, err)
	}
	return nil
}

// archive leaves the work to another instance that is at it, if it may wait.
func (l *Ledger) archive(ctx context.Context, client sarama.Client, mayWait bool) error {
	a, topic := &l.archiver, CheckpointTopic(l.group)
	a.mu.Lock()
	defer a.mu.Unlock()
	volumes, archived, err := l.readVolumes(ctx, client)
	if err != nil {
		return err
	}
	if !l.index.setVolumes(volumes, archived) {
		a.lost.Store(true)
		return errArchiveLost
	}
	segments := l.index.dueSegments()
	if len(segments) == 0 {
		return nil
	}
	seen := a.end
	if a.end, err = kafka.Offset(ctx, client, topic, pagePartition, sarama.OffsetNewest); err != nil || mayWait && a.end != seen {
		return err
	}
	first := true
	v, err := mergeSegments(segments, func(v *volume, part int, value []byte) (int64, error) {
		offset, err := kafka.AppendAt(ctx, client, kafka.Record{Topic: topic, Partition: pagePartition, Key: v.partKey(part), Value: value})
		if err == nil && first && mayWait && offset != a.end {
			err = errOvertaken
		}
		first, a.end = false, offset+1
		return offset, err
	})
	if errors.Is(err, errOvertaken) {
		return nil
	} else if err != nil {
		return err
	}
	key := fmt.Appendf(nil, "%s%x", l.checkpointPrefix, v.ID)
	if err := kafka.Append(ctx, client, kafka.Record{Topic: topic, Partition: volumePartition, Key: key, Value: v.encode()}); err != nil {
		return err
	}
	if volumes, archived, err = l.readVolumes(ctx, client); err == nil {
		l.index.setVolumes(volumes, archived)
	}
	return err
}

// partKey names a plane or, from filterPlanes on, a page.
func (v *volume) partKey(part int) []byte { return fmt.Appendf(nil, "%x/%d", v.ID, part) }

// readVolumes returns those that cover the ledger without a gap from its oldest record on, and the offsets at which they end.
func (l *Ledger) readVolumes(ctx context.Context, client sarama.Client) (volumes []*volume, archived [Partitions]int64, err error) {
	topic := CheckpointTopic(l.group)
	count, err := kafka.Partitions(client, topic)
	if err == nil && count >= checkpointPartitions {
		_, err = checkpointReader.Scan(ctx, client, topic, volumePartition, sarama.OffsetOldest, kafka.ToStable, func(record *kafka.Record) error {
			if v, ok := decodeVolume(record.Value); ok && strings.HasPrefix(string(record.Key), l.checkpointPrefix) {
				volumes = append(volumes, v)
			}
			return nil
		})
	}
	if errors.Is(err, sarama.ErrUnknownTopicOrPartition) {
		err = nil // it can be rebuilt, and may have been lost or left out of a mirror
	}
	var end [Partitions]int64
	for partition := int32(0); partition < Partitions && err == nil; partition++ {
		if archived[partition], err = kafka.Offset(ctx, client, Topic(l.group), partition, sarama.OffsetOldest); err == nil {
			end[partition], err = kafka.Offset(ctx, client, Topic(l.group), partition, sarama.OffsetNewest)
		}
	}
	var oldestPage int64
	if err == nil && len(volumes) > 0 {
		oldestPage, err = kafka.Offset(ctx, client, topic, pagePartition, sarama.OffsetOldest)
	}
	if err != nil {
		return nil, archived, err
	}
	volumes = slices.DeleteFunc(volumes, func(v *volume) bool {
		_, broken := l.archiver.broken.Load(v.ID)
		if broken || len(v.pages) > 0 && v.pages[0].Offset < oldestPage || !v.follows(archived, end) {
			return true
		}
		archived = v.to
		return false
	})
	return volumes, archived, l.loadFilters(ctx, client, volumes)
}

// loadFilters gives the volumes as many planes as fit, and reads those that are not in memory yet.
func (l *Ledger) loadFilters(ctx context.Context, client sarama.Client, volumes []*volume) error {
	room := l.index.maxBytes - l.index.dueBytes()
	for range filterPlanes {
		for _, v := range slices.Backward(volumes) {
			if room -= planeBytes(int(v.Events)); room >= 0 {
				v.filter = append(v.filter, nil)
			}
		}
	}
	loaded := map[[16]byte]filter{}
	for _, v := range l.index.view().volumes {
		loaded[v.ID] = v.filter
	}
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(readsAtOnce)
	for _, v := range volumes {
		for plane := copy(v.filter, loaded[v.ID]); plane < len(v.filter); plane++ {
			readers.Go(func() error {
				value, err := l.readPart(ctx, client, v, plane, v.Planes[plane])
				v.filter[plane] = slices.Clone(value) // a response's buffer may be far larger
				return err
			})
		}
	}
	return readers.Wait()
}

func (l *Ledger) readPart(ctx context.Context, client sarama.Client, v *volume, part int, offset int64) ([]byte, error) {
	page, err := pageReader.Fetch(ctx, client, CheckpointTopic(l.group), pagePartition, offset)
	switch {
	case err == nil && len(page.Records) == 0:
		return nil, errors.New("the broker does not have a page of the ledger's index yet") // a new leader may need a moment
	case err == nil && slices.Equal(page.Records[0].Key, v.partKey(part)):
		return page.Records[0].Value, nil
	case err == nil, errors.Is(err, sarama.ErrOffsetOutOfRange):
		l.archiver.broken.Store(v.ID, true)
	case !errors.Is(err, sarama.ErrUnknownTopicOrPartition):
		return nil, err
	}
	l.archiver.lost.Store(true)
	return nil, errors.Join(errArchiveLost, err)
}

// findIn visits the entries that a volume has for each of some hashes, and reads each page once.
func (l *Ledger) findIn(ctx context.Context, client sarama.Client, v *volume, hashes []hash, visit func(i int, partition int32, offset int64)) error {
	askers := map[int][]int{}
	for i, h := range hashes {
		for page, to := v.pagesOf(h); page < to; page++ {
			askers[page] = append(askers[page], i)
		}
	}
	var mu sync.Mutex
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(readsAtOnce)
	for page, asking := range askers {
		readers.Go(func() error {
			value, err := l.readPart(ctx, client, v, filterPlanes+page, v.pages[page].Offset)
			mu.Lock()
			defer mu.Unlock()
			for _, i := range asking {
				v.find(value, hashes[i], func(partition int32, offset int64) { visit(i, partition, offset) })
			}
			return err
		})
	}
	return readers.Wait()
}
