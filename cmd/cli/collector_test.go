package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRoomForGarbageGrowsHalfAsFastAsTheHeap(t *testing.T) {
	assert.Equal(t, 400, garbagePercent(0))
	assert.Equal(t, 150, garbagePercent(16<<20))
	assert.Equal(t, 66, garbagePercent(100<<20))
	assert.Equal(t, 50, garbagePercent(10<<30))
}
