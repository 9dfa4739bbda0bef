package test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/cmd/cli"
	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/fscd/rest"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/internal/sim"
	"github.com/fscd-adapter/fscd-adapter/mapping/input"
	"github.com/fscd-adapter/fscd-adapter/test/harness"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

// overBothProtocols runs test over REST and SOAP, each on both brokers.
func overBothProtocols(t *testing.T, test func(t *testing.T, env *harness.Env)) {
	for _, protocol := range []string{"rest", "soap"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			harness.Both(t, func(t *testing.T, env *harness.Env) {
				env.UseProtocol(protocol)
				test(t, env)
			})
		})
	}
}

func TestEventsBecomePostingsOnceAlsoWhenRedelivered(t *testing.T) {
	t.Parallel()
	overBothProtocols(t, func(t *testing.T, env *harness.Env) {
		env.Set("fscd.max_calls", "2")
		env.Set("fscd.max_items_per_call", "20")
		env.Set("fscd.skip_lookup", "true") // a look-up would settle the copies before FS-CD saw them
		events := sourcetest.Mixed(1, 200)
		env.Publish(events[:100]...)
		adapter := env.Run()
		env.AwaitIdle()
		env.CheckFSCD()

		// The old events share their calls with new ones, which FS-CD rolls back beside them.
		env.PublishLines(sim.Lines(events[80:100])...)
		env.Publish(events[100:]...)
		env.AwaitIdle()

		env.CheckFSCD()
		assert.Empty(t, env.DeadLetters(harness.IPM))
		assert.Empty(t, env.DeadLetters(harness.ICS))
		stats := env.FSCD.Stats()
		assert.Positive(t, stats.Duplicates)
		assert.LessOrEqual(t, stats.Peak, 2)
		assert.LessOrEqual(t, stats.LargestCall, 20)
		_, metrics := adapter.Get("/metrics")
		assert.Contains(t, metrics, "fscd_adapter_")
		stopped := adapter.Stop()
		assert.Equal(t, harness.Result{Stderr: stopped.Stderr}, stopped)
	})
}

func TestACopyIsLookedUpAndKeepsItsAmountWhateverTheSourceSaysNow(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Embedded(t))
	env.Run()
	env.PublishLines(editing("P1"))
	env.AwaitIdle()
	posted := env.FSCD.Items()

	env.PublishLines(editing("P1", "19.25", "19.52"))
	env.AwaitIdle()

	assert.Equal(t, posted, env.FSCD.Items())
	assert.Empty(t, env.DeadLetters(harness.IPM))
	assert.Positive(t, env.FSCD.Stats().LookUpCalls)
	assert.Zero(t, env.FSCD.Stats().Duplicates)
}

func TestOnlyACommitIsSuccess(t *testing.T) {
	t.Parallel()
	answer := func(body string) fscdtest.Fault {
		return fscdtest.Fault{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
	}
	faults := []fscdtest.Fault{
		fscdtest.Redirect(), fscdtest.LoginPage(), answer(""), answer("{}"), answer(`{"committed": "true"}`), answer(`{"committed": false}`),
		fscdtest.Status(http.StatusAccepted), fscdtest.CommitThenDropReply(),
	}
	overBothProtocols(t, func(t *testing.T, env *harness.Env) {
		var next atomic.Pointer[fscdtest.Fault]
		env.FSCD.OnCall(func(call fscdtest.Call) fscdtest.Fault {
			if call.Operation == fscdtest.CreateItems && len(call.Rows) > 0 {
				if fault := next.Swap(nil); fault != nil {
					return *fault
				}
			}
			return fscdtest.Fault{}
		})
		env.Run()

		for i, event := range sourcetest.BillingRun(2, len(faults)) {
			next.Store(&faults[i])
			env.Publish(event)
			env.Eventually("the items behind the bad reply", func() bool { return env.FSCD.ItemCount() == 2*(i+1) })
		}
		env.AwaitIdle()

		env.CheckFSCD()
		assert.Empty(t, env.DeadLetters(harness.IPM))
	})
}

func TestPaymentReturnsReachTheClaimsSystem(t *testing.T) {
	t.Parallel()
	const notice = `{"BCON_BUSSYS": "ICS", "VTREF": "C700001-P", "POSNR": "000000000008", "RLGRD": "901"}`
	harness.Both(t, func(t *testing.T, env *harness.Env) {
		env.UsePaymentReturns()
		env.ICS.FailNext(2, sourcetest.Status(http.StatusServiceUnavailable))
		env.Run()

		env.PublishLines(
			input.Line{Topic: harness.Returns, Key: []byte("a"), Event: []byte(strings.Replace(notice, "901", "999", 1))},
			input.Line{Topic: harness.Returns, Key: []byte("b"), Event: []byte(strings.Replace(notice, "ICS", "ERP", 1))},
			input.Line{Topic: harness.Returns, Key: []byte("c"), Event: []byte(notice)},
		)
		env.AwaitIdle()

		updates := env.ICS.PaymentUpdates()
		require.Len(t, updates, 1)
		assert.JSONEq(t, `{"claimNumber": "C700001", "positionNumber": 8, "failureType": "AC01"}`, string(updates[0]))
		reasons := errorsByKey(env.DeadLetters(harness.Returns))
		assert.Len(t, reasons, 2)
		assert.Contains(t, reasons["a"], "999")
		assert.Contains(t, reasons["b"], "ERP")
	})
}

type countingClient struct {
	fscd.Client
	items *atomic.Int32
}

func (c countingClient) CreateItems(ctx context.Context, items []fscd.Row) (fscd.Reply, error) {
	c.items.Add(int32(len(items)))
	return c.Client.CreateItems(ctx, items)
}

func TestASitesOwnClientGetsTheItems(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Embedded(t))
	var items atomic.Int32
	env.Run(cli.WithClient(func(gateway config.FSCD) (fscd.Client, error) {
		client, err := rest.New(gateway)
		return countingClient{client, &items}, err
	}))

	env.Publish(sourcetest.BillingRun(3, 5)...)
	env.AwaitIdle()

	env.CheckFSCD()
	assert.EqualValues(t, 10, items.Load())
}

func TestACopyThatAnotherKeyOvertakesIsSentAgainByItself(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Embedded(t))
	env.Run()
	first, newer := editing("P1"), editing("P1", "e-P1", "e-2", `"editingNumber":1`, `"editingNumber":2`, "TRANSFER", "DIRECT_DEBIT", `"id":1`, `"id":3`, `"id":2`, `"id":4`)
	newer.Key = []byte("another key")
	env.PublishLines(first)
	env.AwaitIdle()
	var held atomic.Bool
	goOn := make(chan struct{})
	env.FSCD.OnCall(func(call fscdtest.Call) fscdtest.Fault {
		if len(call.Rows) == 0 || call.Rows[0].Get("INSOBJECT") == "" || held.Swap(true) {
			return fscdtest.Fault{}
		}
		return fscdtest.Fault{Until: goOn}
	})
	env.PublishLines(first)
	env.Eventually("the copy's call", held.Load)
	env.PublishLines(newer)
	require.NoError(t, env.FSCD.AwaitItems(t.Context(), 4))

	close(goOn)
	env.AwaitIdle()

	var methods []string
	for _, write := range env.FSCD.ObjectLog() {
		methods = append(methods, write.Row.Get("PYMET"))
	}
	assert.Equal(t, []string{"U", "E", "U", "E"}, methods)
	assert.Equal(t, 4, env.FSCD.ItemCount())
	assert.Empty(t, harness.CallJSON[[]ops.Event](env, "dlq", "list"))
}
