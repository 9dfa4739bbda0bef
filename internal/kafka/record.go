// Package kafka is sarama with the settings that do not lose money.
package kafka

import (
	"bytes"
	"slices"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/adapter/wire"
)

// Record and Header stand in the signatures of this package.
type (
	Record = wire.Record
	Header = wire.Header
)

// fromMessage converts what sarama's consumer delivers. It copies the bytes,
// or one record that is kept would keep a whole fetch response in memory.
func fromMessage(message *sarama.ConsumerMessage) Record {
	record := Record{
		Topic: message.Topic, Partition: message.Partition, Offset: message.Offset, Time: message.Timestamp,
		Key: bytes.Clone(message.Key), Value: bytes.Clone(message.Value), Headers: fromHeaders(message.Headers),
	}
	for i := range record.Headers {
		record.Headers[i].Value = bytes.Clone(record.Headers[i].Value)
	}
	return record
}

func fromHeaders(headers []*sarama.RecordHeader) []Header {
	if len(headers) == 0 {
		return nil
	}
	converted := make([]Header, len(headers))
	for i, header := range headers {
		converted[i] = Header{Name: string(header.Key), Value: header.Value}
	}
	return converted
}

// ToMessage converts a record for sarama's producer.
func ToMessage(r *Record) *sarama.ProducerMessage {
	message := &sarama.ProducerMessage{Topic: r.Topic, Partition: r.Partition, Timestamp: r.Time}
	if r.Key != nil {
		message.Key = sarama.ByteEncoder(r.Key)
	}
	if r.Value != nil {
		message.Value = sarama.ByteEncoder(r.Value)
	}
	message.Headers = slices.Grow(message.Headers, len(r.Headers))
	for _, header := range r.Headers {
		message.Headers = append(message.Headers, sarama.RecordHeader{Key: []byte(header.Name), Value: header.Value})
	}
	return message
}
