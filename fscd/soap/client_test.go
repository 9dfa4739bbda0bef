package soap

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest/conformance"
)

func connect(t testing.TB, cfg config.FSCD) *Client {
	client, err := New(cfg, fscd.ItemFields(), fscd.ObjectFields())
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestConformanceOfSOAP11WithAComma(t *testing.T) {
	t.Parallel()
	conformance.Run(t, func(t *testing.T, sap *fscdtest.Gateway) fscd.Client { return connect(t, sap.Config()) })
}

func TestConformanceOfSOAP12WithAPoint(t *testing.T) {
	t.Parallel()
	conformance.Run(t, func(t *testing.T, sap *fscdtest.Gateway) fscd.Client {
		sap.Configure(func(options *fscdtest.Options) { options.DecimalSeparator, options.DottedResponse = ".", true })
		cfg := sap.Config()
		cfg.SOAP.Version = "1.2"
		return connect(t, cfg)
	})
}

// This is why the separator has no default.
func TestWrongSeparatorScalesTheAmount(t *testing.T) {
	t.Parallel()
	sap := conformance.Start(t, fscdtest.Options{AssumeObjects: true})
	cfg := sap.Config()
	cfg.SOAP.DecimalSeparator = "."
	_, err := connect(t, cfg).CreateItems(t.Context(), []fscd.Row{conformance.Item(1, "AMOUNT_TOTAL", "120.50")})
	require.NoError(t, err)
	require.Equal(t, "12050.00", sap.Items()[0].Get("AMOUNT_TOTAL"))

	cfg.SOAP.DecimalSeparator = ""
	_, err = New(cfg, fscd.ItemFields(), fscd.ObjectFields())
	require.ErrorContains(t, err, "fscd.soap.decimal_separator")
}

func TestRollbackIsClaimedOnlyWhenConfigured(t *testing.T) {
	t.Parallel()
	cfg := conformance.Start(t, fscdtest.Options{}).Config()
	for _, whole := range []bool{false, true} {
		cfg.SOAP.WholeCallRollback = whole
		reply, err := connect(t, cfg).CreateItems(t.Context(), []fscd.Row{conformance.Item(1)})
		require.NoError(t, err)
		require.Equal(t, whole, reply.RolledBack)
	}
}

func TestEachFunctionHasItsOwnAddressAndAction(t *testing.T) {
	t.Parallel()
	sap := conformance.Start(t, fscdtest.Options{})
	seen := make(chan string, 2)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen <- r.RequestURI + " " + r.Header.Get("SOAPAction")
		sap.ServeHTTP(w, r)
	}))
	defer front.Close()
	cfg := sap.Config()
	cfg.URL = front.URL + "/srt?sap-language=EN"
	cfg.SOAP.SAPClient = "100"
	cfg.SOAP.Items = config.SOAPFunction{Path: "/zitems/100", Action: "urn:site:ZITEMS:ISCD_SCPOS_MAINTAINRequest"}
	client := connect(t, cfg)

	_, err := client.CreateItems(t.Context(), nil)
	require.NoError(t, err)
	require.Equal(t, `/srt/zitems/100?sap-client=100&sap-language=EN "urn:site:ZITEMS:ISCD_SCPOS_MAINTAINRequest"`, <-seen)
	_, err = client.MaintainObjects(t.Context(), nil)
	require.NoError(t, err)
	require.Equal(t, `/srt?sap-client=100&sap-language=EN "urn:sap-com:document:sap:rfc:functions:Z_INSOBJECT_MAINTAIN:Z_INSOBJECT_MAINTAINRequest"`, <-seen)
}

func BenchmarkCall(b *testing.B) {
	conformance.Benchmark(b, func(sap *fscdtest.Gateway) fscd.Client { return connect(b, sap.Config()) })
}
