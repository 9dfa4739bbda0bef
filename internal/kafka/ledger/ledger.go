package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"golang.org/x/sync/errgroup"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
)

const (
	defaultIndexMiB = 96
	// batchBytes keeps a batch quick to read back for one entry, and within any topic's limit.
	batchBytes = 128 << 10
)

// The index never waits for a transaction. The engine writes only steps without
// rows in one, and a discard that is aborted is made again by the next owner.
var tailReader = kafka.Reader{Uncommitted: true}

// Ledger writes a group's ledger and looks entries up in it. It is safe for
// concurrent use. Its methods make one try, and leave an outage to the caller.
type Ledger struct {
	// System names the SAP system that attempts go to. Set it before the first is added.
	System string

	group    string
	settings config.Kafka
	// instance keeps apart the entries of two instances that have the same stamp.
	instance  string
	index     index
	archiver  archiver
	histories histories
	// objects is nil unless KeepObjects has loaded it. writing is held from a decision by it until the ledger has that.
	objects atomic.Pointer[objectTable]
	writing sync.Mutex
	keeper  objectKeeper

	mu     sync.Mutex
	client sarama.Client
	// recordBytes is the most that the topic takes. It is zero until the first Sync.
	recordBytes int
	// retention is the topic's, and not positive if it keeps everything.
	retention time.Duration
	// unindexed has the events written since the last Sync began, and syncing those from before a Sync under way.
	unindexed, syncing map[hash]struct{}

	// syncTurn has room for one, and guards what follows. Unlike a mutex it can be waited for until a context ends.
	syncTurn         chan struct{}
	loaded           bool
	syncedFrom       time.Time
	next             [Partitions]int64
	nextCheckpoint   int64
	checkpointPrefix string
	state            *groupstate.State
	// epochs are those of the partitions' leaders that are known to show all records.
	epochs [Partitions]int32
}

// New returns a group's Ledger, and makes no connection. The caller must Close it.
func New(settings config.Kafka, cfg config.Ledger) *Ledger {
	return &Ledger{
		group: settings.Group, settings: settings, instance: strings.ToLower(rand.Text()[:6]),
		index:     index{maxBytes: cmp.Or(cfg.IndexMiB, defaultIndexMiB) << 20},
		unindexed: map[hash]struct{}{}, syncing: map[hash]struct{}{}, syncTurn: make(chan struct{}, 1),
	}
}

func (l *Ledger) connect() (sarama.Client, error) {
	l.mu.Lock()
	client := l.client
	l.mu.Unlock()
	if client != nil {
		return client, nil
	}
	client, err := kafka.Connect(l.settings, nil)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client == nil {
		l.client = client
	} else {
		_ = client.Close()
	}
	return l.client, nil
}

// Close ends the connections.
func (l *Ledger) Close() {
	l.mu.Lock()
	client := l.client
	l.mu.Unlock()
	if client != nil {
		_ = client.Close() // every write has had its answer
	}
}

// NewEntry returns an entry that comes after all that this Ledger has seen.
func (l *Ledger) NewEntry(event Event, outcome Outcome) *Entry {
	now := time.Now().UTC()
	stamp := l.index.nextStamp(now)
	event.First = cmp.Or(event.First, stamp)
	return &Entry{ID: strconv.FormatInt(int64(stamp), 36) + "-" + l.instance, Stamp: stamp, At: now, Event: event, Outcome: outcome}
}

// NewEntryWithoutRows is NewEntry for a step in an event's life that is no attempt.
func (l *Ledger) NewEntryWithoutRows(event Event, outcome Outcome) *Entry {
	entry := l.NewEntry(event, outcome)
	if outcome != Ignored && (len(event.Key) > 0 || outcome != Dead && outcome != Retrying) {
		return entry
	}
	// Only the first is indexed. Each of a source's heartbeats would otherwise read all before it.
	h, in := eventHash(event.Digest), l.index.view()
	if !l.awaitsIndex(h) && !l.index.has(&in, PartitionOf(event.Key), h) {
		entry.TellsAge = true
		l.mu.Lock()
		defer l.mu.Unlock()
		l.unindexed[h] = struct{}{}
	}
	return entry
}

// Batch is entries that are written together.
type Batch struct {
	ledger  *Ledger
	records [Partitions][]kafka.Record
	events  []hash
}

// NewBatch returns an empty batch.
func (l *Ledger) NewBatch() *Batch { return &Batch{ledger: l} }

// Add encodes an entry as it is now. It refuses an attempt whose answer might not fit the topic.
func (b *Batch) Add(entry *Entry) error {
	record := entry.Record(b.ledger.group)
	// Also where this instance leaves nothing out, since another may.
	record.Headers = append(record.Headers, entry.writesHeader(b.ledger.System))
	b.ledger.mu.Lock()
	limit := b.ledger.recordBytes
	b.ledger.mu.Unlock()
	// The results of many items compress to little, and those of few are little.
	size := record.Size() + min(64*len(entry.Items), packAbove) + len(entry.Items) + holdBytes*(len(entry.Objects)+len(entry.Steps)) + 4096
	for _, item := range entry.Items {
		if item.IsChange() {
			size += holdBytes
		}
	}
	if entry.Outcome == Sending && limit > 0 && size > limit {
		return fmt.Errorf("the event's rows need %d bytes in the ledger, and %s has max.message.bytes=%d", size, record.Topic, limit)
	}
	b.records[record.Partition] = append(b.records[record.Partition], record)
	b.events = append(b.events, eventHash(entry.Event.Digest))
	return nil
}

// Write returns once all in-sync replicas have the entries. After an error, the next call goes on with the rest.
func (b *Batch) Write(ctx context.Context) error {
	l := b.ledger
	client, err := l.connect()
	if err != nil {
		return err
	}
	var partitions errgroup.Group
	for i := range b.records {
		if len(b.records[i]) > 0 {
			partitions.Go(func() error { return appendAll(ctx, client, &b.records[i]) })
		}
	}
	err = partitions.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, event := range b.events {
		l.unindexed[event] = struct{}{}
	}
	return err
}

// appendAll takes the records off the list as they are written.
func appendAll(ctx context.Context, client sarama.Client, records *[]kafka.Record) error {
	for rest := *records; len(rest) > 0; rest = *records {
		count, size := 1, rest[0].Size()
		for ; count < len(rest) && size+rest[count].Size() <= batchBytes; count++ {
			size += rest[count].Size()
		}
		if err := kafka.Append(ctx, client, rest[:count]...); err != nil {
			return err
		}
		*records = rest[count:]
	}
	return nil
}

// Sync makes the index cover every entry that any instance had written when it was called.
func (l *Ledger) Sync(ctx context.Context) error { return l.SyncSince(ctx, time.Now()) }

// SyncSince is Sync, unless one has begun since the given time.
func (l *Ledger) SyncSince(ctx context.Context, asked time.Time) error {
	return l.withSyncTurn(ctx, func(client sarama.Client) error {
		if l.syncedFrom.After(asked) {
			return nil
		}
		return l.sync(ctx, client)
	})
}

// Maintain keeps the index and its checkpoints current, so that no Sync has much to read. Call it every second.
func (l *Ledger) Maintain(ctx context.Context) error {
	return l.withSyncTurn(ctx, func(client sarama.Client) error {
		if err := l.sync(ctx, client); err != nil {
			return err
		}
		return l.saveCheckpoints(ctx, client)
	})
}

func (l *Ledger) withSyncTurn(ctx context.Context, work func(sarama.Client) error) error {
	select {
	case l.syncTurn <- struct{}{}:
		defer func() { <-l.syncTurn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	client, err := l.connect()
	if err != nil {
		return err
	}
	return work(client)
}

func (l *Ledger) sync(ctx context.Context, client sarama.Client) error {
	began := time.Now()
	l.mu.Lock()
	for event := range l.unindexed {
		l.syncing[event] = struct{}{}
	}
	clear(l.unindexed)
	l.mu.Unlock()
	if l.archiver.lost.Swap(false) || !l.loaded {
		l.loaded = false
		l.objects.Store(nil) // loading passes over records
		l.histories.clear()
		settings, err := kafka.TopicSettings(client, Topic(l.group))
		if err != nil {
			return err
		}
		millis, _ := strconv.ParseInt(settings["retention.ms"], 10, 64) // zero if the cluster does not tell
		l.mu.Lock()
		l.recordBytes, l.retention = kafka.MessageLimit(settings), time.Duration(min(millis, math.MaxInt64/1_000_000))*time.Millisecond
		l.mu.Unlock()
		if err := l.load(ctx, client); err != nil {
			return err
		}
		l.loaded = true
	}
	follow, err := l.follower(ctx)
	if err != nil {
		return err
	}
	for partition := range int32(Partitions) {
		if err := l.readTail(ctx, client, partition, l.saving(ctx, client, follow)); err != nil {
			l.loaded = !errors.Is(err, sarama.ErrOffsetOutOfRange)
			return err
		}
	}
	l.index.caughtUp()
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.syncing)
	l.syncedFrom = began
	return nil
}

// readTail reads a partition to its end. Until its followers have caught up, a new leader hides the last
// records that the former one confirmed. A fetch does not show that, but the leader refuses to name its end meanwhile.
func (l *Ledger) readTail(ctx context.Context, client sarama.Client, partition int32, add func(*kafka.Record) error) (err error) {
	topic := Topic(l.group)
	for {
		if l.next[partition], err = tailReader.Scan(ctx, client, topic, partition, l.next[partition], kafka.ToStable, add); err != nil {
			return err
		}
		_, epoch, err := client.LeaderAndEpoch(topic, partition)
		if err != nil || epoch == l.epochs[partition] {
			return err
		}
		if _, err := kafka.Offset(ctx, client, topic, partition, sarama.OffsetNewest); err != nil {
			return err
		}
		l.epochs[partition] = epoch
	}
}

// MayKnow reports, without a call, whether the ledger may have a Past of an event.
// It is sure of what this Ledger has written, and of what others wrote before the last Sync.
func (l *Ledger) MayKnow(event *Event) bool {
	h := eventHash(event.Digest)
	return l.awaitsIndex(h) || l.index.mayHave(PartitionOf(event.Key), h)
}

func (l *Ledger) awaitsIndex(event hash) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, unindexed := l.unindexed[event]
	_, syncing := l.syncing[event]
	return unindexed || syncing
}

// Reach returns the time since which the index has every entry, or zero while it has none.
func (l *Ledger) Reach() time.Time { return l.index.reach() }

// Keeps reports whether retention has removed no entry since a time.
func (l *Ledger) Keeps(since time.Time) bool {
	l.index.mu.RLock()
	expired := l.index.expired
	l.index.mu.RUnlock()
	l.mu.Lock()
	retention := l.retention
	l.mu.Unlock()
	reach := l.Reach()
	// The index still names entries that have expired since it was loaded.
	if retention > 0 && !reach.IsZero() && time.Since(reach) > retention {
		return time.Since(since) < retention
	}
	return !expired || !reach.IsZero() && reach.Before(since)
}

// ReadsPerThousand is how often a thousand new events have to read the archive to learn that they are new. More memory lowers it.
func (l *Ledger) ReadsPerThousand() int {
	in := l.index.view()
	return in.falseAlarms()
}
