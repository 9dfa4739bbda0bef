// Package kafka is sarama with the settings that do not lose money.
package kafka

import (
	"time"

	"github.com/IBM/sarama"
)

// Record is one Kafka record. A nil Key or Value is Kafka's null.
type Record struct {
	Topic     string
	Partition int32
	Offset    int64
	Time      time.Time
	Key       []byte
	Value     []byte
	Headers   []Header
}

// Header is one header of a record. Names may repeat.
type Header struct {
	Name  string
	Value []byte
}

// Header returns the value of the last header of that name, or nil.
func (r *Record) Header(name string) []byte {
	for i := len(r.Headers) - 1; i >= 0; i-- {
		if r.Headers[i].Name == name {
			return r.Headers[i].Value
		}
	}
	return nil
}

// Size is about how many bytes the record takes.
func (r *Record) Size() int {
	size := len(r.Key) + len(r.Value)
	for _, header := range r.Headers {
		size += len(header.Name) + len(header.Value) + 10
	}
	return size
}

// FromMessage converts what sarama's consumer delivers.
func FromMessage(message *sarama.ConsumerMessage) Record {
	return Record{
		Topic: message.Topic, Partition: message.Partition, Offset: message.Offset, Time: message.Timestamp,
		Key: message.Key, Value: message.Value, Headers: fromHeaders(message.Headers),
	}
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

// Message converts the record for sarama's producer.
func (r *Record) Message() *sarama.ProducerMessage {
	message := &sarama.ProducerMessage{Topic: r.Topic, Partition: r.Partition, Timestamp: r.Time}
	if r.Key != nil {
		message.Key = sarama.ByteEncoder(r.Key)
	}
	if r.Value != nil {
		message.Value = sarama.ByteEncoder(r.Value)
	}
	for _, header := range r.Headers {
		message.Headers = append(message.Headers, sarama.RecordHeader{Key: []byte(header.Name), Value: header.Value})
	}
	return message
}
