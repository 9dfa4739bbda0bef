package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyMemoryWithoutPointersMakesTheCollectorRunSooner(t *testing.T) {
	t.Parallel()
	const mib = 1 << 20
	assert.Equal(t, garbagePercent, gcPercent(0, 0), "before the first collection")
	assert.Equal(t, garbagePercent, gcPercent(30*mib, 5*mib), "a small heap")
	assert.Equal(t, garbagePercent, gcPercent(200*mib, 100*mib), "many parked events")
	assert.Equal(t, 25, gcPercent(128*mib, 5*mib), "a full index")
	assert.Equal(t, 50, gcPercent(160*mib, 40*mib), "a full index and a backlog")
	assert.Positive(t, gcPercent(8000*mib, mib), "0 would collect without a pause")
}

func TestOnlyASmallHeapGetsMoreRoomForGarbage(t *testing.T) {
	t.Parallel()
	const mib = 1 << 20
	assert.Equal(t, 200, roomyPercent(0, 0), "before the first collection")
	assert.Equal(t, 200, roomyPercent(40*mib, 0), "a day's totals")
	assert.InDelta(t, 140, roomyPercent(60*mib, 0), 1)
	assert.Equal(t, 100, roomyPercent(150*mib, 0), "a month in many groups")
}
