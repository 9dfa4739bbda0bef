package login

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// CallbackPath is where the provider sends the browser back to.
const CallbackPath = "/login/callback"

// attemptLifetime leaves time for a second factor.
const attemptLifetime = 15 * time.Minute

var (
	// ErrStaleAttempt is a return from the provider that this browser did not start, or started too long ago.
	ErrStaleAttempt = errors.New("this login has expired, or was started in another window")
	// ErrNoRole is a user whom the provider knows, but who may not use the console.
	ErrNoRole = errors.New("your account has neither the viewer nor the operator role")
)

// attempt is a login on its way through the provider. The browser keeps it,
// so the instance that finishes it need not be the one that began it.
type attempt struct {
	State    string `json:"state"`
	Nonce    string `json:"nonce"`
	Verifier string `json:"verifier"`
	Next     string `json:"next"`
}

// Begin starts the authorization code flow, and returns where to send the browser. It needs HasOIDC.
func (l *Logins) Begin(w http.ResponseWriter, r *http.Request, next string) (string, error) {
	_, client, err := l.provider.discover(r.Context())
	if err != nil {
		return "", err
	}
	begun := attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Next: next}
	cookie, err := seal(l.provider.sealer, attemptCookie, begun, time.Now().Add(attemptLifetime))
	if err != nil {
		return "", err
	}
	l.setCookie(w, r, attemptCookie, cookie, attemptLifetime)
	return client.AuthCodeURL(begun.State, oidc.Nonce(begun.Nonce), oauth2.S256ChallengeOption(begun.Verifier)), nil
}

// Finish takes the provider's answer and logs the browser in. It returns what Begin was given as next.
func (l *Logins) Finish(w http.ResponseWriter, r *http.Request) (user User, next string, err error) {
	answer := r.URL.Query()
	begun, ok := unseal[attempt](l.provider.sealer, attemptCookie, l.cookie(r, attemptCookie), time.Now())
	if !ok || answer.Get("state") != begun.State {
		return User{}, "", ErrStaleAttempt
	}
	l.removeCookie(w, r, attemptCookie)
	if refusal := answer.Get("error"); refusal != "" {
		return User{}, "", fmt.Errorf("the provider answered %.100q: %.300q", refusal, answer.Get("error_description"))
	}
	if user, err = l.provider.redeem(r.Context(), answer.Get("code"), begun); err != nil {
		return user, "", err
	}
	cookie, err := seal(l.provider.sealer, sessionCookie, user, time.Now().Add(l.lifetime))
	if err != nil {
		return user, "", err
	}
	l.removeCookie(w, r, tokenCookie)
	l.setCookie(w, r, sessionCookie, cookie, l.lifetime)
	return user, begun.Next, nil
}

func (p *provider) redeem(ctx context.Context, code string, begun attempt) (User, error) {
	found, client, err := p.discover(ctx)
	if err != nil {
		return User{}, err
	}
	tokens, err := client.Exchange(oidc.ClientContext(ctx, p.client), code, oauth2.VerifierOption(begun.Verifier))
	if err != nil {
		return User{}, err
	}
	signed, _ := tokens.Extra("id_token").(string)
	identity, err := found.Verifier(&oidc.Config{ClientID: p.cfg.ClientID}).Verify(ctx, signed)
	if err != nil {
		return User{}, err
	}
	if identity.Nonce != begun.Nonce {
		return User{}, errors.New("the ID token belongs to another login")
	}
	var claims map[string]any
	if err := identity.Claims(&claims); err != nil {
		return User{}, err
	}
	if claim(claims, p.cfg.RolesClaim) == nil {
		p.addRoles(ctx, found, tokens.AccessToken, claims)
	}
	user := p.user(claims)
	if user.Role == "" {
		return user, ErrNoRole
	}
	return user, nil
}

// addRoles takes the roles from the access token, which is the only place where Keycloak puts them by default.
// An access token is meant for others, so its audience is not checked, and one that cannot be verified has no roles.
func (p *provider) addRoles(ctx context.Context, found *oidc.Provider, accessToken string, claims map[string]any) {
	access, err := found.Verifier(&oidc.Config{SkipClientIDCheck: true}).Verify(ctx, accessToken)
	var more map[string]any
	if err == nil && access.Subject == claims["sub"] && access.Claims(&more) == nil {
		claims[p.cfg.RolesClaim] = claim(more, p.cfg.RolesClaim)
	}
}
