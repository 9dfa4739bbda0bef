package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOperatorsWrongCallsAreRefusedBeforeKafkaIsAsked(t *testing.T) {
	t.Parallel()
	for message, args := range map[string][]string{
		"say what to replay":             {"dlq", "replay", "--yes"},
		"either ids, or --all":           {"dlq", "replay", "t:0:1", "--all"},
		"is not an event's id":           {"dlq", "show", "P100042"},
		"one word from the REASON":       {"dlq", "replay", "--failure", "period is open"},
		"write --failure mapping":        {"dlq", "replay", "--all", "--yes", "--reason", "mapping"},
		"write --failure late-change":    {"dlq", "discard", "--since", "2h", "--yes", "--reason", "late-change"},
		"--payload needs exactly one id": {"dlq", "replay", "--all", "--payload", "event.json"},
		"--rate takes":                   {"dlq", "replay", "--all", "--rate", "-1"},
		"needs --reason":                 {"dlq", "discard", "t:0:1"},
		`"--key" flag: it is empty`:      {"dlq", "discard", "--key", "", "--reason", "x", "--yes"},
		"a number from 1 up":             {"dlq", "list", "--limit", "0"},
		`"from" not set`:                 {"repost"},
		`"--topic" flag: it is empty`:    {"resume", "--topic", ""},
	} {
		result := call(t, args...)

		assert.Equal(t, exitWrongCall, result.code, args)
		assert.Contains(t, result.stderr, message)
	}
}
