package httpclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/tlsconfig"
)

// directReader makes a GET on the caller's goroutine. Every event needs one, and
// resty with http.Transport, which hands each through two more goroutines, takes
// about twice the CPU. Calls that write stay with those. The parser is net/http's
// all the same: fasthttp's reads untidy replies differently, refused logins among them.
type directReader struct {
	connections connectionPool
	host        string
	maxReply    int64
}

// newDirectReader returns nil where resty must make the reads too.
func newDirectReader(endpoint config.Endpoint, address *url.URL) (*directReader, error) {
	if endpoint.Proxy.URL != "" || !canTellSilence {
		return nil, nil
	}
	host, err := httpguts.PunycodeHostPort(strings.TrimSuffix(address.Host, ":"))
	if err != nil {
		return nil, fmt.Errorf("url: %w", err)
	}
	dialer := newDialer(endpoint)
	reader := &directReader{
		connections: connectionPool{address: host, dial: dialer.DialContext},
		host:        host, maxReply: int64(endpoint.MaxReplyBytes),
	}
	usualPort := ":80"
	if address.Scheme == "https" {
		usualPort = ":443"
		trust, err := tlsconfig.New(endpoint.TLS)
		if err != nil {
			return nil, fmt.Errorf("tls.%w", err)
		}
		reader.connections.dial = dialTLS(&tls.Dialer{NetDialer: dialer, Config: trust})
	}
	if address.Port() == "" {
		reader.connections.address += usualPort
	}
	return reader, nil
}

// dialTLS makes a handshake that stalls a failure to connect, since no request was sent.
func dialTLS(dialer *tls.Dialer) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if errors.Is(err, context.DeadlineExceeded) && !neverSent(err) {
			err = &net.OpError{Op: "dial", Net: network, Err: errors.New("no TLS handshake in time")}
		}
		return conn, err
	}
}

func (d *directReader) get(ctx context.Context, request Request, target string, authorization []string, deadline time.Time) (Response, error) {
	head, err := d.head(ctx, request, target, authorization)
	if err != nil {
		return Response{}, err
	}
	for ctx.Err() == nil {
		conn, err := d.connections.take(ctx)
		if err != nil {
			return Response{}, err
		}
		reused := conn.reused
		response, begun, err := d.exchange(ctx, conn, head, deadline)
		switch {
		case err == nil:
			return response, nil
		case ctx.Err() != nil:
			return response, ctx.Err()
		case !time.Now().Before(deadline):
			return response, context.DeadlineExceeded
		case begun || !reused:
			return response, err
		}
		// The server has closed an idle connection while the request was on its way.
	}
	return Response{}, ctx.Err()
}

// head returns the request as it goes on the wire.
func (d *directReader) head(ctx context.Context, request Request, target string, authorization []string) ([]byte, error) {
	address, err := url.Parse(target)
	if err != nil {
		return nil, err
	}
	head := make([]byte, 0, 256)
	write := func(texts ...string) {
		for _, text := range texts {
			head = append(head, text...)
		}
	}
	write("GET ", address.RequestURI(), " HTTP/1.1\r\nHost: ", d.host, "\r\n")
	eachHeader(ctx, request, authorization, func(name string, values []string) {
		for _, value := range values {
			if !httpguts.ValidHeaderFieldValue(value) {
				err = fmt.Errorf("the header %s holds a control character", name)
			}
			write(name, ": ", value, "\r\n")
		}
	})
	write("\r\n")
	return head, err
}

// exchange gives the connection back, or closes it. It reports whether any of a reply came.
func (d *directReader) exchange(ctx context.Context, conn *connection, head []byte, deadline time.Time) (_ Response, begun bool, _ error) {
	reusable, undisturbed := false, func() bool { return true }
	if ctx.Done() != nil {
		undisturbed = context.AfterFunc(ctx, conn.close)
	}
	defer func() {
		if undisturbed() && reusable {
			d.connections.keep(conn)
		} else {
			conn.close()
		}
	}()

	if err := conn.SetDeadline(deadline); err != nil {
		return Response{}, false, err
	}
	if _, err := conn.Write(head); err != nil {
		return Response{}, false, err
	}
	conn.allowance.N = maxHeaderBytes
	if _, err := conn.replies.Peek(1); err != nil {
		return Response{}, false, err
	}
	reply, err := readHeader(conn) //nolint:bodyclose // Closing would read the rest of a body that is too large.
	if err != nil {
		return Response{}, true, err
	}
	conn.allowance.N = math.MaxInt64
	body, err := readBody(reply, d.maxReply)
	reusable = err == nil && !reply.Close && reply.StatusCode >= http.StatusOK
	return Response{Status: reply.StatusCode, Header: reply.Header, Body: body}, true, err
}

// readHeader passes over interim replies, such as 103 Early Hints.
func readHeader(conn *connection) (*http.Response, error) {
	for {
		reply, err := http.ReadResponse(conn.replies, nil)
		switch {
		case err != nil && conn.allowance.N <= 0:
			return nil, fmt.Errorf("its header is larger than %s", config.Bytes(maxHeaderBytes))
		case err != nil || reply.StatusCode/100 != 1 || reply.StatusCode == http.StatusSwitchingProtocols:
			return reply, err
		}
	}
}
