package kafka

import (
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/secret"
)

// dialer opens the connections to a secured cluster.
type dialer struct {
	cfg config.Kafka
	net net.Dialer
	// tls is nil without TLS.
	tls *tls.Config
	// plainPassword is nil unless the mechanism is PLAIN.
	plainPassword *secret.Cache
}

func (d *dialer) Dial(network, address string) (conn net.Conn, err error) {
	// The configuration's check saw only the first brokers, and they name the others.
	if d.cfg.ExposesLogin(address) {
		return nil, fmt.Errorf("the login would go to broker %s in clear text: %s", address, config.CleartextAdvice)
	}
	if d.tls == nil {
		conn, err = d.net.Dial(network, address)
	} else {
		conn, err = (&tls.Dialer{NetDialer: &d.net, Config: d.tls}).Dial(network, address)
	}
	if err != nil || d.plainPassword == nil {
		return conn, err
	}
	return &plainLogin{Conn: conn, username: d.cfg.SASL.Username, password: d.plainPassword}, nil
}

// plainLogin puts the current password into each login request. Sarama keeps
// PLAIN's password in settings that its goroutines share, where a rotated one
// cannot be stored safely. Logging in before sarama sees the connection would
// be simpler, but would lose its renewal of sessions that expire.
type plainLogin struct {
	net.Conn
	username string
	password *secret.Cache
}

// Write relies on sarama's writing each request in one piece.
func (c *plainLogin) Write(request []byte) (int, error) {
	const keyAt, versionAt, clientIDAt, fixedHeader = 4, 6, 12, 14
	number := func(at int) int16 { return int16(binary.BigEndian.Uint16(request[at:])) }
	if len(request) < fixedHeader || number(keyAt) != kmsg.SASLAuthenticate.Int16() {
		return c.Conn.Write(request)
	}
	login := kmsg.SASLAuthenticateRequest{
		Version:       number(versionAt),
		SASLAuthBytes: []byte("\x00" + c.username + "\x00" + c.password.Reveal()),
	}
	header := fixedHeader + int(number(clientIDAt))
	if login.IsFlexible() {
		header++ // an empty list of tags
	}
	rewritten := login.AppendTo(request[:header:header])
	binary.BigEndian.PutUint32(rewritten, uint32(len(rewritten)-keyAt))
	if _, err := c.Conn.Write(rewritten); err != nil {
		return 0, err
	}
	return len(request), nil
}
