package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/secret"
)

// dialTimeout covers the name's look-up and the TLS handshake too.
const dialTimeout = 10 * time.Second

// dialer opens one client's connections.
type dialer struct {
	cfg      config.Kafka
	settings *sarama.Config
	// lifetime closes the connections when it ends.
	lifetime context.Context
	// tls is nil without TLS.
	tls *tls.Config
	// plainPassword is nil unless the mechanism is PLAIN.
	plainPassword *secret.Cache
}

// Dial implements sarama's Net.Proxy.Dialer.
func (d *dialer) Dial(network, address string) (net.Conn, error) {
	// The configuration's check saw only the first brokers, and they name the others.
	if d.cfg.ExposesLogin(address) {
		return nil, fmt.Errorf("the login would go to broker %s in clear text: %s", address, config.CleartextAdvice)
	}
	conn, err := watchOf(address).connect(d.lifetime, func(ctx context.Context, target string) (net.Conn, error) {
		return d.open(ctx, network, address, target)
	})
	if err != nil {
		return nil, err
	}
	return &connection{Conn: conn, settings: d.settings, plainPassword: d.plainPassword}, nil
}

// open connects to the broker that is called address at target, which is that or one of its IP addresses.
func (d *dialer) open(ctx context.Context, network, address, target string) (net.Conn, error) {
	// Keep-alives end a connection that a firewall has forgotten while the broker is well.
	tcp := &net.Dialer{Timeout: dialTimeout, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 2 * time.Second, Count: 5}}
	if d.tls == nil {
		return tcp.DialContext(ctx, network, target)
	}
	host, _, _ := net.SplitHostPort(address) // a wrong address fails in the dial
	secure := d.tls.Clone()
	secure.ServerName = cmp.Or(secure.ServerName, host)
	return (&tls.Dialer{NetDialer: tcp, Config: secure}).DialContext(ctx, network, target)
}
