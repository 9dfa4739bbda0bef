package mappingtool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/mapping"
)

// recordEndless records from a topic that has no end, and whose keys count from 0. It returns the keys in the file.
func recordEndless(t *testing.T, limit int, read func(path string) error) (keys []string, err error) {
	t.Helper()
	var file bytes.Buffer
	written, err := Recorder{
		Mapping: withReads(t, linkedPages), Mask: NewMask(nil), Limit: limit,
		Read: func(_ context.Context, asked mapping.Read) (mapping.Reply, error) {
			return mapping.Reply{Status: 200, Body: []byte(`[]`)}, read(asked.Path)
		},
	}.Run(t.Context(), &file, func(visit func(*kafka.Record) error) error {
		value := fmt.Appendf(nil, `{"schema": null, "payload": {"payload": %q}}`, `{"type": "a", "holder": "Mustermann"}`)
		for key := 0; ; key++ {
			if err := visit(&kafka.Record{Topic: "t", Key: []byte(strconv.Itoa(key)), Value: value}); err != nil {
				return err
			}
		}
	})
	for line, err := range linesOf(file.String()) {
		require.NoError(t, err)
		keys = append(keys, string(line.Key))
	}
	require.Len(t, keys, written)
	return keys, err
}

func TestASlowReadHoldsUpNoOtherAndKeepsItsPlace(t *testing.T) {
	t.Parallel()
	overtaken := make(chan struct{})
	keys, err := recordEndless(t, 300, func(path string) error {
		switch path {
		case "/policies/90":
			<-overtaken
		case "/policies/150":
			close(overtaken)
		}
		return nil
	})

	require.NoError(t, err)
	require.Len(t, keys, 300)
	for i, key := range keys {
		require.Equal(t, strconv.Itoa(i), key)
	}
}

func TestAnOutageEndsARecording(t *testing.T) {
	t.Parallel()
	var reads atomic.Int32
	keys, err := recordEndless(t, 0, func(string) error {
		reads.Add(1)
		return failure.New(failure.Outage, "down", errors.New("no answer"))
	})

	require.ErrorContains(t, err, "read the details: no answer")
	require.Empty(t, keys)
	require.LessOrEqual(t, int(reads.Load()), 2*readAhead)
}
