package ledger

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// Reposts returns the stream.Options.Recorded of a group. An event's value is its entry, as the ledger has it.
//
// Each source partition's events lie all over the ledger. So the partitions that ask while
// one reading is under way share the next, and a repost reads the ledger twice, not once for each.
func Reposts(group string) func(context.Context, sarama.Client, journal.Scope, func(*journal.Entry) error) ([]journal.Span, error) {
	var (
		turn, mu sync.Mutex
		waiting  []*parking
	)
	return func(ctx context.Context, client sarama.Client, scope journal.Scope, park func(*journal.Entry) error) ([]journal.Span, error) {
		own := &parking{Share: Share{Scope: scope}, park: park}
		mu.Lock()
		waiting = append(waiting, own)
		mu.Unlock()
		// This wait needs no context: all partitions are of one session, and end with it.
		turn.Lock()
		defer turn.Unlock()
		if !own.served {
			mu.Lock()
			var served []*parking
			waiting = slices.DeleteFunc(waiting, func(other *parking) bool {
				if other.served = other.Plan.Since.Equal(scope.Plan.Since); other.served {
					served = append(served, other)
				}
				return other.served
			})
			mu.Unlock()
			err := Reader{client, group}.parkAll(ctx, scope.Plan.Since, served)
			for _, each := range served {
				each.err = err
			}
		}
		return own.Finished, own.err
	}
}

// parking is one source partition's call for its share.
type parking struct {
	Share

	park   func(*journal.Entry) error
	served bool
	err    error
}

func (r Reader) parkAll(ctx context.Context, since time.Time, parkings []*parking) error {
	shares := make([]*Share, len(parkings))
	for i := range parkings {
		shares[i] = &parkings[i].Share
	}
	if err := r.Select(ctx, since, shares); err != nil {
		return err
	}
	return r.entriesOf(ctx, shares, func(share int, event *Posting, record *kafka.Record) error {
		return parkings[share].park(&journal.Entry{
			Position: event.Position, Event: kafka.Record{Key: []byte(event.key), Time: event.time, Value: record.Value},
			Status: journal.Status{State: journal.Waiting, Recorded: true, Key: event.keyText},
		})
	})
}

// Money returns the amounts that a repost of the shares' events sends.
func (r Reader) Money(ctx context.Context, shares []*Share) (money fscd.Totals, err error) {
	err = r.entriesOf(ctx, shares, func(_ int, _ *Posting, record *kafka.Record) error {
		entry, err := Decode(record)
		if err == nil {
			money.Merge(entry.OwnPosting().Held())
		}
		return err
	})
	return money, err
}

// entriesOf visits the entry of each event of the shares.
func (r Reader) entriesOf(ctx context.Context, shares []*Share, visit func(share int, event *Posting, record *kafka.Record) error) error {
	type wantedBy struct {
		*Posting
		share int
	}
	for partition := range int32(Partitions) {
		wanted := map[int64]wantedBy{}
		for number, share := range shares {
			for i := range share.Events {
				if event := &share.Events[i]; event.partition == partition {
					wanted[event.offset] = wantedBy{event, number}
				}
			}
		}
		offsets := slices.Sorted(maps.Keys(wanted))
		if len(offsets) == 0 {
			continue
		}
		_, err := tailReader.Scan(ctx, r.Client, Topic(r.Group), partition, offsets[0], offsets[len(offsets)-1]+1, func(record *kafka.Record) error {
			if event, found := wanted[record.Offset]; found {
				return visit(event.share, event.Posting, record)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
