package lake

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"strconv"

	"github.com/parquet-go/parquet-go"
)

const (
	formatKey = "fscd-adapter.format"
	noteKey   = "fscd-adapter.note"
	// groupRows bounds the memory that writing or reading a large file takes.
	groupRows = 128 << 10
	batchRows = 1024
)

func newEncoder[T any](out io.Writer, note string) *parquet.GenericWriter[T] {
	return parquet.NewGenericWriter[T](out, parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(groupRows),
		parquet.KeyValueMetadata(formatKey, strconv.Itoa(FormatVersion)), parquet.KeyValueMetadata(noteKey, note))
}

// Encode returns a Parquet file with the rows, and the note in its metadata.
func Encode[T any](rows iter.Seq[*T], note string) ([]byte, error) {
	var file bytes.Buffer
	encoder := newEncoder[T](&file, note)
	batch := make([]T, 0, batchRows)
	for row := range rows {
		if batch = append(batch, *row); len(batch) == batchRows {
			if _, err := encoder.Write(batch); err != nil {
				return nil, err
			}
			batch = batch[:0]
		}
	}
	_, err := encoder.Write(batch)
	if err == nil {
		err = encoder.Close()
	}
	return file.Bytes(), err
}

// Decode visits the rows of a file from Encode, a batch at a time, and returns
// its note. T may have fewer columns than the file. The batch is used again
// after visit returns; its strings are not.
func Decode[T any](data []byte, visit func(batch []T) error) (note string, err error) {
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return "", err
	}
	if version, _ := file.Lookup(formatKey); version != strconv.Itoa(FormatVersion) {
		return "", unknownFormat(version)
	}
	note, _ = file.Lookup(noteKey)
	schema := parquet.SchemaOf(new(T))
	if !isFlat(schema) {
		return note, decodeNested(file, visit)
	}
	for _, group := range file.RowGroups() {
		if err := decodeFlat(group, schema, visit); err != nil {
			return "", err
		}
	}
	return note, nil
}

func decodeNested[T any](file *parquet.File, visit func([]T) error) error {
	reader := parquet.NewGenericReader[T](file)
	defer reader.Close()
	batch := make([]T, min(batchRows, file.NumRows()))
	for left := file.NumRows(); left > 0; {
		// The reader would fill the slices of the rows before, which visit may have kept.
		clear(batch)
		count, err := reader.Read(batch)
		if left -= int64(count); err != nil && (left > 0 || !errors.Is(err, io.EOF)) {
			return err
		}
		if err := visit(batch[:count]); err != nil {
			return err
		}
	}
	return nil
}
