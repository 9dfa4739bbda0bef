package ledger

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// Attempt is an entry with rows, and where it is in its partition.
type Attempt struct {
	*Entry

	Offset int64
}

// Time is when an attempt got its answer, or else when the entry was made.
func (e *Entry) Time() time.Time { return cmp.Or(e.Ended, e.At) }

// Query selects attempts.
type Query struct {
	// From (inclusive) and To (exclusive) apply to Entry.Time. Either may be zero.
	From, To time.Time
	// Term, unless it is zero, leaves out most attempts that lack it.
	Term Term
	// Fields, unless nil, are all that is needed of the items besides their identity, action and amount. Other rows are then empty.
	Fields []string
}

// Covers reports whether a time is within the query's.
func (q Query) Covers(at time.Time) bool {
	return !at.Before(q.From) && (q.To.IsZero() || at.Before(q.To))
}

// Attempts shows the attempts that have items or steps, one call at a time: the erased ones first, then the answered ones of
// all partitions in the order of time. Those with no answer come late. An answer or an erased entry replaces the
// earlier ones with its ID, but a record that a lost reply of Kafka's has doubled is shown twice.
func (r Reader) Attempts(ctx context.Context, query Query, visit func(Attempt) error) error {
	partitions, err := r.partitions()
	if err != nil || partitions == nil {
		return err
	}
	since := query.From.Add(-clockSkew)
	erased, err := r.lookUpTerm(ctx, erasedTerm, since)
	if err != nil {
		return err
	}
	var found *lookUp
	if query.Term != (Term{}) {
		if found, err = r.lookUpTerm(ctx, query.Term, since); err != nil {
			return err
		}
	}
	if query.Term.Field == Key {
		partitions = []int32{PartitionOf([]byte(query.Term.Value))}
	}
	return inOrder(ctx, partitions, visit, func(ctx context.Context, partition int32, visit func(Attempt) error) error {
		return query.show(ctx, erased, partition, visit, func(visit func(*kafka.Record) error) error {
			if found != nil {
				return found.read(ctx, partition, visit)
			}
			from, to, err := r.offsetsOf(ctx, partition, since, query.To)
			if err != nil {
				return err
			}
			return kafka.Aside(r.Client, func(client sarama.Client) error {
				_, err := bulkReader.Scan(ctx, client, Topic(r.Group), partition, from, to, visit)
				return err
			})
		})
	})
}

// Records returns about how many records Attempts goes through for a period.
func (r Reader) Records(ctx context.Context, from, to time.Time) (count int64, err error) {
	partitions, err := r.partitions()
	for i := 0; i < len(partitions) && err == nil; i++ {
		var first, end int64
		first, end, err = r.offsetsOf(ctx, partitions[i], from, to)
		count += end - first
	}
	return count, err
}

// offsetsOf returns the stretch that has the entries from one time to another. It goes on for a while after the
// first record that is too late: if Kafka was down at that time, that is where the answers from before were written.
func (r Reader) offsetsOf(ctx context.Context, partition int32, since, until time.Time) (from, to int64, err error) {
	topic := Topic(r.Group)
	if from, err = kafka.OffsetAt(ctx, r.Client, topic, partition, since); err != nil {
		return 0, 0, err
	}
	never := time.Now().AddDate(100, 0, 0)
	if to, err = kafka.OffsetAt(ctx, r.Client, topic, partition, cmp.Or(until, never)); err != nil {
		return 0, 0, err
	}
	page, err := entryReader.Fetch(ctx, r.Client, topic, partition, to)
	if err == nil && !until.IsZero() && len(page.Records) > 0 {
		to, err = kafka.OffsetAt(ctx, r.Client, topic, partition, page.Records[0].Time.Add(clockSkew))
	}
	return from, to, err
}

// show visits the attempts among the records that read gives, and the erased ones, which lie elsewhere.
func (q Query) show(ctx context.Context, erased *lookUp, partition int32, visit func(Attempt) error, read func(func(*kafka.Record) error) error) error {
	unmarshal, replaced := keeping(q.Fields), map[string]bool{}
	take := func(record *kafka.Record, wantErased bool) error {
		entry, err := decode(record, unmarshal)
		if err != nil || entry.Erased.IsZero() == wantErased {
			return err
		}
		if wantErased {
			replaced[entry.ID] = true
		}
		if len(entry.Items)+len(entry.Steps) == 0 || !q.Covers(entry.Time()) {
			return nil
		}
		return visit(Attempt{entry, record.Offset})
	}
	err := erased.read(ctx, partition, func(record *kafka.Record) error {
		if replaced[string(record.Key)] {
			return nil
		}
		return take(record, true)
	})
	if err != nil {
		return err
	}

	unanswered := map[string]int64{}
	err = read(func(record *kafka.Record) error {
		if record.Value == nil || replaced[string(record.Key)] {
			return nil
		}
		if is, err := isUnanswered(record); err != nil || is {
			unanswered[string(record.Key)] = record.Offset
			return err
		}
		delete(unanswered, string(record.Key))
		return take(record, false)
	})
	if err != nil {
		return err
	}
	return erased.readEach(ctx, partition, slices.Sorted(maps.Values(unanswered)), func(record *kafka.Record) error { return take(record, false) })
}

// HasEach reports whether each of some partitions of a source topic has an entry between two times.
func (r Reader) HasEach(ctx context.Context, topic string, partitions []int32, from, until time.Time) (bool, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	missing := slices.Clone(partitions)
	err := r.scan(ctx, from, until, func(_ *kafka.Record, entry *Entry) {
		if entry.Event.Topic == topic && !entry.At.Before(from) {
			if missing = slices.DeleteFunc(missing, func(p int32) bool { return p == entry.Event.Partition }); len(missing) == 0 {
				stop()
			}
		}
	})
	if len(missing) == 0 && errors.Is(err, context.Canceled) {
		err = nil
	}
	return len(missing) == 0, err
}
