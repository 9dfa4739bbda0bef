package integrity

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/internal/blob"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake/laketest"
	"github.com/fscd-adapter/fscd-adapter/mapping"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

// deadMount hangs on the files with a prefix until it is let go, and then fails.
type deadMount struct {
	blob.Store

	prefix string
	letGo  chan struct{}
	calls  atomic.Int32
}

func (m *deadMount) Put(ctx context.Context, key string, data []byte) error {
	if !strings.HasPrefix(key, m.prefix) {
		return m.Store.Put(ctx, key, data)
	}
	m.calls.Add(1)
	select {
	case <-m.letGo:
	case <-ctx.Done():
	}
	return errors.New("the mount is gone")
}

func TestHealthFailsWhileTheLakeHangsAndNotWhileItFails(t *testing.T) {
	t.Parallel()
	for prefix, task := range map[string]string{"_check/": "the check", "_progress/receipts": "the receipts witness"} {
		t.Run(task, func(t *testing.T) {
			t.Parallel()
			opened := laketest.At(t, t.TempDir())
			mount := &deadMount{Store: opened.Store, prefix: prefix, letGo: make(chan struct{})}
			opened.Store, opened.Config.Interval = mount, 200*time.Millisecond
			service := New(Options{Lake: opened, Kafka: kafkatest.Embedded(t).Config(), Mapping: mapping.Default, Log: zap.NewNop()})
			service.hangLimit = 500 * time.Millisecond
			ended := make(chan error)
			go func() { ended <- service.Run(t.Context()) }()
			t.Cleanup(func() { assert.NoError(t, <-ended) })

			kafkatest.Eventually(t, "the hang to show", func() bool {
				err := service.Health()
				return mount.calls.Load() > 0 && err != nil && strings.HasPrefix(err.Error(), task)
			})
			close(mount.letGo)
			kafkatest.Eventually(t, "health amid failures", func() bool { return mount.calls.Load() > 3 && service.Health() == nil })
		})
	}
}
