package batch

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func TestItemsThatWaitShareTheNextCallAndItsError(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		calls, answers, results := make(chan []int, 1), make(chan error), make(chan error, 3)
		queue := New(func(_ context.Context, items []int) error {
			calls <- items
			return <-answers
		})
		for _, items := range [][]int{{1}, {2, 3}, {4}} {
			go func() { results <- queue.Do(items...) }()
			synctest.Wait()
		}

		require.Equal(t, []int{1}, <-calls)
		require.Empty(t, results, "nobody returns before the call has")
		answers <- nil
		require.NoError(t, <-results)

		require.Equal(t, []int{2, 3, 4}, <-calls)
		full := errors.New("disk full")
		answers <- full
		require.Equal(t, []error{full, full}, []error{<-results, <-results})
	})
}
