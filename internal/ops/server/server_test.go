package server

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/login"
)

// site is a server with a route for each role.
type site struct {
	*Server
	t                *testing.T
	client           *http.Client
	logs             *observer.ObservedLogs
	viewer, operator string
	actions          atomic.Int32
}

func start(t *testing.T, adjust ...func(*config.HTTP)) *site {
	t.Helper()
	viewer, viewerHash := login.NewToken()
	operator, operatorHash := login.NewToken()
	cfg := config.Defaults[config.HTTP]()
	cfg.Listen = "127.0.0.1:0"
	cfg.Tokens = []config.Token{{Name: "auditor", Role: "viewer", Hash: viewerHash}, {Name: "clerk", Role: "operator", Hash: operatorHash}}
	for _, change := range adjust {
		change(&cfg)
	}
	core, logs := observer.New(zap.InfoLevel)
	srv, err := Listen(Options{Config: cfg, Log: zap.New(core)})
	require.NoError(t, err)
	t.Cleanup(srv.Close)

	s := &site{Server: srv, t: t, logs: logs, viewer: viewer, operator: operator}
	s.client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	srv.Handle("GET /api/v1/me", login.Viewer, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		WriteJSON(w, http.StatusOK, login.From(r.Context()))
	}))
	srv.Handle("POST /api/v1/act", login.Operator, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.actions.Add(1) }))
	return s
}

type reply struct {
	status int
	header http.Header
	body   string
}

// call sends a request such as "GET /healthz". Headers are pairs of name and value.
func (s *site) call(route, body string, headers ...string) reply {
	s.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL()+path, strings.NewReader(body))
	require.NoError(s.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.client.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return reply{response.StatusCode, response.Header, string(text)}
}

func TestPortZeroIsLoggedAsThePortChosen(t *testing.T) {
	t.Parallel()
	s := start(t)

	require.Equal(t, s.URL(), "http://"+s.logs.FilterMessage("listening").All()[0].ContextMap()["address"].(string))
	require.Contains(t, s.call("GET /metrics", "").body, "go_goroutines")
}

func TestHealthDoesNotFollowReadiness(t *testing.T) {
	t.Parallel()
	s := start(t)
	require.Equal(t, http.StatusServiceUnavailable, s.call("GET /readyz", "").status)

	var ready atomic.Bool
	s.SetReady(ready.Load)
	require.Equal(t, http.StatusServiceUnavailable, s.call("GET /readyz", "").status)
	require.Equal(t, http.StatusOK, s.call("GET /healthz", "").status)

	ready.Store(true)
	require.Equal(t, http.StatusOK, s.call("GET /readyz", "").status)
}

func TestAStuckProcessIsUnhealthyAndSaysWhyOnlyInItsLog(t *testing.T) {
	t.Parallel()
	s := start(t)

	s.SetHealth(func() error { return errors.New("the handover of ipm.events") })

	answer := s.call("GET /healthz", "")
	require.Equal(t, http.StatusServiceUnavailable, answer.status)
	require.NotContains(t, answer.body, "ipm.events")
	require.Equal(t, "the handover of ipm.events", s.logs.FilterMessageSnippet("stuck").All()[0].ContextMap()["error"])
}

func TestTakenPortNamesTheKey(t *testing.T) {
	t.Parallel()
	_, err := Listen(Options{Config: config.HTTP{Listen: strings.TrimPrefix(start(t).URL(), "http://")}, Log: zap.NewNop()})

	require.ErrorContains(t, err, "address already in use")
	require.ErrorContains(t, err, "FSCD_ADAPTER_HTTP_LISTEN")
}

func TestTLSServesItsCertificateAndSecuresCookies(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "pair.pem")
	pair := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	require.NoError(t, os.WriteFile(file, pair, 0o600))

	s := start(t, func(cfg *config.HTTP) { cfg.TLS = config.ServerTLS{CertFile: file, KeyFile: file} })
	trusted := x509.NewCertPool()
	trusted.AddCert(donor.Certificate())
	s.client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}

	require.True(t, strings.HasPrefix(s.URL(), "https://"))
	require.Regexp(t, `^__Host-fscd_token=.*; Secure`, s.logIn(s.viewer, "/").header.Values("Set-Cookie")[1])
}

func TestBehindAProxyALoginNeverTravelsWithoutTLS(t *testing.T) {
	t.Parallel()
	s := start(t)
	logInFrom := func(origin string) reply {
		return s.call("POST /login", "token="+s.viewer, "Content-Type", "application/x-www-form-urlencoded", "Origin", origin, "Sec-Fetch-Site", "same-origin")
	}

	require.Regexp(t, `^fscd_token=fscd_.*; Secure`, logInFrom("https://fscd.example.com").header.Values("Set-Cookie")[1])

	for _, local := range []string{"http://localhost:8080", "http://127.0.0.1:8080", "http://[::1]:8080"} {
		require.NotContains(t, logInFrom(local).header.Values("Set-Cookie")[1], "Secure", local)
	}

	refused := logInFrom("http://fscd.example.com:8080")
	require.Equal(t, http.StatusUnauthorized, refused.status)
	require.Contains(t, refused.body, "a login needs https")
	require.Empty(t, refused.header.Values("Set-Cookie"))
}

func TestOnlyAServiceBesideTheAdapterMovesOffTheAdaptersPort(t *testing.T) {
	t.Parallel()
	adapter := start(t)
	options := Options{Config: config.Defaults[config.HTTP](), Log: zap.NewNop()}
	options.Config.Listen = strings.TrimPrefix(adapter.url, "http://")

	_, err := Listen(options)
	require.ErrorContains(t, err, "needs a port of its own")

	options.Beside = true
	beside, err := Listen(options)
	require.NoError(t, err)
	defer beside.Close()
	require.NotEqual(t, adapter.url, beside.url)
	require.Contains(t, beside.url, "http://127.0.0.1:")
}
