package kafka

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fscd-adapter/fscd-adapter/internal/secret"
)

// The layout of a request's header. Requests and responses begin with their size.
const (
	sizeBytes                            = 4
	keyAt, versionAt, clientIDAt, nameAt = 4, 6, 12, 14
)

// connection does for three kinds of request what sarama has no setting for.
// It relies on sarama's writing each request in one piece, and on
// Net.MaxOpenRequests being 1, so that a response belongs to the last request.
type connection struct {
	net.Conn
	settings *sarama.Config
	// plainPassword is nil unless the mechanism is PLAIN.
	plainPassword *secret.Cache

	// extraWait is how much longer than others the last request may take.
	extraWait time.Duration
	// fetch is the last request, if that is a fetch and its response is unread.
	fetch *kmsg.FetchRequest
	// unread is the rest of an unpacked response, in the memory of unpacker.
	unread   []byte
	unpacker *unpacker
}

func (c *connection) Write(request []byte) (int, error) {
	number := func(at int) int16 { return int16(binary.BigEndian.Uint16(request[at:])) }
	// headerOf gives body the request's version.
	headerOf := func(body kmsg.Request) []byte {
		body.SetVersion(number(versionAt))
		size := nameAt + int(number(clientIDAt))
		if body.IsFlexible() {
			size++ // an empty list of tags
		}
		return request[:size:size]
	}
	c.extraWait, c.fetch = 0, nil
	sent := request
	switch kmsg.Key(number(keyAt)) {
	case kmsg.JoinGroup, kmsg.SyncGroup:
		// The answer comes when every member has handed over. Sarama has one time-out for all requests.
		c.extraWait = c.settings.Consumer.Group.Rebalance.Timeout
	case kmsg.Fetch:
		c.fetch = new(kmsg.FetchRequest)
		if err := c.fetch.ReadFrom(request[len(headerOf(c.fetch)):]); err != nil {
			return 0, err
		}
	case kmsg.SASLAuthenticate:
		// Sarama keeps PLAIN's password in settings that its goroutines share, where a rotated one
		// cannot be stored safely. Logging in before sarama sees the connection would be simpler,
		// but would lose its renewal of sessions that expire.
		if c.plainPassword != nil {
			login := &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00" + c.settings.Net.SASL.User + "\x00" + c.plainPassword.Reveal())}
			sent = withSize(login.AppendTo(headerOf(login)))
		}
	default:
	}
	if _, err := c.Conn.Write(sent); err != nil {
		return 0, err
	}
	return len(request), nil
}

func (c *connection) SetReadDeadline(deadline time.Time) error {
	return c.Conn.SetReadDeadline(deadline.Add(c.extraWait))
}

func (c *connection) Read(into []byte) (count int, err error) {
	if request := c.fetch; request != nil {
		c.fetch = nil
		if c.unread, err = c.readFetch(request); err != nil {
			return 0, err
		}
	}
	if c.unread == nil {
		return c.Conn.Read(into)
	}
	count = copy(into, c.unread)
	if c.unread = c.unread[count:]; len(c.unread) == 0 {
		unpackers.Put(c.unpacker)
		c.unread, c.unpacker = nil, nil
	}
	return count, nil
}

// readFetch returns the response to a fetch with its records unpacked.
func (c *connection) readFetch(request *kmsg.FetchRequest) ([]byte, error) {
	response := &kmsg.FetchResponse{Version: request.Version}
	header := make([]byte, sizeBytes+4, sizeBytes+5) // the size and the correlation id
	if response.IsFlexible() {
		header = append(header, 0) // an empty list of tags
	}
	if _, err := io.ReadFull(c.Conn, header); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(header)) + sizeBytes - len(header)
	if size < 0 || size > int(sarama.MaxResponseSize) {
		return nil, fmt.Errorf("the broker announced a fetch response of %d bytes", size)
	}
	u := unpackers.Get().(*unpacker)
	u.packed = slices.Grow(u.packed[:0], size)[:size]
	if _, err := io.ReadFull(c.Conn, u.packed); err != nil {
		return nil, err
	}
	if err := response.ReadFrom(u.packed); err != nil {
		return nil, fmt.Errorf("fetch response: %w", err)
	}
	u.unpack(request, response)
	c.unpacker, u.message = u, response.AppendTo(append(u.message[:0], header...))
	return withSize(u.message), nil
}

func withSize(message []byte) []byte {
	binary.BigEndian.PutUint32(message, uint32(len(message)-sizeBytes))
	return message
}
