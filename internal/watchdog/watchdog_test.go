package watchdog

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlySilenceAtWorkIsAHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var steps Watchdog
		steps.Expect("the check", time.Minute)()
		done := steps.Expect("the kafka witness", time.Minute)
		for range 3 {
			steps.Renew("the kafka witness")
			time.Sleep(time.Minute)
			require.NoError(t, steps.Health())
		}

		time.Sleep(time.Second)
		steps.Renew("the check")
		require.EqualError(t, steps.Health(), "the kafka witness has hung for more than 1m0s")

		done()
		require.NoError(t, steps.Health())
	})
}
