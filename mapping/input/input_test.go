package input_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/fscd-adapter/fscd-adapter/mapping/input"
)

func readAll(text string) ([]input.Line, error) {
	var lines []input.Line
	for line, err := range input.Read(strings.NewReader(text)) {
		if err != nil {
			return lines, err
		}
		lines = append(lines, line)
	}
	return lines, nil
}

func TestReadsFilesAsWindowsSavesThem(t *testing.T) {
	t.Parallel()
	const text = "\r\n" + `{"topic":"t","key":"K","event":{"amount":1.10},"details":{"n":"ä"}}` + "\r\n \r\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)

	for _, saved := range []string{text, "\ufeff" + text, utf16} {
		lines, err := readAll(saved)
		require.NoError(t, err)
		require.Equal(t, []input.Line{{
			Number: 2, Topic: "t", Key: []byte("K"), Event: []byte(`{"amount":1.10}`), Details: []byte(`{"n":"ä"}`),
		}}, lines)
	}
}

func TestWrittenLinesReadBackTheSame(t *testing.T) {
	t.Parallel()
	want := []input.Line{
		{Number: 1, Topic: "t", Key: []byte("K"), Headers: map[string]string{"ce_type": "x"}, Event: []byte(`{"a":1.50}`), Details: []byte(`{}`)},
		{Number: 2, Topic: "t", Event: []byte("{\"broken\":\n")},
		{Number: 3, Topic: "t", Key: []byte{}},
		{Number: 4, Topic: "t", Event: []byte("{\"a\":1,\"a\":\"\xff\"}")},
		{Number: 5, Topic: "t", Event: []byte{}},
		{Number: 6, Topic: "t", Event: []byte(`"text"`)},
	}
	var file bytes.Buffer
	for _, line := range want {
		require.NoError(t, input.Write(&file, line))
	}

	got, err := readAll(file.String())

	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestErrorNamesTheLineAndTheCause(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`{"topic":"t","event":{`:    "line 2: each line must be one JSON object",
		`[{"topic":"t"}]`:           "unexpected JSON [",
		`{"event":{}}`:              `line 2: "topic" is missing`,
		`{"topic":"t","events":{}}`: `line 2: "event" is missing`,
	} {
		_, err := readAll("\n" + text)
		require.ErrorContains(t, err, want)
	}
}
