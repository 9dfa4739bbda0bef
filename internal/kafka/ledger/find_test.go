package ledger

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

func TestSearchesReachBeyondTheIndexAndWorkWithoutCheckpoints(t *testing.T) {
	t.Parallel()
	g := newGroup(t, kafkatest.Embedded(t))
	l := g.open(config.Ledger{IndexMiB: 1})
	for from := 0; from < 2400; from += 600 {
		g.post(l, from, from+600)
	}
	g.post(l, 7, 8)
	requireBeyondMemory(t, l)
	client, err := kafka.Connect(g.settings, nil)
	require.NoError(t, err)
	defer client.Close()
	reader := Reader{client, g.settings.Group}

	search := func() {
		for n, count := range map[int]int{0: 1, 7: 2, 2399: 1, 2400: 0} {
			key := "P" + strconv.Itoa(n)
			entries, err := reader.OfKey(t.Context(), []byte(key))
			require.NoError(t, err)
			require.Len(t, entries, count, key)
			for _, entry := range entries {
				require.Equal(t, Posted, entry.Outcome)
			}
		}
		writes, err := reader.WritesOf(t.Context(), []fscd.Identity{{VTREF: "P7", POSNR: "99"}, {VTREF: "P7", POSNR: "100"}}, nil)
		require.NoError(t, err)
		require.Len(t, writes[fscd.Identity{VTREF: "P7", POSNR: "99"}], 2)
		require.Empty(t, writes[fscd.Identity{VTREF: "P7", POSNR: "100"}])
	}
	found, err := reader.lookUpTerm(t.Context(), Term{Key, "P0"}, time.Time{})
	require.NoError(t, err)
	require.Len(t, found.offsets[PartitionOf([]byte("P0"))], 1, "the directory has the answer alone")
	search()
	g.broker.Purge(CheckpointTopic(g.settings.Group))
	search()
}
