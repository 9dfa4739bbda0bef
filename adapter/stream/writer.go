package stream

import (
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// writer is the transactional producer of one journal partition. Opening it
// fences the former owner, whose open transaction is aborted.
type writer struct {
	client   sarama.Client
	producer sarama.SyncProducer
}

func newWriter(p *partition) (*writer, error) {
	e := p.session.engine
	id := fmt.Sprintf("%s.%s.%d", e.consumer.Group(), p.topic.name, p.number)
	client, err := kafka.Connect(e.options.Kafka, func(settings *sarama.Config) {
		settings.Producer.Transaction.ID = id
		// An owner that died in a transaction holds up the readers of the history for this long at most.
		settings.Producer.Transaction.Timeout = 30 * time.Second
		settings.Producer.Transaction.Retry.Backoff = 10 * time.Millisecond
		settings.Producer.Transaction.Retry.Max = 500
		settings.Producer.MaxMessageBytes = p.topic.recordBytes
		// A parked event is read back with the whole batch that it is in.
		settings.Producer.Flush.MaxMessages = 250
		settings.ChannelBufferSize = 64
	})
	if err != nil {
		return nil, err
	}
	producer, err := sarama.NewSyncProducerFromClient(client)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("transactional id %s: %w", id, err), client.Close())
	}
	return &writer{client: client, producer: producer}, nil
}

// commit stores all records or none, and gives them their offsets. After an
// error it is not known which, and the writer must not be used again.
func (w *writer) commit(records []kafka.Record) error {
	messages := make([]*sarama.ProducerMessage, len(records))
	for i := range records {
		partitions, err := w.client.Partitions(records[i].Topic)
		if err != nil {
			return fmt.Errorf("topic %s: %w", records[i].Topic, err)
		}
		messages[i] = records[i].Message()
		messages[i].Partition %= int32(len(partitions))
	}
	if err := w.producer.BeginTxn(); err != nil {
		return fmt.Errorf("begin a transaction: %w", err)
	}
	if err := w.producer.SendMessages(messages); err != nil {
		if failed, ok := errors.AsType[sarama.ProducerErrors](err); ok && len(failed) > 0 {
			return fmt.Errorf("write to %s: %w", failed[0].Msg.Topic, failed[0].Err)
		}
		return err
	}
	if err := w.producer.CommitTxn(); err != nil {
		return fmt.Errorf("commit a transaction: %w", err)
	}
	for i, message := range messages {
		records[i].Offset = message.Offset
	}
	return nil
}

func (w *writer) close() {
	_ = w.producer.Close()
	_ = w.client.Close()
}

// write stores what the machine asks for until the partition has drained.
func (p *partition) write(drained <-chan struct{}) error {
	for {
		select {
		case <-drained:
			return nil
		case <-p.writesWanted:
			if err := p.flush(); err != nil {
				return err
			}
		}
	}
}

func (p *partition) flush() error {
	var t transaction
	p.change(func(m *machine, _ time.Time) { t = m.take() })
	if len(t.records) == 0 {
		return nil
	}
	if err := p.writer.commit(t.records); err != nil {
		return err
	}
	p.change(func(m *machine, now time.Time) { m.written(t, now) })
	return nil
}
