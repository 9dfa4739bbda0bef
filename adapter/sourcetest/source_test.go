package sourcetest

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/httpclient"
	"github.com/fscd-adapter/fscd-adapter/mapping/input"
)

func start(t *testing.T) (*Source, *httpclient.Client) {
	source, err := Start(Options{})
	require.NoError(t, err)
	t.Cleanup(source.Close)
	client, err := httpclient.New("ics", config.Endpoint{URL: source.URL()})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return source, client
}

func TestLinesAreServedAtTheirDefaultPaths(t *testing.T) {
	t.Parallel()
	source, client := start(t)
	events := Mixed(1, 40)
	for _, event := range events {
		require.NoError(t, source.AddLine(event.Line()))
		details, err := client.Get(t.Context(), event.Path)
		require.NoError(t, err)
		require.Equal(t, event.Details, details)
	}
	source.Remove(events[0].Path)
	_, err := client.Get(t.Context(), events[0].Path)
	require.ErrorContains(t, err, "404")
	require.Equal(t, []int{2, 41, 1}, []int{source.Reads(events[0].Path), source.Stats().Calls, source.Stats().Peak})

	require.ErrorContains(t, source.AddLine(input.Line{Number: 3, Event: []byte(`{"type": "other"}`), Details: []byte("{}")}), "line 3")
}

func TestOutageFailsTheHealthCheckToo(t *testing.T) {
	t.Parallel()
	source, client := start(t)
	source.Fail(Status(http.StatusServiceUnavailable))
	require.ErrorContains(t, client.Health(t.Context(), "/health"), "503")
	source.Recover()
	require.NoError(t, client.Health(t.Context(), "/health"))
}

func TestOnlyPaymentUpdatesThatTookEffectAreKept(t *testing.T) {
	t.Parallel()
	source, client := start(t)
	source.FailNext(1, Status(http.StatusInternalServerError))
	source.FailNext(1, Fault{TakeEffect: true, Drop: true})
	for _, body := range []string{`1`, `2`, `not JSON`} {
		_, err := client.Post(t.Context(), "/rest/paymentupdate", []byte(body))
		require.Error(t, err)
	}
	_, err := client.Post(t.Context(), "/rest/paymentupdate", []byte(`4`))
	require.NoError(t, err)
	require.Equal(t, [][]byte{[]byte(`2`), []byte(`4`)}, source.PaymentUpdates())
}
