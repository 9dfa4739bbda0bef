package httpclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/secret"
)

// verdict is what a reply says about the credentials.
type verdict uint8

const (
	undecided verdict = iota
	accepted
	refused
)

func verdictOf(request Request, response Response) verdict {
	switch {
	case response.Status == http.StatusUnauthorized || isLoginPage(response) || isLoginRedirect(response):
		return refused
	case !request.public && response.Status/100 == 2:
		return accepted
	default:
		return undecided
	}
}

// authenticator supplies the credentials of each call.
type authenticator interface {
	authorize(ctx context.Context) (ticket, error)
}

// ticket is the right to make one call, and must be settled.
type ticket struct {
	header   []string
	onSettle func(verdict) *refusal
}

func (t ticket) settle(outcome verdict) *refusal {
	if t.onSettle == nil {
		return nil
	}
	return t.onSettle(outcome)
}

func newAuthenticator(system string, endpoint config.Endpoint, redactor *redactor) (authenticator, error) {
	switch auth := endpoint.Auth; {
	case auth.Basic.Username != "":
		password, err := secret.NewCache(auth.Basic.Password)
		if err != nil {
			return nil, fmt.Errorf("auth.basic.password: %w", err)
		}
		return &headerAuth{
			source: password,
			guard:  newLoginGuard(system, auth.RefusedWait, auth.Basic.Password.Rotates()),
			render: func(value string) string { return "Basic " + redactor.addLogin(auth.Basic.Username, value) },
		}, nil
	case auth.Bearer.IsSet():
		token, err := secret.NewCache(auth.Bearer)
		if err != nil {
			return nil, fmt.Errorf("auth.bearer: %w", err)
		}
		if len(strings.Fields(token.Reveal())) != 1 {
			return nil, errors.New("auth.bearer: must be the token alone, without blanks or line breaks")
		}
		return &headerAuth{source: token, render: func(value string) string {
			value = strings.TrimSpace(value)
			redactor.add(value)
			return "Bearer " + value
		}}, nil
	case auth.OAuth2.TokenURL != "":
		return newOAuth2(system, endpoint, redactor)
	default:
		return anonymous{}, nil
	}
}

type anonymous struct{}

func (anonymous) authorize(context.Context) (ticket, error) { return ticket{}, nil }

// headerAuth sends a password or a fixed token.
type headerAuth struct {
	source *secret.Cache
	render func(value string) string
	// guard is nil for a token, which has no user to lock.
	guard *loginGuard
	last  atomic.Pointer[renderedHeader]
}

type renderedHeader struct {
	value  string
	header []string
}

func (a *headerAuth) authorize(ctx context.Context) (ticket, error) {
	value := a.source.Reveal()
	last := a.last.Load()
	if last == nil || last.value != value {
		last = &renderedHeader{value: value, header: []string{a.render(value)}}
		a.last.Store(last)
	}
	if a.guard == nil {
		return ticket{header: last.header}, nil
	}
	settle, err := a.guard.admit(ctx, value)
	return ticket{header: last.header, onSettle: settle}, err
}
