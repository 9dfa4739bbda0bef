package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

const (
	// A write stays well below any topic's max.message.bytes.
	writeRequests = 1000
	writeBytes    = 200 << 10
	// writesPerSecond spreads a limited rate over the second.
	writesPerSecond = 10
	outcomePoll     = 50 * time.Millisecond
	maxFailures     = 10
)

// batch is the requests of one order, on their way to the journals and back through the history.
type batch struct {
	group *Group
	order journal.Order
	verb  journal.Verb
	ids   []journal.ID
	// request returns the request for ids[i]. Its order, verb and position are filled in.
	request func(i int) journal.Request
	rate    int
	watch   Watch

	progress Progress
	ended    []bool
	// count is the sum of the actions' Count.
	count   int
	history tail
}

func (b *batch) run(ctx context.Context) (err error) {
	if b.order, err = Stamp(b.order); err != nil || len(b.ids) == 0 {
		return err
	}
	if err := b.awaitApproval(ctx); err != nil {
		return err
	}
	return b.send(ctx)
}

// send queues the requests of an order that has its ticket and needs no further approval.
func (b *batch) send(ctx context.Context) (err error) {
	if len(b.ids) == 0 {
		return nil
	}
	b.progress.Total, b.ended = len(b.ids), make([]bool, len(b.ids))
	b.history = newTail(b.group.consumer("").HistoryTopic(), 0)
	if b.history.next, err = kafka.Offset(ctx, b.group.client, b.history.topic, 0, sarama.OffsetNewest); err != nil {
		return err
	}
	if err := b.queue(ctx); err != nil {
		return err
	}
	return b.watch.follow(ctx, &b.progress, b.collect, b.diagnose)
}

func (b *batch) queue(ctx context.Context) error {
	// An interruption lets the write under way end, so that the count of queued requests is true.
	producer, err := kafka.OpenProducer(context.WithoutCancel(ctx), b.group.cfg, "", func(settings *sarama.Config) {
		settings.Producer.Flush.Frequency = time.Millisecond // or each partition's first request would go alone
	})
	if err != nil {
		return fmt.Errorf("write requests: %w", err)
	}
	defer producer.Close()
	most := writeRequests
	if b.rate > 0 {
		most = min(most, max(b.rate/writesPerSecond, 1))
	}
	for began := time.Now(); b.progress.Queued < len(b.ids); {
		var wait time.Duration
		if b.rate > 0 {
			wait = time.Until(began.Add(time.Duration(b.progress.Queued) * time.Second / time.Duration(b.rate)))
		}
		if wait < -time.Second { // After a stall, catching up would break the limit.
			began = began.Add(-wait)
		}
		if err := cmp.Or(kafka.Sleep(ctx, wait), ctx.Err()); err != nil {
			return err
		}
		messages := b.next(most)
		if err := producer.Send(messages); err != nil {
			if each, ok := errors.AsType[sarama.ProducerErrors](err); ok {
				err = fmt.Errorf("write to %s: %w", each[0].Msg.Topic, each[0].Err)
			}
			return err
		}
		b.progress.Queued += len(messages)
		if b.watch.Wait {
			if err := b.collect(ctx); err != nil {
				return err
			}
		}
		b.watch.report(b.progress)
	}
	return nil
}

func (b *batch) next(most int) (messages []*sarama.ProducerMessage) {
	for i, size := b.progress.Queued, 0; i < len(b.ids) && len(messages) < most; i++ {
		id, request := b.ids[i], b.requestFor(i)
		record := request.Record()
		record.Topic, record.Partition = b.group.consumer(id.Consumer).RetryTopic(id.Topic), id.Partition
		if size += record.Size(); size > writeBytes && len(messages) > 0 {
			break
		}
		messages = append(messages, kafka.ToMessage(&record))
	}
	return messages
}

func (b *batch) requestFor(i int) journal.Request {
	request := b.request(i)
	request.Order, request.Verb, request.Position = b.order, b.verb, b.ids[i].Position
	request.Ticket += "-" + strconv.Itoa(i)
	return request
}

// collect counts the outcomes that have reached the history.
func (b *batch) collect(ctx context.Context) (err error) {
	b.history.next, err = kafka.Scan(ctx, b.group.client, b.history.topic, 0, b.history.next, kafka.ToStable, func(record *kafka.Record) error {
		number, ours := strings.CutPrefix(string(record.Key), b.order.Ticket+"-")
		i, err := strconv.Atoi(number)
		if !ours || err != nil || i < 0 || i >= len(b.ended) || b.ended[i] {
			return nil
		}
		action, err := journal.DecodeAction(record)
		if err != nil {
			return err
		}
		b.ended[i], b.count = true, b.count+action.Count
		switch action.Outcome {
		case journal.Ignored:
			b.progress.Ignored++
		case journal.Posted:
			b.progress.Posted++
		case journal.FailedAgain:
			b.progress.fail(b.ids[i], action.Key, action.Detail)
		case journal.Superseded:
			b.progress.Superseded++
		default:
			b.progress.Applied++
		}
		return nil
	})
	if errors.Is(err, sarama.ErrOffsetOutOfRange) { // an erasure has moved the lines
		b.history.next, err = sarama.OffsetOldest, nil
	}
	return err
}

func (b *batch) diagnose(ctx context.Context) (found *diagnosis, err error) {
	needs := stateOnly
	if b.verb == journal.Replay {
		needs = needJournals
	}
	err = b.group.with(ctx, needs, func() error {
		open := map[journal.ID]bool{}
		for i, id := range b.ids {
			if !b.ended[i] {
				open[id] = true
			}
		}
		found, err = b.group.diagnoseRequests(b.verb, open)
		return err
	})
	return found, err
}
