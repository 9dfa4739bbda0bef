package value

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func requireSame(t *testing.T, want any, got *Value) {
	t.Helper()
	require.NotNil(t, got)
	switch want := want.(type) {
	case map[string]any:
		require.Len(t, got.Items, len(want))
		for name, member := range want {
			requireSame(t, member, got.Member(name))
		}
	case []any:
		require.Len(t, got.Items, len(want))
		for i, element := range want {
			requireSame(t, element, &got.Items[i])
		}
	case nil:
		require.Equal(t, Null, got.Kind)
	default:
		require.Equal(t, fmt.Sprint(want), got.Text)
	}
}

func FuzzParserAgreesWithTheStandardLibrary(f *testing.F) {
	var members []string
	for i := range 2 * blockSize {
		members = append(members, fmt.Sprintf(`"m%d": [%[1]d.10, {"\u00e4": "a\n"}]`, i))
	}
	f.Add([]byte("{" + strings.Join(members, ",") + "}"))
	f.Add([]byte(` {"a": [true, null, -1e5, "", {}], "b": {"c": []}} `))
	var parser Parser
	f.Fuzz(func(t *testing.T, document []byte) {
		got, err := parser.Parse(document)
		if err != nil {
			return
		}
		document = bytes.TrimPrefix(document, []byte("\ufeff"))
		require.True(t, json.Valid(document))
		decoder := json.NewDecoder(bytes.NewReader(document))
		decoder.UseNumber()
		var want any
		require.NoError(t, decoder.Decode(&want))
		requireSame(t, want, &got)
	})
}
