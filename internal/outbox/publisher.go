package outbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

const (
	// chunkBytes keeps what is sent at once below the brokers' default limit for a batch.
	chunkBytes     = 768 << 10
	recordOverhead = 40
)

// refusal is a row that Kafka will not take.
type refusal struct {
	Row

	Err error
	// aborted says that finding out cost a transaction.
	aborted bool
}

// publisher writes rows in Kafka transactions. Opening one fences off every
// earlier publisher with the same id, and aborts what that left open.
type publisher struct {
	producer *kafka.Producer
	// session holds the lock under which the rows were read.
	session *Session
	// headers gives the headers of a row's record. It may be nil.
	headers func(Row) []kafka.Header
	// alive is told of each step, since a batch with many refused rows takes long.
	alive func()
}

// openPublisher returns a publisher that closes when lifetime ends.
func openPublisher(lifetime context.Context, cfg config.Kafka, transactionalID string, session *Session) (*publisher, error) {
	producer, err := kafka.OpenProducer(lifetime, cfg, transactionalID, func(settings *sarama.Config) {
		settings.Producer.Partitioner = sarama.NewMurmur2Partitioner
	})
	if err != nil {
		return nil, err
	}
	return &publisher{producer: producer, session: session, alive: func() {}}, nil
}

func (p *publisher) close() { p.producer.Close() }

// publish commits the rows to Kafka, but for those that it refuses and the
// later rows of their keys. After an error the publisher is of no more use.
func (p *publisher) publish(ctx context.Context, rows []Row) (sent []Row, refused []refusal, err error) {
	faults, err := p.foresee(rows)
	if err != nil {
		return nil, nil, err
	}
	suspects := map[string]bool{}
	for {
		sent, refused = split(rows, faults)
		failed, err := p.transact(ctx, sent, suspects)
		if err != nil || len(failed) == 0 {
			return sent, refused, err
		}
		// A broker refuses a whole batch, so only a row that fails alone is to blame.
		for _, failure := range failed {
			if topicsFault(failure.Err) {
				blameTopic(failure, rows, faults)
			} else if suspects[failure.ID] {
				faults[failure.ID] = failure
			}
			suspects[failure.ID] = true
		}
	}
}

// blameTopic spares each other row of the topic an aborted transaction of its own.
func blameTopic(failure refusal, rows []Row, faults map[string]refusal) {
	if _, blamed := faults[failure.ID]; blamed {
		return
	}
	for _, row := range rows {
		if row.Topic == failure.Topic {
			faults[row.ID] = refusal{Row: row, Err: failure.Err, aborted: true}
		}
	}
}

// foresee finds the rows that need not be tried, which spares aborted transactions.
func (p *publisher) foresee(rows []Row) (map[string]refusal, error) {
	faults, topics := map[string]refusal{}, map[string]error{}
	writable, err := p.producer.Client.Topics()
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		fault, asked := topics[row.Topic]
		if !asked && !slices.Contains(writable, row.Topic) {
			p.alive()
			if _, fault = kafka.Partitions(p.producer.Client, row.Topic); fault != nil && !rowsFault(fault) {
				return nil, fault
			}
			topics[row.Topic] = fault
		}
		if size := row.size(); size > kafka.MaxRecordBytes-chunkBytes {
			fault = fmt.Errorf("%d bytes: %w", size, sarama.ErrMessageSizeTooLarge)
		}
		if fault != nil {
			faults[row.ID] = refusal{Row: row, Err: fault}
		}
	}
	return faults, nil
}

// split takes out each faulty row, and with it the later rows of its key.
func split(rows []Row, faults map[string]refusal) (free []Row, refused []refusal) {
	if len(faults) == 0 {
		return rows, nil
	}
	held := map[string]bool{}
	for _, row := range rows {
		switch fault, faulty := faults[row.ID]; {
		case row.Key != nil && held[string(row.Key)]:
		case !faulty:
			free = append(free, row)
		default:
			refused = append(refused, fault)
			if row.Key != nil {
				held[string(row.Key)] = true
			}
		}
	}
	return free, refused
}

// transact commits all the rows, or none and returns those that were refused. It sends each suspect alone.
func (p *publisher) transact(ctx context.Context, rows []Row, suspects map[string]bool) ([]refusal, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	if err := p.producer.Begin(); err != nil {
		return nil, err
	}
	for len(rows) > 0 {
		p.alive()
		chunk := nextChunk(rows, suspects)
		rows = rows[len(chunk):]
		err := ctx.Err()
		if err == nil {
			err = p.producer.Send(p.messages(chunk))
		}
		if err != nil {
			aborted := p.producer.Abort()
			failed, err := blame(err, chunk)
			if len(chunk) == 1 {
				suspects[chunk[0].ID] = true
			}
			return failed, errors.Join(err, aborted)
		}
	}
	// A process that froze has lost its lock, and a recovery may have published later rows since.
	// If the session still lives now, the records have their places in the log before any of those.
	if _, err := p.session.Exec(ctx, "SELECT"); err != nil {
		return nil, errors.Join(err, p.producer.Abort())
	}
	return nil, p.producer.Commit()
}

func nextChunk(rows []Row, suspects map[string]bool) []Row {
	size := 0
	for i, row := range rows {
		size += row.size() + recordOverhead
		if size > chunkBytes || suspects[row.ID] {
			return rows[:max(i, 1)]
		}
	}
	return rows
}

func (p *publisher) messages(rows []Row) []*sarama.ProducerMessage {
	messages := make([]*sarama.ProducerMessage, len(rows))
	for i, row := range rows {
		record := kafka.Record{Topic: row.Topic, Key: row.Key, Value: row.Payload}
		if p.headers != nil {
			record.Headers = p.headers(row)
		}
		messages[i] = kafka.ToMessage(&record)
		messages[i].Metadata = i
	}
	return messages
}

// blame returns the rows that a broker refused for what they are, or else the error.
func blame(err error, chunk []Row) (refused []refusal, _ error) {
	failures, ok := errors.AsType[sarama.ProducerErrors](err)
	if !ok {
		return nil, err
	}
	// The first refusal dooms the transaction, and that fails other rows too.
	for _, failure := range failures {
		if i, ok := failure.Msg.Metadata.(int); ok && rowsFault(failure.Err) {
			refused = append(refused, refusal{Row: chunk[i], Err: failure.Err, aborted: true})
		}
	}
	if len(refused) == 0 {
		return nil, failures[0]
	}
	return refused, nil
}

func topicsFault(err error) bool {
	return errors.Is(err, sarama.ErrUnknownTopicOrPartition) || errors.Is(err, sarama.ErrInvalidTopic) ||
		errors.Is(err, sarama.ErrTopicAuthorizationFailed)
}

func rowsFault(err error) bool {
	return topicsFault(err) || errors.Is(err, sarama.ErrInvalidRecord) ||
		errors.Is(err, sarama.ErrMessageSizeTooLarge) || errors.Is(err, sarama.ErrMessageSetSizeTooLarge)
}
