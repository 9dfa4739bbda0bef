package ops

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// Import says how a Spring Kafka dead-letter topic becomes the adapter's dead letters.
type Import struct {
	Order journal.Order
	// From is Spring's topic.
	From string
	// Topics are those that the adapter reads, or will. Those it has read before need not be named.
	Topics []string
	// Into, if set, takes the place of the topic that a record's headers name.
	Into string
	// WithObjects lets a replay write the insurance object too, which may set it back.
	WithObjects bool
	// ReplayedSince, if set, takes again what was replayed since then, for SAP was restored.
	ReplayedSince time.Time
	DryRun        bool
}

// Imported is the account of every record that an import read.
type Imported struct {
	Read int `json:"read"`
	New  int `json:"new"`
	// Known were imported before, or are repeats within Spring's topic.
	Known    int        `json:"known"`
	Unusable []Unusable `json:"unusable"`
}

// Unusable is a record of Spring's topic that was not imported.
type Unusable struct {
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Key       string `json:"key"`
	Problem   string `json:"problem"`
}

// importBytes is how much payload an import holds before it writes.
const importBytes = 8 << 20

type importer struct {
	Import

	group   *Group
	result  Imported
	known   map[origin]fingerprint
	targets map[string]*target
	ids     []journal.ID
	letters []springLetter
	bytes   int
}

// fingerprint tells a repeat from another event that claims the same origin.
// The value is known only within one run.
type fingerprint struct {
	key   string
	value *[sha256.Size]byte
}

// keyPrint is as much of a key as the history is sure to keep.
func keyPrint(key string) string { return fmt.Sprintf("%.60s", strings.ToValidUTF8(key, "\uFFFD")) }

// Import queues the dead letters that are not yet known, and may be repeated at any time.
// They show as dead letters at once, whether or not an adapter runs.
func (g *Group) Import(ctx context.Context, job Import) (Imported, error) {
	run := &importer{Import: job, group: g, result: Imported{Unusable: []Unusable{}}, targets: map[string]*target{}}
	partitions, err := run.prepare(ctx)
	if err != nil {
		return run.result, err
	}
	for partition := range partitions {
		unread := newTail(job.From, partition)
		if err := unread.read(ctx, g.client, true, func(record *kafka.Record) error { return run.take(ctx, record) }); err != nil {
			return run.result, err
		}
	}
	err = run.flush(ctx)
	return run.result, err
}

func (m *importer) prepare(ctx context.Context) (partitions int32, err error) {
	if _, err := Stamp(m.Order); err != nil {
		return 0, err
	}
	m.Order.Why = cmp.Or(m.Order.Why, "import from "+m.From)
	g := m.group
	err = g.with(ctx, needJournals|needHistory|needAll, func() error {
		m.Topics, m.known = slices.Clone(m.Topics), g.importedBefore(m.ReplayedSince)
		for route := range g.views {
			if route.Consumer == "" {
				m.Topics = append(m.Topics, route.Topic)
			}
		}
		m.Topics = slices.Compact(slices.Sorted(slices.Values(m.Topics)))
		if partitions, err = g.partitions(m.From); err == nil && partitions == 0 {
			return &Refusal{Message: fmt.Sprintf("topic %s does not exist; Spring Kafka names a dead-letter topic T-dlt, or T.DLT before 3.3", m.From), NotFound: true}
		}
		return cmp.Or(err, oneOf("topic", m.Into, m.Topics))
	})
	return partitions, err
}

// importedBefore returns the imported events that are parked, or that the history knows.
func (g *Group) importedBefore(replayedSince time.Time) map[origin]fingerprint {
	known := map[origin]fingerprint{}
	for _, line := range g.history.lines {
		if !line.id.Position.Imported() || line.id.Consumer != "" || !line.outcome.TookEffect() {
			continue
		}
		if line.verb == journal.Replay && !replayedSince.IsZero() && line.millis >= replayedSince.UnixMilli() {
			delete(known, originOf(line.id))
		} else {
			known[originOf(line.id)] = fingerprint{key: keyPrint(line.key)}
		}
	}
	for at := range g.matching(Filter{Consumer: Adapter, State: AnyState}) {
		if at.Position.Imported() {
			known[originOf(at.id())] = fingerprint{key: keyPrint(at.Key())}
		}
	}
	return known
}

func (m *importer) take(ctx context.Context, record *kafka.Record) error {
	m.result.Read++
	unusable := func(format string, args ...any) error {
		m.result.Unusable = append(m.result.Unusable, Unusable{record.Partition, record.Offset, string(record.Key), fmt.Sprintf(format, args...)})
		return nil
	}
	letter, err := readSpring(record)
	if err != nil {
		return unusable("%v", err)
	}
	from := &letter.origin
	if from.topic = cmp.Or(m.Into, from.topic); !slices.Contains(m.Topics, from.topic) {
		return unusable("it comes from %.249q, and the adapter reads %s; for a renamed topic, name the one to import into", from.topic, strings.Join(m.Topics, ", "))
	}
	own := fingerprint{keyPrint(string(record.Key)), new(sha256.Sum256(record.Value))}
	if other, seen := m.known[*from]; seen {
		if other.key != own.key || (other.value != nil && *other.value != *own.value) {
			return unusable("another event, with key %q, also came from %s offset %d; publish this one to the source topic again", other.key, partitionName(from.topic, from.partition), from.offset)
		}
		m.known[*from] = own
		m.result.Known++
		return nil
	}
	into, err := m.target(ctx, from.topic)
	if err != nil {
		return err
	}
	if size := letter.event.Size(); size > into.messageBytes {
		return unusable("it has %d bytes, and %s takes %d", size, from.topic, into.messageBytes)
	}
	partition, err := into.partition(ctx, record.Key, from.partition)
	if err != nil {
		return err
	}
	m.known[*from] = own
	m.ids, m.letters = append(m.ids, from.importedID(partition)), append(m.letters, letter)
	// The letter keeps its whole record in memory, stack trace and all.
	if m.bytes += record.Size(); m.bytes > importBytes {
		return m.flush(ctx)
	}
	return nil
}

func (m *importer) target(ctx context.Context, topic string) (into *target, err error) {
	if into = m.targets[topic]; into == nil {
		into, err = m.group.openTarget(ctx, topic, !m.DryRun)
		m.targets[topic] = into
	}
	return into, err
}

func (m *importer) flush(ctx context.Context) error {
	ids, letters, now := m.ids, m.letters, time.Now().UTC()
	m.ids, m.letters, m.bytes = nil, nil, 0
	if m.DryRun {
		m.result.New += len(ids)
		return nil
	}
	orders := &batch{group: m.group, order: m.Order, verb: journal.Inject, ids: ids, request: func(i int) journal.Request {
		letter := &letters[i]
		letter.failure.At = now
		return journal.Request{Event: letter.event, Status: &journal.Status{
			State: journal.Dead, Version: 1, Attempts: letter.attempts, Failures: []journal.Failure{letter.failure}, Late: !m.WithObjects,
		}}
	}}
	err := orders.run(ctx)
	m.result.New += orders.progress.Queued
	return err
}
