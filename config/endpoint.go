package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/secret"
)

// Endpoint is an HTTP system that the adapter calls.
type Endpoint struct {
	URL string `mapstructure:"url"`
	// Timeout covers a whole call, from connecting to the end of the reply.
	Timeout       time.Duration `mapstructure:"timeout"`
	MaxReplyBytes int           `mapstructure:"max_reply_bytes"`
	Auth          EndpointAuth  `mapstructure:"auth"`
	TLS           TLS           `mapstructure:"tls"`
	Proxy         Proxy         `mapstructure:"proxy"`
	// AllowCleartextCredentials lets credentials leave this host without TLS.
	AllowCleartextCredentials bool `mapstructure:"allow_cleartext_credentials"`
}

// EndpointAuth is how the adapter logs in. At most one way is set.
type EndpointAuth struct {
	Basic  BasicAuth         `mapstructure:"basic"`
	Bearer secret.Secret     `mapstructure:"bearer"`
	OAuth2 ClientCredentials `mapstructure:"oauth2"`
	// RefusedWait is how long a refused password is held back at first.
	RefusedWait time.Duration `mapstructure:"refused_wait"`
}

// BasicAuth is an HTTP Basic login.
type BasicAuth struct {
	Username string        `mapstructure:"username"`
	Password secret.Secret `mapstructure:"password"`
}

// ClientCredentials is OAuth2's grant of that name.
type ClientCredentials struct {
	TokenURL     string        `mapstructure:"token_url"`
	ClientID     string        `mapstructure:"client_id"`
	ClientSecret secret.Secret `mapstructure:"client_secret"`
	Scopes       []string      `mapstructure:"scopes"`
	Audience     string        `mapstructure:"audience"`
	// SecretInBody sends the secret as a form field rather than by HTTP Basic.
	SecretInBody bool `mapstructure:"secret_in_body"`
	// TLS is for the token server. Left out, it is the endpoint's.
	TLS TLS `mapstructure:"tls"`
}

// TLS names the PEM files of a TLS client.
type TLS struct {
	// CAFile replaces the system's certificate authorities.
	CAFile     string `mapstructure:"ca_file"`
	CertFile   string `mapstructure:"cert_file"`
	KeyFile    string `mapstructure:"key_file"`
	ServerName string `mapstructure:"server_name"`
}

// Proxy is an HTTP proxy. HTTP_PROXY and its like are not read.
type Proxy struct {
	URL      string        `mapstructure:"url"`
	Username string        `mapstructure:"username"`
	Password secret.Secret `mapstructure:"password"`
}

// WithDefaults returns the endpoint with a default for each limit left at zero.
func (e Endpoint) WithDefaults() Endpoint {
	e.Timeout = cmp.Or(e.Timeout, 30*time.Second)
	e.MaxReplyBytes = cmp.Or(e.MaxReplyBytes, 16<<20)
	e.Auth.RefusedWait = cmp.Or(e.Auth.RefusedWait, 15*time.Minute)
	return e
}

// Address returns the URL for people to read, without the parts that may be credentials.
func (e Endpoint) Address() string {
	address, err := url.Parse(e.URL)
	if err != nil {
		return ""
	}
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
}

// IsLoopback reports whether calls stay on this host.
func (e Endpoint) IsLoopback() bool {
	return isLoopbackURL(e.URL) && (e.Proxy.URL == "" || isLoopbackURL(e.Proxy.URL))
}

// IsLoopbackHost reports whether a host name or IP address is this host's own. It asks no name server.
func IsLoopbackHost(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && ip.IsLoopback())
}

func isLoopbackURL(text string) bool {
	address, err := url.Parse(text)
	return err == nil && IsLoopbackHost(address.Hostname())
}

// parseHTTPURL never quotes the URL, which may hold a credential.
func parseHTTPURL(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	switch {
	case text == "":
		return nil, errors.New("is required")
	case err != nil || (address.Scheme != "http" && address.Scheme != "https") || address.Hostname() == "" || address.Fragment != "":
		return nil, errors.New("must be a URL such as https://host:port/path")
	case address.User != nil:
		return nil, errors.New("must not hold a login: give it as username and password")
	}
	return address, nil
}

// Problems lists what is wrong with the endpoint at the configuration path. It opens no file and no connection.
func (e Endpoint) Problems(path string) []error {
	var problems []error
	report := func(key, text string) { problems = append(problems, fmt.Errorf("%s.%s: %s", path, key, text)) }
	require := func(holds bool, key, text string) {
		if !holds {
			report(key, text)
		}
	}
	checkURL := func(key, text string, hasLogin, leavesHost bool) {
		address, err := parseHTTPURL(text)
		if err != nil {
			report(key, err.Error())
			return
		}
		for name := range address.Query() {
			hasLogin = hasLogin || secret.IsParameter(name)
		}
		exposed := address.Scheme == "http" && (leavesHost || !IsLoopbackHost(address.Hostname()))
		require(!hasLogin || !exposed || e.AllowCleartextCredentials, key,
			"credentials would cross the network in clear text: use https, or set "+path+".allow_cleartext_credentials: true")
	}

	basic, oauth2, proxy := e.Auth.Basic, e.Auth.OAuth2, e.Proxy
	hasBasic := basic != BasicAuth{}
	hasOAuth2 := oauth2.TokenURL != "" || oauth2.ClientID != "" || oauth2.ClientSecret.IsSet()
	proxied := proxy.URL != ""
	checkURL("url", e.URL, hasBasic || hasOAuth2 || e.Auth.Bearer.IsSet(), proxied && !isLoopbackURL(proxy.URL))
	require(e.Timeout >= 0, "timeout", "must be positive")
	require(e.MaxReplyBytes >= 0, "max_reply_bytes", "must be positive")
	require(e.Auth.RefusedWait >= 0, "auth.refused_wait", "must be positive")
	mixed := (hasBasic && hasOAuth2) || (e.Auth.Bearer.IsSet() && (hasBasic || hasOAuth2))
	require(!mixed, "auth", "takes one of basic, bearer and oauth2")
	if hasBasic {
		require(basic.Username != "" && !strings.Contains(basic.Username, ":"), "auth.basic.username", "is required, and cannot hold a colon")
		require(basic.Password.IsSet(), "auth.basic.password", "is required")
	}
	if hasOAuth2 {
		checkURL("auth.oauth2.token_url", oauth2.TokenURL, true, proxied && !isLoopbackURL(proxy.URL))
		require(oauth2.ClientID != "", "auth.oauth2.client_id", "is required")
		require(oauth2.ClientSecret.IsSet(), "auth.oauth2.client_secret", "is required")
		problems = append(problems, oauth2.TLS.Problems(path+".auth.oauth2.tls")...)
	}
	if proxy != (Proxy{}) {
		checkURL("proxy.url", proxy.URL, proxy.Username != "", false)
		require((proxy.Username != "") == proxy.Password.IsSet(), "proxy", "takes both username and password, or neither")
	}
	plain := strings.HasPrefix(strings.ToLower(e.URL), "http:")
	require(e.TLS == TLS{} || !plain, "tls", "has no effect, because url is not https")
	return append(problems, e.TLS.Problems(path+".tls")...)
}

// Problems lists what is wrong with the section at the configuration path.
func (t TLS) Problems(path string) []error {
	if (t.CertFile == "") != (t.KeyFile == "") {
		return []error{fmt.Errorf("%s: takes both cert_file and key_file, or neither", path)}
	}
	return nil
}
