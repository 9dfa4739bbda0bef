package httpclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-resty/resty/v2"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/breaker/lease"
)

// maxRetryAfter keeps one wrong header from stopping the adapter for days.
const maxRetryAfter = time.Hour

// classify is the one place where the outcome of an HTTP call becomes a kind of failure. Nil is success.
func (c *Client) classify(ctx context.Context, request Request, response Response, err error) *failure.Error {
	succeeded := response.Status/100 == 2
	switch {
	case response.Status != 0 && !succeeded:
		return c.classifyStatus(request, response)
	case err == nil && isLoginPage(response):
		return coded(failure.Down(c.system, c.describe(request, errors.New("the reply is a login page"))), "login-page")
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.Canceled):
		return failure.New(failure.Interrupted, failure.Unclassified, c.describe(request, context.Canceled))
	case errors.Is(err, resty.ErrResponseBodyTooLarge):
		err = c.describe(request, fmt.Errorf("the reply is larger than max_reply_bytes (%s)", config.Bytes(c.resty.ResponseBodyLimit)))
		if request.Method == http.MethodGet {
			return failure.New(failure.Permanent, failure.TooLarge, err)
		}
		return coded(failure.Unsure(c.system, err), "too-large")
	case errors.Is(err, ErrNoConnection):
		return notSent(c.system, "no-connection", c.describe(request, failure.Mark(c.redactor.cause(err), ErrNoConnection)))
	case errors.Is(err, lease.ErrLapsed):
		return notSent(c.system, "lease-lapsed", c.describe(request, lease.ErrLapsed))
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("no reply in time (timeout is %s): %w", c.timeout, context.DeadlineExceeded)
		return coded(failure.Unsure(c.system, c.describe(request, err)), "timeout")
	default:
		err = fmt.Errorf("the reply was lost: %w", c.redactor.cause(err))
		return coded(failure.Unsure(c.system, c.describe(request, err)), "lost-reply")
	}
}

func (c *Client) classifyStatus(request Request, response Response) *failure.Error {
	status := response.Status
	var cause error = StatusError(status)
	if target, err := url.Parse(response.Header.Get("Location")); status/100 == 3 && err == nil {
		// A redirect's query often holds a session or a token.
		shown := url.URL{Scheme: target.Scheme, Host: target.Host, Path: target.Path}
		cause = fmt.Errorf("%w to %q; redirects are not followed", cause, c.Excerpt(shown.String()))
	}
	switch status {
	case http.StatusUnauthorized, http.StatusTooManyRequests:
		cause = failure.Mark(cause, failure.ErrNotSent)
	case http.StatusRequestEntityTooLarge:
		cause = failure.Mark(cause, failure.ErrTooLarge)
	case http.StatusGatewayTimeout:
		// As after the client's own time-out, the system may still be at work on the call.
		cause = fmt.Errorf("%w: %w", cause, context.DeadlineExceeded)
	}
	classified := &failure.Error{
		Code:       "http-" + strconv.Itoa(status),
		System:     c.system,
		RetryAfter: retryAfter(response.Header.Get("Retry-After")),
		Err:        c.describe(request, cause),
	}
	classified.Kind, classified.Reason = kindOf(status, request.Shared)
	switch {
	case len(response.Body) == 0 || request.StatusOnly || isHTML(response):
	case classified.Reason == failure.Rejected || status == http.StatusBadRequest:
		// Only the body says what is wrong with the request, so it goes wherever the error does.
		classified.Err = fmt.Errorf("%w: %w", classified.Err, failure.Quote(c.Excerpt(string(response.Body))))
	default:
		classified.Messages = []string{c.Excerpt(string(response.Body))}
	}
	return classified
}

func kindOf(status int, shared bool) (failure.Kind, failure.Reason) {
	switch status {
	case http.StatusNotFound, http.StatusGone:
		if !shared {
			return failure.Retry, failure.NotFound
		}
	case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong,
		http.StatusUnprocessableEntity, http.StatusLocked:
		if !shared {
			return failure.Retry, failure.Rejected
		}
		return failure.Ambiguous, failure.CallFailed
	case http.StatusInternalServerError, http.StatusForbidden, http.StatusGatewayTimeout, http.StatusRequestTimeout:
		return failure.Ambiguous, failure.CallFailed
	}
	// 401, 429, 502, 503, a redirect, and every status that says nothing about the event.
	return failure.Outage, failure.Unavailable
}

// markLasting marks the failures that, if they meet every call, only a person can mend.
func markLasting(classified *failure.Error, login verdict, status int, err error) {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	wrongPlace := status/100 == 3 || slices.Contains([]int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone, http.StatusUnsupportedMediaType}, status)
	switch {
	case login == refused || status == http.StatusForbidden || status == http.StatusProxyAuthRequired:
		classified.Err = failure.Mark(classified.Err, failure.ErrLoginRefused)
	case untrusted || isTLSAlert(err) || wrongPlace && classified.Kind == failure.Outage:
		classified.Err = failure.Mark(classified.Err, failure.ErrMisconfigured)
	}
}

// Malformed reports a 2xx reply that is not the contract's, which is an outage.
func (c *Client) Malformed(request Request, cause error) *failure.Error {
	err := fmt.Errorf("the reply is not the contract's: %s", c.Excerpt(cause.Error()))
	return coded(failure.Down(c.system, c.describe(request, err)), "malformed-reply")
}

// describe leaves out the endpoint's URL, whose path or query may be a credential.
func (c *Client) describe(request Request, err error) error {
	path, _, _ := strings.Cut(request.Path, "?")
	return fmt.Errorf("%s: %s: %w", c.system, strings.TrimSpace(request.Method+" "+path), err)
}

func coded(classified *failure.Error, code string) *failure.Error {
	classified.Code = code
	return classified
}

// notSent reports an outage that kept a call from the system.
func notSent(system, code string, err error) *failure.Error {
	return coded(failure.Down(system, failure.Mark(err, failure.ErrNotSent)), code)
}

// isTLSAlert finds a refused client certificate, which TLS 1.3 reports only once the connection seems to stand.
func isTLSAlert(err error) bool {
	operation, ok := errors.AsType[*net.OpError](err)
	return ok && operation.Op == "remote error"
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseInt(header, 10, 64); err == nil {
		return time.Duration(min(max(seconds, 0), int64(maxRetryAfter/time.Second))) * time.Second
	}
	if when, err := http.ParseTime(header); err == nil {
		return min(max(time.Until(when), 0), maxRetryAfter)
	}
	return 0
}

func isHTML(response Response) bool {
	return strings.HasPrefix(response.Header.Get("Content-Type"), "text/html")
}

var passwordInput = regexp.MustCompile(`(?i)<input[^>]+type\s*=\s*["']?password|<title>[^<]*(log ?[io]n|sign.?[io]n|anmeld)`)

var loginLocation = regexp.MustCompile(`(?i)log-?[io]n|sign-?[io]n|/sso|saml|authoriz`)

func isLoginRedirect(response Response) bool {
	return response.Status/100 == 3 && loginLocation.MatchString(response.Header.Get("Location"))
}

func isLoginPage(response Response) bool {
	return isHTML(response) && passwordInput.Match(response.Body)
}
