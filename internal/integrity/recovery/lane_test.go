package recovery

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
)

func TestWhichObjectsALostEventMustLeaveAlone(t *testing.T) {
	t.Parallel()
	at := func(offset int64) *lake.Position { return &lake.Position{Offset: offset} }
	reserve := event{original: at(6), eventType: "reserve", settled: true, object: "C1-R"}
	const waits = "waits"
	for name, test := range map[string]struct {
		by     way
		others []event
		want   []string
	}{
		"alone":                  {inject, nil, []string{}},
		"an earlier event":       {inject, []event{{original: at(4), settled: true, object: "C1-P"}}, []string{}},
		"a later event":          {inject, []event{reserve}, []string{"C1-R"}},
		"a later one, ignored":   {inject, []event{{original: at(6), settled: true}}, []string{}},
		"a later one, also lost": {inject, []event{{original: at(6), latest: at(6)}}, []string{}},
		"a later one under way":  {inject, []event{reserve, {original: at(7), eventType: "payment", underWay: true}}, []string{waits}},
		"a busy key":             {inject, []event{reserve, {original: at(7), eventType: "reserve", underWay: true}}, []string{"C1-R"}},

		"a dead letter that wrote its object": {inject, []event{{original: at(6), parked: true, object: "C1-P"}}, []string{"C1-P"}},
		"before an unmapped dead letter":      {inject, []event{{original: at(6), parked: true}}, []string{}},
		"behind an unmapped dead letter":      {republish, []event{{original: at(6), parked: true}}, []string{waits}},

		"committed earlier, published later": {
			republish, []event{{commit: &lake.Commit{LSN: 9, Place: 1}, original: at(6), settled: true, object: "C1-P"}}, []string{},
		},
		"later in the same transaction": {
			republish, []event{{commit: &lake.Commit{LSN: 9, Place: 3}, settled: true, object: "C1-P"}}, []string{"C1-P"},
		},
		"an earlier event's copy would follow": {
			inject, []event{{commit: &lake.Commit{LSN: 8}, latest: at(9), underWay: true}}, []string{waits},
		},
	} {
		lost := &event{Event: lake.Event{Key: "C1"}, commit: &lake.Commit{LSN: 9, Place: 2}, original: at(5), latest: at(5)}
		events := lane{"lost": lost}
		for i := range test.others {
			events[string(rune('a'+i))] = &test.others[i]
		}

		got, wait := events.superseded(lost, test.by)

		if wait != "" {
			got = []string{waits}
		}
		assert.Equal(t, test.want, got, name)
	}
}

func TestOnlyAnObjectThatEndedInAnOlderStateIsWrittenAgain(t *testing.T) {
	t.Parallel()
	wrote := func(at lake.Micros, object string, place int) *event {
		return &event{at: at, object: object, wrote: place, settled: true}
	}
	recovered, newest := wrote(1, "P1", 5), wrote(3, "P1", 4)

	assert.Same(t, newest, lane{"a": recovered, "b": wrote(2, "P1", 3), "c": newest}.overwritten(recovered))
	assert.Nil(t, lane{"a": recovered, "c": newest, "d": wrote(4, "P1", 6)}.overwritten(recovered))
	assert.Nil(t, lane{"a": recovered, "b": wrote(2, "other", 3), "earlier": wrote(0, "P1", 1)}.overwritten(recovered))
}
