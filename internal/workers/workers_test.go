package workers

import (
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

// The bubble fails the test if a goroutine outlives it.
func TestJobsRunAtOnceAndReuseGoroutinesUntilClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pool Pool
		for range 3 {
			var together sync.WaitGroup
			together.Add(5)
			for range 5 {
				pool.Go(func() {
					together.Done()
					together.Wait()
				})
			}
			synctest.Wait()
			assert.Len(t, pool.idle, 5)
		}
		pool.Close()

		ran := false
		assert.NoError(t, pool.Do(func() { ran = true }))
		assert.True(t, ran)
	})
}

func TestDoReturnsAPanicWithItsStack(t *testing.T) {
	var pool Pool
	defer pool.Close()
	assert.Regexp(t, `(?s)^broken\n.*workers_test\.go`, pool.Do(func() { panic("broken") }).Error())
}
