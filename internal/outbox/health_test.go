package outbox

import (
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

func TestHealthFailsWhileTheRelayHangsWithTheTurnAndNotOnceItGoesOn(t *testing.T) {
	t.Parallel()
	s, hung, mended := newSite(t), make(chan struct{}), make(chan struct{})
	hang, mend := sync.OnceFunc(func() { close(hung); <-mended }), sync.OnceFunc(func() { close(mended) })
	defer mend()
	s.options.Log = s.options.Log.WithOptions(zap.Hooks(func(line zapcore.Entry) error {
		if line.Message == "outbox relay is publishing" {
			hang()
		}
		return nil
	}))
	relay := NewRelay(s.options)
	relay.hangLimit = time.Second
	s.run(relay)
	s.insert("P1", "1")

	<-hung
	kafkatest.Eventually(t, "the hang to show", func() bool { return relay.Health() != nil })
	mend()

	s.awaitUnpublished(0)
	kafkatest.Eventually(t, "health", func() bool { return relay.Health() == nil })
}

func TestARelayThatStandsByIsHealthy(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	first, _ := s.relay()
	kafkatest.Eventually(t, "the turn", first.Ready)
	second := NewRelay(s.options)
	second.hangLimit = time.Second
	s.run(second)
	kafkatest.Eventually(t, "the standby", second.Ready)

	began := time.Now()
	kafkatest.Eventually(t, "health beyond the limit", func() bool { return time.Since(began) > second.hangLimit && second.Health() == nil })
}
