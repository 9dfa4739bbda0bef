package httpclient

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/net/http/httpguts"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/tlsconfig"
)

// keptBodyBytes is the largest buffer that a connection keeps for its next reply.
const keptBodyBytes = 64 << 10

// directReader makes a GET on the caller's goroutine, with fasthttp's parser.
// Every event needs one, and through resty and net/http it costs twice the CPU.
// Calls that write stay with those two.
type directReader struct {
	connections connectionPool
	host        string
	maxReply    int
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
		host:        host, maxReply: int(endpoint.MaxReplyBytes),
	}
	usualPort := ":80"
	if address.Scheme == "https" {
		usualPort = ":443"
		trust, err := tlsconfig.New(endpoint.TLS)
		if err != nil {
			return nil, fmt.Errorf("tls.%w", err)
		}
		reader.connections.dial = (&tls.Dialer{NetDialer: dialer, Config: trust}).DialContext
	}
	if address.Port() == "" {
		reader.connections.address += usualPort
	}
	return reader, nil
}

// get gives the reply's header only where a failure may need it.
func (d *directReader) get(ctx context.Context, target string, authorization []string, deadline time.Time) (Response, error) {
	address, err := url.Parse(target)
	if err != nil {
		return Response{}, err
	}
	for ctx.Err() == nil {
		conn, err := d.connections.take(ctx)
		if err != nil {
			return Response{}, err
		}
		conn.request.Reset()
		conn.request.SetRequestURI(address.RequestURI())
		conn.request.SetHost(d.host)
		setHeaders(ctx, Request{}, authorization, func(name string, values []string) { conn.request.Set(name, values[0]) })

		reused := conn.reused
		response, begun, err := d.exchange(ctx, conn, deadline)
		switch {
		case err == nil:
			return response, nil
		case ctx.Err() != nil:
			return response, ctx.Err()
		case errors.Is(err, os.ErrDeadlineExceeded) || !time.Now().Before(deadline):
			return response, context.DeadlineExceeded
		case begun || !reused:
			return response, err
		}
		// The server has closed an idle connection while the request was on its way.
	}
	return Response{}, ctx.Err()
}

// exchange gives the connection back, or closes it. It reports whether any of a reply came.
func (d *directReader) exchange(ctx context.Context, conn *connection, deadline time.Time) (_ Response, begun bool, err error) {
	reply, undisturbed := &conn.reply, func() bool { return true }
	if ctx.Done() != nil {
		undisturbed = context.AfterFunc(ctx, conn.close)
	}
	defer func() {
		reply.ReleaseBody(keptBodyBytes)
		if undisturbed() && err == nil && !reply.ConnectionClose() && reply.StatusCode() != http.StatusSwitchingProtocols {
			d.connections.keep(conn)
		} else {
			conn.close()
		}
	}()

	if err := conn.SetDeadline(deadline); err != nil {
		return Response{}, false, err
	}
	if _, err := conn.request.WriteTo(conn.Conn); err != nil {
		return Response{}, false, err
	}
	// fasthttp would report any error on the first byte, a TLS alert too, as the end of the file.
	if _, err := conn.replies.Peek(1); err != nil {
		return Response{}, false, err
	}
	if err = reply.ReadLimitBody(conn.replies, d.maxReply); err != nil {
		err = ownWords(err)
	}
	response := Response{Status: reply.StatusCode()}
	switch {
	case err == nil:
		response.Body = bytes.Clone(reply.Body())
	case response.Status/100 == 2:
		// fasthttp gives 200 also where it has read no status at all.
		return Response{}, true, err
	}
	if response.Status != http.StatusOK || !bytes.HasPrefix(reply.Header.ContentType(), []byte(jsonType[0])) {
		response.Header = http.Header{}
		for name, value := range reply.Header.All() {
			response.Header.Add(string(name), string(value))
		}
	}
	return response, true, err
}

// ownWords drops what fasthttp quotes of a reply, which may be a cookie or a policyholder's data.
func ownWords(err error) error {
	if _, small := errors.AsType[*fasthttp.ErrSmallBuffer](err); small {
		return fmt.Errorf("its header is larger than %s", config.Bytes(maxHeaderBytes))
	}
	if errors.Is(err, fasthttp.ErrBodyTooLarge) {
		return errReplyTooLarge
	}
	words, _, quotes := strings.Cut(err.Error(), `"`)
	if !quotes {
		return err
	}
	words, _, _ = strings.Cut(words, ": buffer size")
	return errors.New(strings.TrimRight(words, ": "))
}
