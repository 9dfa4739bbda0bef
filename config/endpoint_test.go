package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func parseSource(endpoint string) (*Config, error) {
	return Parse("sources:\n  ipm: {"+endpoint+"}\n", "sources")
}

// These only read the configuration: nothing is resolved or dialled.
func TestCredentialsLeaveTheHostOnlyEncrypted(t *testing.T) {
	t.Parallel()
	const basic = "auth: {basic: {username: u, password: hunter2}}"
	for _, exposed := range []string{
		`url: "http://ipm.invalid", ` + basic,
		`url: "HTTP://localhost.invalid", auth: {bearer: hunter2}`,
		`url: "http://127.0.0.1.invalid", ` + basic,
		`url: "http://ipm.invalid/?sap-password=hunter2"`,
		`url: "http://127.0.0.1", proxy: {url: "http://proxy.invalid"}, ` + basic,
		`url: "https://ipm.invalid", proxy: {url: "http://proxy.invalid", username: u, password: hunter2}`,
		`url: "https://ipm.invalid", auth: {oauth2: {token_url: "http://login.invalid", client_id: c, client_secret: hunter2}}`,
		`url: "http://ipm.invalid", auth: {oauth2: {token_url: "https://login.invalid", client_id: c, client_secret: hunter2}}`,
	} {
		_, err := parseSource(exposed)
		require.ErrorContains(t, err, "set sources.ipm.allow_cleartext_credentials to true", exposed)
		require.NotContains(t, err.Error(), "hunter2")
		_, err = parseSource(exposed + ", allow_cleartext_credentials: true")
		require.NoError(t, err)
	}
	for _, safe := range []string{
		`url: "http://ipm.invalid?sap-client=100"`, `url: "http://localhost:1", ` + basic, `url: "http://[::1]:1", ` + basic,
		`url: "https://ipm.invalid", proxy: {url: "http://proxy.invalid"}, ` + basic,
	} {
		_, err := parseSource(safe)
		require.NoError(t, err, safe)
	}
}

func TestEndpointMistakesAreNamed(t *testing.T) {
	t.Parallel()
	const url = `url: "https://ipm.invalid", `
	for endpoint, want := range map[string]string{
		`timeout: 5s`:                                  "sources.ipm.url is required",
		`url: "ipm.invalid:8081"`:                      "must be a URL such as",
		`url: "https://u:hunter2@ipm.invalid"`:         "must not hold a login",
		`url: "https://u:hunter2%@ipm.invalid"`:        "must be a URL such as",
		`url: "http://ipm.invalid", tls: {ca_file: a}`: "tls has no effect",
		url + `tls: {cert_file: a}`:                    "both cert_file and key_file",
		url + `auth: {basic: {username: u}}`:           "auth.basic.password is required",
		url + `auth: {oauth2: {client_id: c}}`:         "auth.oauth2.token_url is required",
		url + `proxy: {username: u}`:                   "both username and password",

		url + `auth: {bearer: hunter2, basic: {username: u, password: p}}`: "only one of",
	} {
		_, err := parseSource(endpoint)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestEndpointHasLimitsByDefault(t *testing.T) {
	t.Parallel()
	cfg, err := parseSource(`url: "https://ipm.invalid/api?key=hunter2"`)
	require.NoError(t, err)
	ipm := cfg.Sources["ipm"]
	require.Equal(t, 30*time.Second, ipm.Timeout)
	require.Equal(t, Bytes(16<<20), ipm.MaxReplyBytes)
	require.Equal(t, "https://ipm.invalid/api", ipm.Address())
}
