package ledger

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/IBM/sarama"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// Reader reads a group's ledger by time, key or item. A group that has none yet counts as having an empty one.
type Reader struct {
	Client sarama.Client
	Group  string
}

// bulkReader is for long stretches.
var bulkReader = kafka.Reader{Uncommitted: true, PageBytes: 256 << 10, UnpackedBytes: 2 << 20}

var skippingRows = json.JoinOptions(jsonOptions,
	json.WithUnmarshalers(json.UnmarshalFromFunc(func(from *jsontext.Decoder, _ *fscd.Row) error { return from.SkipValue() })))

func withoutRows(value []byte, entry *Entry) error { return json.Unmarshal(value, entry, skippingRows) }

func (r Reader) partitions() ([]int32, error) {
	_, err := kafka.Partitions(r.Client, Topic(r.Group))
	if errors.Is(err, sarama.ErrUnknownTopicOrPartition) {
		return nil, nil
	}
	return allPartitions, err
}

// sideBySide runs work once for each number below Partitions, all at once and each with connections of its own.
func (r Reader) sideBySide(ctx context.Context, work func(context.Context, sarama.Client, int32) error) error {
	workers, ctx := errgroup.WithContext(ctx)
	for n := range int32(Partitions) {
		workers.Go(func() error {
			return kafka.Aside(r.Client, func(client sarama.Client) error { return work(ctx, client, n) })
		})
	}
	return workers.Wait()
}

// scan visits, with empty rows, the entries that were written from one time until another, or until now
// if that is zero. It leaves out those with no answer.
func (r Reader) scan(ctx context.Context, from, until time.Time, visit func(*kafka.Record, *Entry)) error {
	partitions, err := r.partitions()
	if err != nil {
		return err
	}
	topic := Topic(r.Group)
	for _, partition := range partitions {
		first, err := kafka.OffsetAt(ctx, r.Client, topic, partition, from)
		end := kafka.ToStable
		if err == nil && !until.IsZero() {
			end, err = kafka.OffsetAt(ctx, r.Client, topic, partition, until)
		}
		if err != nil {
			return err
		}
		_, err = tailReader.Scan(ctx, r.Client, topic, partition, first, end, func(record *kafka.Record) error {
			if record.Value == nil {
				return nil
			}
			if unanswered, err := isUnanswered(record); err != nil || unanswered {
				return err
			}
			entry, err := decode(record, withoutRows)
			if err == nil {
				visit(record, entry)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Extent says how far back a ledger goes.
type Extent struct {
	// Began is the time of its oldest entry, or zero.
	Began time.Time
	// Expired is the time up to which entries may have been deleted, or zero if none was.
	Expired time.Time
}

// Extent returns how far back the ledger goes.
func (r Reader) Extent(ctx context.Context) (extent Extent, err error) {
	partitions, err := r.partitions()
	if err != nil {
		return extent, err
	}
	for _, partition := range partitions {
		oldest, err := kafka.Offset(ctx, r.Client, Topic(r.Group), partition, sarama.OffsetOldest)
		if err != nil {
			return extent, err
		}
		page, err := entryReader.Fetch(ctx, r.Client, Topic(r.Group), partition, oldest)
		for err == nil && len(page.Records) == 0 && page.Next < page.End {
			page, err = entryReader.Fetch(ctx, r.Client, Topic(r.Group), partition, page.Next)
		}
		if err != nil {
			return extent, err
		}
		first := time.Now()
		if len(page.Records) > 0 {
			if first = page.Records[0].Time; extent.Began.IsZero() || first.Before(extent.Began) {
				extent.Began = first
			}
		}
		if oldest > 0 && first.After(extent.Expired) {
			extent.Expired = first
		}
	}
	return extent, nil
}

// LastBefore returns the highest offset that each share had an entry for before a time. It goes
// back until it has one for all, or to the ledger's beginning, and leaves out those that have none.
func (r Reader) LastBefore(ctx context.Context, at, began time.Time, shares []*Share) (map[*Share]int64, error) {
	last, find := map[*Share]int64{}, finder(shares)
	open := func(share *Share) bool {
		_, found := last[share]
		return !found && at.After(share.Replaced)
	}
	for step := time.Hour; !began.IsZero() && at.After(began) && slices.ContainsFunc(shares, open); at, step = at.Add(-step), 4*step {
		err := r.scan(ctx, at.Add(-step), at, func(_ *kafka.Record, entry *Entry) {
			if share := find(entry); share != nil && entry.Event.Offset >= 0 && entry.At.After(share.Replaced) && !entry.IsErased() {
				last[share] = max(last[share], entry.Event.Offset)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return last, nil
}
