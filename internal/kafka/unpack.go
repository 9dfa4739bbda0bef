package kafka

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/IBM/sarama"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The layout of a record batch, as Kafka's protocol guide gives it.
const (
	batchCRCAt, batchCheckedAt  = 17, 21
	batchBodyAt, batchRecordsAt = 12, 61
	batchMagic                  = 2
	codecBits, controlBit       = 0x07, 0x20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// unpack decompresses the records of a fetch response, and leaves out those
// beyond the request's MaxBytes, as a broker does with compressed bytes.
//
// Sarama cannot serve here: it decompresses a whole response at once, and
// 128 KiB of it can hold gigabytes.
func (u *unpacker) unpack(request *kmsg.FetchRequest, response *kmsg.FetchResponse) {
	type partition struct {
		topic  string
		number int32
	}
	offsets := map[partition]int64{}
	for _, topic := range request.Topics {
		for _, asked := range topic.Partitions {
			offsets[partition{topic.Topic, asked.Partition}] = asked.FetchOffset
		}
	}
	u.unpacked = u.unpacked[:0]
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			start := len(u.unpacked)
			u.unpacked = u.appendBatches(u.unpacked, p.RecordBatches, offsets[partition{topic.Topic, p.Partition}], int(request.MaxBytes))
			p.RecordBatches = u.unpacked[start:]
		}
	}
}

// unpacker holds decompressors and buffers, which are costly to make. It serves one response at a time.
type unpacker struct {
	gzip     gzip.Reader
	lz4      *lz4.Reader
	zstd     *zstd.Decoder
	buffered bufio.Reader
	// packed is the response as it came, and message as sarama gets it. The others are steps between.
	packed, snappy, unpacked, message []byte
}

var unpackers = sync.Pool{New: func() any {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)) // only a wrong option fails
	// A nil list of batches would be sent as null, which sarama does not expect.
	return &unpacker{lz4: lz4.NewReader(nil), zstd: decoder, unpacked: []byte{}}
}}

// appendBatches appends one partition's batches uncompressed, up to the record with which unpacked fills room.
func (u *unpacker) appendBatches(unpacked, packed []byte, from int64, room int) []byte {
	// The pool loses its buffers to the collector, and growing one record by record would allocate it five times over.
	const usualRatio = 8
	unpacked = slices.Grow(unpacked, max(min(usualRatio*len(packed), room-len(unpacked)), 0))
	for len(packed) > 0 && len(unpacked) < room {
		var batch kmsg.RecordBatch
		if batch.ReadFrom(packed) != nil || batch.Magic != batchMagic {
			// A batch that the broker cut short, or a format from before Kafka 0.11. Sarama knows both.
			return append(unpacked, packed...)
		}
		whole := packed[:batchBodyAt+int(batch.Length)]
		packed = packed[len(whole):]
		if batch.Attributes&codecBits == 0 && batch.NumRecords > 0 {
			unpacked = append(unpacked, whole...)
			continue
		}
		if uint32(batch.CRC) != crc32.Checksum(whole[batchCheckedAt:], castagnoli) {
			return append(unpacked, whole...) // sarama says what is wrong with it
		}
		start := len(unpacked)
		grown, err := u.appendRecords(append(unpacked, whole[:batchRecordsAt]...), &batch, from, room)
		if err != nil {
			return append(unpacked, whole...) // sarama reads it, or says what is wrong with it
		}
		if unpacked = grown; batch.NumRecords == 0 {
			unpacked = appendEnd(unpacked, &batch)
		}
		seal(unpacked[start:], &batch)
	}
	return unpacked
}

// appendRecords decompresses a batch's records from an offset on, and makes the batch describe those. If they fill room, it ends there.
func (u *unpacker) appendRecords(unpacked []byte, batch *kmsg.RecordBatch, from int64, room int) ([]byte, error) {
	if batch.NumRecords == 0 {
		return unpacked, nil
	}
	stream, err := u.open(sarama.CompressionCodec(batch.Attributes&codecBits), batch.Records)
	if err != nil {
		return nil, err
	}
	u.buffered.Reset(stream)
	defer u.buffered.Reset(nil)
	unread := batch.NumRecords
	batch.Attributes, batch.NumRecords = batch.Attributes&^codecBits, 0
	for ; unread > 0; unread-- {
		start := len(unpacked)
		var offsetDelta int64
		if unpacked, offsetDelta, err = appendRecord(unpacked, &u.buffered); err != nil {
			return nil, err
		}
		if batch.FirstOffset+offsetDelta < from {
			unpacked = unpacked[:start]
			continue
		}
		batch.NumRecords++
		if len(unpacked) >= room {
			batch.LastOffsetDelta = int32(offsetDelta)
			break
		}
	}
	return unpacked, nil
}

func (u *unpacker) open(codec sarama.CompressionCodec, data []byte) (io.Reader, error) {
	source := bytes.NewReader(data)
	switch codec {
	case sarama.CompressionGZIP:
		return &u.gzip, u.gzip.Reset(source)
	case sarama.CompressionLZ4:
		u.lz4.Reset(source)
		return u.lz4, nil
	case sarama.CompressionZSTD:
		return u.zstd, u.zstd.Reset(source)
	case sarama.CompressionSnappy:
		// It has no streaming form, and needs none: it shrinks data to a twentieth at best.
		var err error
		u.snappy, err = xerial.DecodeInto(u.snappy[:0], data)
		return bytes.NewReader(u.snappy), err
	default:
		return nil, errors.New("unknown codec")
	}
}

// appendRecord copies the next record, and returns its offset within the batch.
func appendRecord(records []byte, stream *bufio.Reader) (_ []byte, offsetDelta int64, err error) {
	length, err := binary.ReadVarint(stream)
	if err != nil {
		return nil, 0, err
	}
	if length < 1 || length > MaxRecordBytes {
		return nil, 0, sarama.ErrMessageTooLarge
	}
	records = slices.Grow(binary.AppendVarint(records, length), int(length))
	record := records[len(records):][:length]
	if _, err := io.ReadFull(stream, record); err != nil {
		return nil, 0, err
	}
	_, timeBytes := binary.Varint(record[1:]) // after one byte of attributes
	offsetDelta, offsetBytes := binary.Varint(record[1+max(timeBytes, 0):])
	if timeBytes <= 0 || offsetBytes <= 0 {
		return nil, 0, sarama.ErrInvalidRecord
	}
	return records[:len(records)+len(record)], offsetDelta, nil
}

// appendEnd turns a batch that compaction has emptied into a transaction marker
// of no producer, at its last offset. Sarama drops an empty batch without
// telling where it ended, and guessing that could skip a record.
func appendEnd(unpacked []byte, batch *kmsg.RecordBatch) []byte {
	key := kmsg.ControlRecordKey{Type: kmsg.ControlRecordKeyTypeCommit}
	marker := kmsg.Record{OffsetDelta: batch.LastOffsetDelta, Key: key.AppendTo(nil), Value: new(kmsg.EndTxnMarker).AppendTo(nil)}
	marker.Length = int32(len(marker.AppendTo(nil)) - 1) // without the one byte of a zero length
	batch.Attributes, batch.ProducerID, batch.NumRecords = controlBit, -1, 1
	return marker.AppendTo(unpacked)
}

// seal writes a batch's head, with its length and checksum, into the room before its records.
func seal(encoded []byte, batch *kmsg.RecordBatch) {
	batch.Length, batch.Records = int32(len(encoded)-batchBodyAt), nil
	batch.AppendTo(encoded[:0])
	binary.BigEndian.PutUint32(encoded[batchCRCAt:], crc32.Checksum(encoded[batchCheckedAt:], castagnoli))
}
