package login

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/fscd-adapter/fscd-adapter/config"
)

const (
	tokenCookie   = "fscd_token"
	sessionCookie = "fscd_session"
	attemptCookie = "fscd_attempt"
)

var (
	// ErrUnknownToken is a token that the configuration does not list.
	ErrUnknownToken = errors.New("this token is not valid")
	// ErrPlainHTTP is a login from a page that the browser has loaded over the network without TLS.
	ErrPlainHTTP = errors.New("a login needs https beyond localhost, since others could read it on the network; " +
		"have this token replaced, and http.tls or a proxy that ends TLS set up")
)

// Logins are the ways in that one configuration allows. With none, nobody gets in.
type Logins struct {
	// tokens is keyed by hash, so the time of a look-up says nothing about a token.
	tokens map[string]User
	// provider is nil without OIDC.
	provider *provider
	lifetime time.Duration
	secure   bool
}

// New reads the secrets that cfg names. It does not call the OIDC provider,
// whose outage must not keep the adapter from posting.
func New(cfg config.HTTP) (*Logins, error) {
	logins := &Logins{
		tokens:   map[string]User{},
		lifetime: cfg.SessionLifetime,
		secure:   cfg.TLS.CertFile != "" || strings.HasPrefix(cfg.PublicURL, "https:"),
	}
	for _, token := range cfg.Tokens {
		logins.tokens[token.Hash] = User{Name: token.Name, Role: Role(token.Role)}
	}
	var err error
	if cfg.OIDC != nil {
		logins.provider, err = newProvider(*cfg.OIDC, cfg.PublicURL+CallbackPath)
	}
	return logins, err
}

// HasTokens reports whether any static token is configured.
func (l *Logins) HasTokens() bool { return len(l.tokens) > 0 }

// HasOIDC reports whether a provider is configured.
func (l *Logins) HasOIDC() bool { return l.provider != nil }

// Identify returns who sent the request, by its bearer token or else its cookie.
func (l *Logins) Identify(r *http.Request) (User, bool) {
	// Another scheme may be meant for a proxy in front of us.
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return l.holder(token)
	}
	if l.provider != nil {
		if user, ok := unseal[User](l.provider.sealer, sessionCookie, l.cookie(r, sessionCookie), time.Now()); ok {
			return user, true
		}
	}
	return l.holder(l.cookie(r, tokenCookie))
}

func (l *Logins) holder(token string) (User, bool) {
	token = strings.TrimSpace(token)
	user, ok := l.tokens[hashOf(token)]
	// The hash of an unset shell variable must not open the door to everyone.
	return user, ok && token != ""
}

// WithToken logs a browser in. Its cookie holds the token itself, so it works
// on every instance and ends as soon as the token leaves the configuration.
func (l *Logins) WithToken(w http.ResponseWriter, r *http.Request, token string) (User, error) {
	if page := originOf(r); page.Scheme == "http" && !config.IsLoopbackHost(page.Hostname()) {
		return User{}, ErrPlainHTTP
	}
	user, ok := l.holder(token)
	if !ok {
		return User{}, ErrUnknownToken
	}
	l.removeCookie(w, r, sessionCookie)
	l.setCookie(w, r, tokenCookie, strings.TrimSpace(token), l.lifetime)
	return user, nil
}

// Logout makes the browser forget its login.
func (l *Logins) Logout(w http.ResponseWriter, r *http.Request) {
	l.removeCookie(w, r, sessionCookie)
	l.removeCookie(w, r, tokenCookie)
}

// cookieName has a prefix over TLS that keeps a neighbouring host from planting a login of its own.
func (l *Logins) cookieName(name string) string {
	if l.secure {
		return "__Host-" + name
	}
	return name
}

func (l *Logins) cookie(r *http.Request, name string) string {
	cookie, err := r.Cookie(l.cookieName(name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// originOf returns the origin of the page whose form was sent, or an empty URL. Where a
// proxy ends TLS, only the browser knows whether it has used it.
func originOf(r *http.Request) *url.URL {
	origin, _ := url.Parse(r.Header.Get("Origin"))
	return cmp.Or(origin, &url.URL{})
}

func (l *Logins) setCookie(w http.ResponseWriter, r *http.Request, name, value string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: l.cookieName(name), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		// Strict would drop the cookie on the way back from the provider, and on a link in an alert.
		HttpOnly: true, Secure: l.secure || originOf(r).Scheme == "https", SameSite: http.SameSiteLaxMode,
	})
}

func (l *Logins) removeCookie(w http.ResponseWriter, r *http.Request, name string) {
	l.setCookie(w, r, name, "", -time.Second)
}
