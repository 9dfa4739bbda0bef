package rest

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

const refusal = `{"committed": false, "messages": [{"type": "E", "id": "ZFSCD", "number": "042", "text": "…", "v1": "000000090001", "row": 2}]}`

var notTheContracts = []string{
	``, `null`, `true`, `[]`, `{}`, `{"committed": null}`, `{"committed": "true"}`, `{"committed": 1}`, `{"Committed": true}`,
	`{"committed": false, "committed": true}`, `{"committed": true`, `{"committed": true} {}`, `{"d": {"committed": true}}`,
	`{"committed": true, "x": ` + strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth) + `}`,
}

func TestRefusalIsRead(t *testing.T) {
	t.Parallel()
	reply, err := parseReply([]byte(refusal), 2)
	require.NoError(t, err)
	require.Equal(t, fscd.Reply{RolledBack: true, Messages: []fscd.Message{
		{Type: "E", ID: "ZFSCD", Number: "042", Text: "…", Variables: [4]string{"000000090001"}, Row: 2},
	}}, reply)

	reply, err = parseReply([]byte(refusal), 1)
	require.NoError(t, err)
	require.Zero(t, reply.Messages[0].Row, "a row beyond the call names none")
}

func TestUnknownFieldsAndLegacyTextAreTolerated(t *testing.T) {
	t.Parallel()
	reply, err := parseReply([]byte("{\"committed\": true, \"id\": 7, \"messages\": [{\"type\": \"W\", \"text\": \"M\xfcller\", \"v1\": null}]}"), 1)
	require.NoError(t, err)
	require.True(t, reply.Committed)
}

func TestOtherRepliesAreRefused(t *testing.T) {
	t.Parallel()
	for _, body := range notTheContracts {
		_, err := parseReply([]byte(body), 1)
		require.Error(t, err, body)
	}
	for _, body := range []string{`{"items": null}`, `{"items": [{}]}`, `{"items": [{"GPART": "1", "VTREF": "P", "POSNR": 1}]}`} {
		_, err := parseLookUp([]byte(body))
		require.Error(t, err, body)
	}
}

func FuzzReply(f *testing.F) {
	for _, seed := range append(notTheContracts, refusal, `{"committed":true}`, `{"items":[{"GPART":"1","VTREF":"P","POSNR":"1"}]}`) {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		rows, _ := parseLookUp(body)
		for _, row := range rows {
			require.NotEmpty(t, row.Identity().POSNR)
		}
		reply, err := parseReply(body, 3)
		if err != nil {
			require.Zero(t, reply)
			return
		}
		// A second parser must read the same verdict.
		var fields map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(body, &fields))
		require.Equal(t, string(fields["committed"]) == "true", reply.Committed)
		for _, message := range reply.Messages {
			require.Contains(t, []int{0, 1, 2, 3}, message.Row)
		}
	})
}
