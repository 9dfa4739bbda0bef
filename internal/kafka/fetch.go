package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

const (
	defaultPageBytes = 128 << 10
	// unpackedPageBytes is where a page ends once it is decompressed. Each reader holds it about five times over.
	unpackedPageBytes = 1 << 20
	// fetchVersion is the oldest that carries every compression codec.
	fetchVersion = 10
	// stablePoll is the wait for a transaction's marker, which follows its commit within milliseconds.
	stablePoll = 10 * time.Millisecond
)

// Page is the records of a stretch of one partition.
type Page struct {
	Records []Record
	// Next is the offset after the page. Markers, aborted transactions and
	// compaction leave gaps, so it may be far beyond the last record.
	Next int64
	// Stable is how far this reader can read now: to the first open transaction, or to End.
	Stable int64
	// End is the offset that the next record will get.
	End int64
}

// Reader says how Fetch and Scan read. The zero Reader reads committed records.
type Reader struct {
	// Uncommitted reads up to the high watermark, so that an open transaction does
	// not hold the reader up. It also returns the records of open and aborted transactions.
	Uncommitted bool
	// PageBytes is how much one request asks for; zero means 128 KiB. A broker sends at least one
	// whole batch. Decompressed, a page ends with the record that passes 1 MiB, or PageBytes if that is more.
	PageBytes int32
	// UnpackedBytes lets a decompressed page be larger still.
	UnpackedBytes int32
}

// Few is the Reader for one who wants only a record or two, where a usual page would have thousands.
var Few = Reader{PageBytes: 4 << 10}

// Fetch is that of the zero Reader.
func Fetch(ctx context.Context, client sarama.Client, topic string, partition int32, offset int64) (Page, error) {
	return Reader{}.Fetch(ctx, client, topic, partition, offset)
}

// Scan is that of the zero Reader.
func Scan(ctx context.Context, client sarama.Client, topic string, partition int32, from, to int64, visit func(*Record) error) (int64, error) {
	return Reader{}.Scan(ctx, client, topic, partition, from, to, visit)
}

// Fetch reads one page from offset on and does not wait for new records.
// Sarama's consumer cannot serve here: it does not tell how far it has read, so
// behind a transaction marker or a compacted record its reader would wait for ever.
func (r Reader) Fetch(ctx context.Context, client sarama.Client, topic string, partition int32, offset int64) (Page, error) {
	pageBytes, isolation := cmp.Or(r.PageBytes, defaultPageBytes), sarama.ReadCommitted
	if r.Uncommitted {
		isolation = sarama.ReadUncommitted
	}
	page, err := withLeader(ctx, client, topic, func() (Page, error) {
		leader, epoch, err := client.LeaderAndEpoch(topic, partition)
		if err != nil {
			return Page{}, err
		}
		request := &sarama.FetchRequest{
			Version: fetchVersion, MaxBytes: max(pageBytes, unpackedPageBytes, r.UnpackedBytes), Isolation: isolation, SessionEpoch: -1,
		}
		request.AddBlock(topic, partition, offset, pageBytes, epoch)
		response, err := leader.Fetch(request)
		if err != nil {
			_ = leader.Close() // sarama reconnects only a closed broker
			return Page{}, err
		}
		switch block := response.GetBlock(topic, partition); {
		case block == nil:
			return Page{}, sarama.ErrIncompleteResponse
		case !errors.Is(block.Err, sarama.ErrNoError):
			return Page{}, block.Err
		default:
			return readBlock(block, topic, partition, offset)
		}
	})
	if err != nil {
		return Page{}, fmt.Errorf("read %s partition %d at offset %d: %w", topic, partition, offset, err)
	}
	if r.Uncommitted {
		page.Stable = page.End
	}
	return page, nil
}

func readBlock(block *sarama.FetchResponseBlock, topic string, partition int32, offset int64) (Page, error) {
	page := Page{Next: offset, Stable: block.LastStableOffset, End: block.HighWaterMarkOffset}
	pending := slices.SortedFunc(slices.Values(block.AbortedTransactions), func(a, b *sarama.AbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	aborted, count := map[int64]bool{}, 0
	for _, records := range block.RecordsSet {
		if records.RecordBatch != nil {
			count += len(records.RecordBatch.Records)
		}
	}
	page.Records = slices.Grow(page.Records, count)
	for _, records := range block.RecordsSet {
		batch := records.RecordBatch
		if batch == nil {
			return Page{}, errors.New("records are in a format from before Kafka 0.11")
		}
		if batch.PartialTrailingRecord {
			page.Next = max(page.Next, batch.FirstOffset)
			break
		}
		page.Next = max(page.Next, batch.LastOffset()+1)
		for len(pending) > 0 && pending[0].FirstOffset <= batch.LastOffset() {
			aborted[pending[0].ProducerID] = true
			pending = pending[1:]
		}
		switch {
		case batch.Control:
			delete(aborted, batch.ProducerID)
		case !batch.IsTransactional || !aborted[batch.ProducerID]:
			page.Records = appendBatch(page.Records, batch, topic, partition, offset)
		}
	}
	return page, nil
}

func appendBatch(records []Record, batch *sarama.RecordBatch, topic string, partition int32, from int64) []Record {
	for _, record := range batch.Records {
		offset := batch.FirstOffset + record.OffsetDelta
		if offset < from {
			continue
		}
		at := batch.FirstTimestamp.Add(record.TimestampDelta)
		if batch.LogAppendTime {
			at = batch.MaxTimestamp
		}
		records = append(records, Record{
			Topic: topic, Partition: partition, Offset: offset, Time: at,
			Key: record.Key, Value: record.Value, Headers: fromHeaders(record.Headers),
		})
	}
	return records
}

// ToStable as Scan's end reads all that can be read now, up to Page.Stable.
const ToStable int64 = -1

// Scan visits the records from offset from (or sarama.OffsetOldest)
// up to, not including, offset to (or ToStable), and returns the offset to go
// on from. It waits for a transaction that is open before to. A record's bytes
// share memory with its page: copy what is kept.
func (r Reader) Scan(ctx context.Context, client sarama.Client, topic string, partition int32, from, to int64, visit func(*Record) error) (int64, error) {
	if from == sarama.OffsetOldest {
		oldest, err := Offset(ctx, client, topic, partition, sarama.OffsetOldest)
		if err != nil {
			return from, err
		}
		from = oldest
	}
	for to == ToStable || from < to {
		page, err := r.Fetch(ctx, client, topic, partition, from)
		if err != nil {
			return from, err
		}
		for i := range page.Records {
			record := &page.Records[i]
			if to != ToStable && record.Offset >= to {
				return to, nil
			}
			if err := visit(record); err != nil {
				return record.Offset, err
			}
		}
		if to == ToStable && page.Next >= page.Stable {
			return page.Next, nil
		}
		if page.Next == from {
			if err := Sleep(ctx, stablePoll); err != nil {
				return from, err
			}
		}
		from = page.Next
	}
	return to, nil
}
