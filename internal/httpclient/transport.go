package httpclient

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/secret"
	"github.com/fscd-adapter/fscd-adapter/internal/tlsconfig"
)

const (
	// idleConnections is above any number of calls at once, or each burst would dial anew and run out of ports.
	idleConnections = 1024
	// idleTimeout is shorter than common servers' keep-alive: a POST on a connection that the server is closing is a lost reply.
	idleTimeout    = 15 * time.Second
	maxHeaderBytes = 256 << 10
)

var errProxyRefused = errors.New("the proxy refused the tunnel")

func newHTTPClient(endpoint config.Endpoint, trust config.TLS, redactor *redactor) (*http.Client, error) {
	tlsSettings, err := tlsconfig.New(trust)
	if err != nil {
		return nil, fmt.Errorf("tls.%w", err)
	}
	dialer := newDialer(endpoint)
	transport := &http.Transport{
		DialContext:            dialer.DialContext,
		TLSClientConfig:        tlsSettings,
		TLSHandshakeTimeout:    dialer.Timeout,
		MaxIdleConnsPerHost:    idleConnections,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
		DisableCompression:     true,
	}
	if endpoint.Proxy.URL != "" {
		if transport.Proxy, err = newProxy(endpoint.Proxy, redactor); err != nil {
			return nil, err
		}
		transport.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
			if response.StatusCode != http.StatusOK {
				return fmt.Errorf("%w with HTTP %d", errProxyRefused, response.StatusCode)
			}
			return nil
		}
	}
	return &http.Client{
		Transport: leasedTransport{transport},
		// A POST answered 302 would become a GET, and the login page would look like success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// newDialer gives up before the call does, so that "no connection" is not taken for a lost reply.
func newDialer(endpoint config.Endpoint) *net.Dialer {
	return &net.Dialer{Timeout: min(10*time.Second, endpoint.Timeout/2), KeepAlive: 30 * time.Second}
}

func newProxy(proxy config.Proxy, redactor *redactor) (func(*http.Request) (*url.URL, error), error) {
	address, err := url.Parse(proxy.URL)
	if err != nil {
		return nil, err
	}
	if proxy.Username == "" {
		return http.ProxyURL(address), nil
	}
	password, err := secret.NewCache(proxy.Password)
	if err != nil {
		return nil, fmt.Errorf("proxy.password: %w", err)
	}
	return func(*http.Request) (*url.URL, error) {
		current := password.Reveal()
		redactor.addLogin(proxy.Username, current)
		withLogin := *address
		withLogin.User = url.UserPassword(proxy.Username, current)
		return &withLogin, nil
	}, nil
}
