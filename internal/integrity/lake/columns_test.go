package lake

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFlatRowsSurviveBatchesPagesAndRowGroups(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	rows := make([]*Record, groupRows+batchRows+7)
	for i := range rows {
		rows[i] = &Record{
			Sighting: Sighting{Event: Event{Topic: "t" + strconv.Itoa(i/999), ID: strconv.Itoa(random.Int())}, HappenedAt: Micros(random.Int64N(1<<52) - 1<<20)},
			Position: Position{Partition: random.Int32N(7) - 1, Offset: random.Int64N(1<<40) - 1<<62},
			Kind:     []Kind{KindEvent, KindNull, ""}[random.IntN(3)], Late: random.IntN(2) == 0,
		}
	}
	data, err := Encode(slices.Values(rows), "a note")
	require.NoError(t, err)

	read := 0
	note, err := Decode(data, func(batch []Record) error {
		for _, row := range batch {
			if row != *rows[read] {
				require.Equal(t, *rows[read], row, "row %d", read)
			}
			read++
		}
		return nil
	})

	require.NoError(t, err)
	require.Equal(t, "a note", note)
	require.Equal(t, len(rows), read)
}
