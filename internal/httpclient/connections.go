package httpclient

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// connectionPool keeps the connections to one server between calls.
type connectionPool struct {
	address string
	dial    dialFunc

	mu sync.Mutex
	// idle is a stack, so that the connections that a burst has left over grow old.
	idle []*connection
	// sweeper is set while any is idle.
	sweeper *time.Timer
}

// connection carries one call at a time.
type connection struct {
	net.Conn

	socket  syscall.RawConn
	replies *bufio.Reader
	// allowance lies under replies, and ends a header that is too large.
	allowance io.LimitedReader
	reused    bool
	idleSince time.Time
}

func (c *connection) close() { _ = c.Close() } // It has carried only reads.

// take returns a connection on which the server has sent nothing since its last
// reply. An unasked reply would otherwise give one policy's details to the next.
func (p *connectionPool) take(ctx context.Context) (*connection, error) {
	for conn := p.pop(); conn != nil; conn = p.pop() {
		if conn.silent() {
			return conn, nil
		}
		conn.close()
	}
	dialled, err := p.dial(ctx, "tcp", p.address)
	if err != nil {
		return nil, err
	}
	conn := &connection{Conn: dialled, allowance: io.LimitedReader{R: dialled}}
	conn.replies = bufio.NewReader(&conn.allowance)
	if secured, isTLS := dialled.(*tls.Conn); isTLS {
		dialled = secured.NetConn()
	}
	if conn.socket, err = dialled.(syscall.Conn).SyscallConn(); err != nil {
		conn.close()
		return nil, err
	}
	return conn, nil
}

// silent looks, without waiting, at every place where bytes of the server can be.
func (c *connection) silent() bool {
	if _, isTLS := c.Conn.(*tls.Conn); isTLS {
		// TLS reads ahead. Past its deadline it still gives what it has.
		if err := c.SetReadDeadline(c.idleSince); err != nil {
			return false
		}
		if _, err := c.replies.Peek(1); !errors.Is(err, os.ErrDeadlineExceeded) {
			return false
		}
	}
	return c.replies.Buffered() == 0 && socketIsSilent(c.socket)
}

func (p *connectionPool) pop() *connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	conn := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	return conn
}

func (p *connectionPool) keep(conn *connection) {
	conn.reused, conn.idleSince = true, time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, conn)
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(idleTimeout, func() { p.closeIdle(idleTimeout) })
	}
}

// closeIdle closes the connections that have been idle for so long.
func (p *connectionPool) closeIdle(age time.Duration) {
	p.mu.Lock()
	var old []*connection
	for len(p.idle) > 0 && time.Since(p.idle[0].idleSince) >= age {
		old, p.idle = append(old, p.idle[0]), slices.Delete(p.idle, 0, 1)
	}
	switch {
	case len(p.idle) > 0:
		p.sweeper.Reset(idleTimeout - time.Since(p.idle[0].idleSince))
	case p.sweeper != nil:
		p.sweeper.Stop()
		p.sweeper = nil
	}
	p.mu.Unlock()
	for _, conn := range old {
		conn.close()
	}
}
