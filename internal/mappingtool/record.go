package mappingtool

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/IBM/sarama"
	"golang.org/x/sync/errgroup"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/serde"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/mapping"
	"github.com/fscd-adapter/fscd-adapter/mapping/input"
)

// Records passes Kafka records to visit, until visit returns an error.
type Records func(visit func(*kafka.Record) error) error

// Range selects records of the source topics. A zero time sets no bound, and nor does an empty key.
type Range struct {
	Topics       []string
	Since, Until time.Time
	Key          string
	// Decoder reads keys that need the schema registry.
	Decoder *serde.Decoder
}

// Records reads the range with no consumer group, so it moves no offset.
func (r Range) Records(ctx context.Context, client sarama.Client) Records {
	return func(visit func(*kafka.Record) error) error {
		for _, topic := range r.Topics {
			partitions, err := kafka.Partitions(client, topic)
			if err != nil {
				return err
			}
			for partition := range partitions {
				if err := r.scan(ctx, client, topic, partition, visit); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// DeadLetters reads the adapter's open dead letters that lie in the range.
func (r Range) DeadLetters(ctx context.Context, d *ops.Group) Records {
	return func(visit func(*kafka.Record) error) error {
		return d.Records(ctx, ops.Filter{Consumer: ops.Adapter, Key: r.Key, Since: r.Since, Until: r.Until}, func(record *kafka.Record) error {
			if !slices.Contains(r.Topics, record.Topic) {
				return nil
			}
			return visit(record)
		})
	}
}

func (r Range) scan(ctx context.Context, client sarama.Client, topic string, partition int32, visit func(*kafka.Record) error) error {
	from := sarama.OffsetOldest
	end, err := kafka.Offset(ctx, client, topic, partition, sarama.OffsetNewest)
	if err == nil && !r.Since.IsZero() {
		from, err = kafka.OffsetAt(ctx, client, topic, partition, r.Since)
	}
	if err != nil {
		return err
	}
	// Times need not rise with offsets, so the scan goes on past the first record after Until.
	_, err = kafka.Scan(ctx, client, topic, partition, from, end, func(record *kafka.Record) error {
		if !r.Since.IsZero() && record.Time.Before(r.Since) || !r.Until.IsZero() && !record.Time.Before(r.Until) {
			return nil
		}
		if has, err := r.Decoder.HasKey(ctx, record.Key, r.Key); !has {
			return err
		}
		return visit(record)
	})
	return err
}

// Recorder writes events decoded and with their replies, as an input file.
type Recorder struct {
	Mapping *mapping.Mapping
	Decoder *serde.Decoder
	// Read fetches a reply from a source or a snapshot.
	Read func(context.Context, mapping.Read) (mapping.Reply, error)
	Mask *Mask
	// Limit is the most events to write. Zero means all.
	Limit int
	// Lacking is told of each event that is written without its details.
	Lacking func(record *kafka.Record, err error)
}

const (
	// The sources serve the insurer's staff too, so only a few reads run at once.
	readsAtOnce = 12
	// readAhead is how many events may be read while an earlier one is slow.
	readAhead = 96
)

var errEnough = errors.New("nothing more is needed")

// recording is an event on its way to the file. Its line and lacking are set once done is closed.
type recording struct {
	record  kafka.Record
	line    input.Line
	lacking error
	done    chan struct{}
}

// Run writes the records to out, in their order, and returns how many it wrote.
func (r Recorder) Run(ctx context.Context, out io.Writer, records Records) (written int, err error) {
	toRead, toWrite := make(chan *recording, readAhead), make(chan *recording, readAhead)
	stages, ctx := errgroup.WithContext(ctx)
	stages.Go(func() error {
		defer close(toRead)
		defer close(toWrite)
		taken := 0
		err := records(func(record *kafka.Record) error {
			next := &recording{record: record.Clone(), done: make(chan struct{})}
			select {
			case toWrite <- next:
				toRead <- next
			case <-ctx.Done():
				return ctx.Err()
			}
			if taken++; taken == r.Limit {
				return errEnough
			}
			return nil
		})
		if errors.Is(err, errEnough) {
			return nil
		}
		return err
	})
	for range readsAtOnce {
		stages.Go(func() error {
			for next := range toRead {
				if ctx.Err() == nil {
					next.line, next.lacking = r.line(ctx, &next.record)
				}
				close(next.done)
			}
			return nil
		})
	}
	buffered := bufio.NewWriterSize(out, 64<<10)
	stages.Go(func() error {
		for next := range toWrite {
			if err := r.write(ctx, buffered, next); err != nil {
				return err
			}
			written++
		}
		return nil
	})
	err = stages.Wait()
	return written, cmp.Or(err, buffered.Flush())
}

func (r Recorder) write(ctx context.Context, out io.Writer, event *recording) error {
	switch <-event.done; {
	case ctx.Err() != nil:
		return ctx.Err()
	case failure.Is(event.lacking, failure.Outage): // Without its source, the file would be of no use.
		return fmt.Errorf("read the details: %w", event.lacking)
	case event.lacking != nil:
		r.Lacking(&event.record, event.lacking)
	}
	return input.Write(out, r.Mask.Line(event.line))
}

// line returns a decoded event with every reply that it got, and why one is lacking.
func (r Recorder) line(ctx context.Context, raw *kafka.Record) (input.Line, error) {
	record, err := r.Decoder.Decode(ctx, r.Mapping.Format(raw.Topic), raw)
	// Under the mapping file's name for the topic, the line fits every stage.
	line := input.Line{Topic: r.Mapping.WrittenName(raw.Topic), Key: record.Key, Event: record.Value, Headers: map[string]string{}}
	for _, header := range record.Headers {
		line.Headers[header.Name] = string(header.Value)
	}
	if err != nil || record.Value == nil {
		return line, err
	}
	routed, err := r.Mapping.Route(&record)
	if err != nil {
		return line, err
	}
	var unread error
	// A reply that the mapping refuses is recorded too: the file is there to mend the mapping with.
	_, _ = routed.ReadAll(func(read mapping.Read) (reply mapping.Reply, _ error) {
		if reply, unread = r.Read(ctx, read); unread != nil {
			return reply, unread
		}
		if line.Add(read, reply); routed.ReadsOnce() {
			return reply, errEnough // No other read depends on it, so it need not be parsed.
		}
		return reply, nil
	})
	return line, unread
}
