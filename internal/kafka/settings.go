package kafka

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/rcrowley/go-metrics"

	"github.com/fscd-adapter/fscd-adapter/config"
)

// MaxRecordBytes is the largest record that a producer here will send. The topic's own limit applies too.
const MaxRecordBytes = 64 << 20

func init() {
	// Nothing reads sarama's metrics, and their samples cost CPU for every record.
	metrics.UseNilMetrics = true
}

// Settings returns sarama's configuration with every default that can lose or
// reorder a record changed. Its producer sends a record to the partition that
// the record names.
func Settings(cfg config.Kafka) (*sarama.Config, error) {
	return settingsUntil(context.Background(), cfg)
}

func settingsUntil(lifetime context.Context, cfg config.Kafka) (*sarama.Config, error) {
	settings := sarama.NewConfig()
	settings.ClientID = "fscd-adapter"
	settings.Version = sarama.V3_0_0_0
	connect := &dialer{cfg: cfg, settings: settings, lifetime: lifetime}
	settings.Net.Proxy.Enable, settings.Net.Proxy.Dialer = true, connect
	settings.Net.ReadTimeout, settings.Net.WriteTimeout = patience, patience
	settings.Net.MaxOpenRequests = 1 // connection relies on it
	settings.Metadata.AllowAutoTopicCreation = false
	settings.Metadata.Full = false

	settings.Producer.RequiredAcks = sarama.WaitForAll
	settings.Producer.Idempotent = true
	settings.Producer.Return.Successes = true
	settings.Producer.Partitioner = sarama.NewManualPartitioner
	if err := settings.Producer.Compression.UnmarshalText([]byte(cmp.Or(cfg.Compression, "snappy"))); err != nil {
		return nil, fmt.Errorf("kafka.compression: %w", err)
	}
	settings.Producer.MaxMessageBytes = MaxRecordBytes
	settings.Producer.Retry.Max = 10

	settings.Consumer.Return.Errors = true
	settings.Consumer.IsolationLevel = sarama.ReadCommitted
	settings.Consumer.Offsets.Initial = sarama.OffsetOldest
	settings.Consumer.Offsets.AutoCommit.Enable = false
	settings.Consumer.Group.ResetInvalidOffsets = false
	if cfg.SessionTimeout > 0 {
		settings.Consumer.Group.Session.Timeout = cfg.SessionTimeout
		settings.Consumer.Group.Heartbeat.Interval = min(cfg.SessionTimeout/6, time.Second)
	}
	return settings, secure(connect)
}

// Connect opens a client with Settings, changed by adjust if that is not nil.
func Connect(cfg config.Kafka, adjust func(*sarama.Config)) (sarama.Client, error) {
	return ConnectUntil(context.Background(), cfg, adjust)
}

// ConnectUntil is Connect for a client that closes when lifetime ends.
// Closing a client ends the requests that wait on it.
func ConnectUntil(lifetime context.Context, cfg config.Kafka, adjust func(*sarama.Config)) (_ sarama.Client, err error) {
	lifetime, disconnect := context.WithCancel(lifetime)
	defer func() {
		if err != nil {
			disconnect()
		}
	}()
	settings, err := settingsUntil(lifetime, cfg)
	if err != nil {
		return nil, err
	}
	if adjust != nil {
		adjust(settings)
	}
	opened, err := sarama.NewClient(cfg.Brokers, settings)
	if err != nil {
		return nil, fmt.Errorf("kafka at %v: %w", cfg.Brokers, err)
	}
	c := &client{Client: opened, disconnect: disconnect, close: sync.OnceValue(opened.Close)}
	context.AfterFunc(lifetime, func() { _ = c.close() })
	return c, nil
}

// Aside runs work with a client that has the same settings and connections of its own. A client's
// requests to a broker take turns, so long reads that share one wait for each other.
func Aside(client sarama.Client, work func(sarama.Client) error) error {
	var addresses []string
	for _, broker := range client.Brokers() {
		addresses = append(addresses, broker.Addr())
	}
	other, err := sarama.NewClient(addresses, client.Config())
	if err != nil {
		return work(client) // The brokers may limit connections, and any other trouble shows there too.
	}
	// Close waits for a request that work has given up.
	defer func() { go other.Close() }()
	return work(other)
}

// client closes its connections first, since sarama's Close waits for the requests on them.
type client struct {
	sarama.Client
	disconnect context.CancelFunc
	close      func() error
}

func (c *client) Close() error {
	c.disconnect()
	return c.close()
}
