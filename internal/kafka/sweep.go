package kafka

import (
	"bytes"
	"context"
	"hash/crc32"
	"io"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// sweepReader's pages stay compressed, so they can be large.
var sweepReader = Reader{Uncommitted: true, PageBytes: 1 << 20}

// Sweep is an uncommitted Scan for a long stretch, on connections of its own. The next record overwrites all of the last one.
//
// It takes each response's batches from the connection, and unpacks one record at a time. Through sarama, each
// would be copied three more times and get memory of its own, which costs more than reading its JSON.
func Sweep(ctx context.Context, client sarama.Client, topic string, partition int32, from, to int64, visit func(*Record) error) error {
	s := &sweep{record: Record{Topic: topic, Partition: partition}, next: from, to: to, visit: visit}
	settings := *client.Config()
	if usual, ours := settings.Net.Proxy.Dialer.(*dialer); ours && from < to {
		diverting := *usual
		diverting.diverted, settings.Net.Proxy.Dialer = &s.diverted, &diverting
		if other, err := beside(client, &settings); err == nil {
			defer func() { go other.Close() }()
			if err := s.run(ctx, other); err != nil {
				return err
			}
		}
	}
	// Sarama reads what the sweep could not, or says what is wrong with it.
	_, err := sweepReader.Scan(ctx, client, topic, partition, s.next, to, visit)
	return err
}

// diverted is where a connection leaves the batches of a fetch response, in place of giving them to sarama.
type diverted struct {
	mu      sync.Mutex
	batches []byte
}

func (d *diverted) put(response *kmsg.FetchResponse) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.batches = d.batches[:0]
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			d.batches, topic.Partitions[i].RecordBatches = append(d.batches, topic.Partitions[i].RecordBatches...), nil
		}
	}
}

// swap returns the last response's batches, and takes other memory for the next.
func (d *diverted) swap(free []byte) (batches []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	batches, d.batches = d.batches, free[:0]
	return batches
}

type sweep struct {
	diverted diverted
	next, to int64
	visit    func(*Record) error
	// record is made of parsed, and that of encoded.
	record  Record
	parsed  kmsg.Record
	encoded []byte
}

// run goes on to the end, or to a page with which it gets no further.
func (s *sweep) run(ctx context.Context, client sarama.Client) error {
	u := unpackers.Get().(*unpacker)
	defer unpackers.Put(u)
	var page []byte
	for from := int64(-1); from < s.next && s.next < s.to; {
		from = s.next
		if _, err := sweepReader.Fetch(ctx, client, s.record.Topic, s.record.Partition, from); err != nil {
			return err
		}
		page = s.diverted.swap(page)
		if err := s.readPage(u, page); err != nil {
			return err
		}
	}
	return nil
}

// readPage stops at a batch that is cut short or cannot be read. Its only errors are those of visit.
func (s *sweep) readPage(u *unpacker, page []byte) error {
	for s.next < s.to {
		var batch kmsg.RecordBatch
		if batch.ReadFrom(page) != nil || batch.Magic != batchMagic {
			return nil //nolint:nilerr // See Sweep.
		}
		size := batchBodyAt + int(batch.Length)
		if uint32(batch.CRC) != crc32.Checksum(page[batchCheckedAt:size], castagnoli) {
			return nil
		}
		if batch.Attributes&controlBit == 0 && batch.NumRecords > 0 {
			if whole, err := s.readBatch(u, &batch); !whole {
				return err
			}
		}
		s.next, page = max(s.next, batch.FirstOffset+int64(batch.LastOffsetDelta)+1), page[size:]
	}
	return nil
}

func (s *sweep) readBatch(u *unpacker, batch *kmsg.RecordBatch) (whole bool, _ error) {
	var stream io.Reader = bytes.NewReader(batch.Records)
	var damage error
	if codec := sarama.CompressionCodec(batch.Attributes & codecBits); codec != sarama.CompressionNone {
		stream, damage = u.open(codec, batch.Records)
	}
	u.buffered.Reset(stream)
	defer u.buffered.Reset(nil)
	for n := int32(0); n < batch.NumRecords && damage == nil; n++ {
		if damage = s.readRecord(u, batch); damage != nil || s.record.Offset < s.next || s.record.Offset >= s.to {
			continue
		}
		s.next = s.record.Offset + 1
		if err := s.visit(&s.record); err != nil {
			return false, err
		}
	}
	return damage == nil, nil
}

func (s *sweep) readRecord(u *unpacker, batch *kmsg.RecordBatch) (err error) {
	if s.encoded, _, err = appendRecord(s.encoded[:0], &u.buffered); err != nil {
		return err
	}
	if err := s.parsed.UnsafeReadFrom(s.encoded); err != nil {
		return err
	}
	millis := batch.FirstTimestamp + s.parsed.TimestampDelta64
	if batch.Attributes&logAppendTimeBit != 0 {
		millis = batch.MaxTimestamp
	}
	r := &s.record
	r.Offset, r.Time = batch.FirstOffset+int64(s.parsed.OffsetDelta), time.UnixMilli(millis)
	r.Key, r.Value, r.Headers = s.parsed.Key, s.parsed.Value, r.Headers[:0]
	for _, header := range s.parsed.Headers {
		r.Headers = append(r.Headers, Header{Name: header.Key, Value: header.Value})
	}
	return nil
}
