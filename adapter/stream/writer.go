package stream

import (
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

const (
	// defaultMessageBytes is a little less than a topic takes by Kafka's default.
	defaultMessageBytes = 1_000_000
	// recordOverhead is more than a batch needs for a record beside its bytes.
	recordOverhead = 128
)

// writer is the transactional producer of one journal partition. Opening it
// fences the former owner, whose open transaction is aborted.
type writer struct {
	producer *kafka.Producer
	journal  string
	// batchBytes is the most that is sent at once, unless it is one record. Sarama
	// has one limit for records and batches of all topics, and theirs differ.
	batchBytes int
}

func newWriter(p *partition) (*writer, error) {
	e := p.session.engine
	id := fmt.Sprintf("%s.%s.%d", e.consumer.Group(), p.topic.name, p.number)
	producer, err := kafka.OpenProducer(p.session.connected, e.options.Kafka, id, func(settings *sarama.Config) {
		// A parked event is read back with the whole batch that it is in.
		settings.Producer.Flush.MaxMessages = 1000
		// Or each topic's first record would go alone, after a request of its own that adds it to the transaction.
		settings.Producer.Flush.Frequency = time.Millisecond
		settings.ChannelBufferSize = 64
	})
	if err != nil {
		return nil, err
	}
	return &writer{producer: producer, journal: p.journalTopic, batchBytes: min(p.topic.recordBytes, defaultMessageBytes)}, nil
}

// commit stores all records or none, and gives them their offsets. After an
// error it is not known which, and the writer must not be used again.
func (w *writer) commit(records []kafka.Record) error {
	messages := make([]*sarama.ProducerMessage, len(records))
	for i := range records {
		messages[i] = kafka.ToMessage(&records[i])
		if records[i].Topic == w.journal {
			continue // in any other partition than its own, an entry would be lost
		}
		partitions, err := w.producer.Client.Partitions(records[i].Topic)
		if err != nil {
			return fmt.Errorf("topic %s: %w", records[i].Topic, err)
		}
		messages[i].Partition %= int32(len(partitions))
	}
	if err := w.producer.Begin(); err != nil {
		return fmt.Errorf("begin a transaction: %w", err)
	}
	for sent := 0; sent < len(records); {
		end := sent + w.batch(records[sent:])
		if err := w.producer.Send(messages[sent:end]); err != nil {
			if failed, ok := errors.AsType[sarama.ProducerErrors](err); ok && len(failed) > 0 {
				return fmt.Errorf("write to %s: %w", failed[0].Msg.Topic, failed[0].Err)
			}
			return err
		}
		sent = end
	}
	if err := w.producer.Commit(); err != nil {
		return fmt.Errorf("commit a transaction: %w", err)
	}
	for i, message := range messages {
		records[i].Offset = message.Offset
	}
	return nil
}

// batch returns how many of the first records are sent together: at least one.
func (w *writer) batch(records []kafka.Record) int {
	size := 0
	for i := range records {
		if size += records[i].Size() + recordOverhead; size > w.batchBytes {
			return max(i, 1)
		}
	}
	return len(records)
}

func (w *writer) close() { w.producer.Close() }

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

func (p *partition) take() (t transaction) {
	p.change(func(m *machine, _ time.Time) {
		t = m.take()
		signal(p.writesTaken)
	})
	return t
}

func (p *partition) flush() error {
	t := p.take()
	if len(t.records) == 0 {
		return nil
	}
	if err := p.writer.commit(t.records); err != nil {
		return err
	}
	p.change(func(m *machine, now time.Time) { m.written(t, now) })
	return nil
}
