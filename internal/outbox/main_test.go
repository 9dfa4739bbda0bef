package outbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/secret"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
	"github.com/fscd-adapter/fscd-adapter/test/postgrestest"
)

const relayVariable = "FSCD_TEST_RELAY_CONFIG"

// TestMain doubles as a relay that a test can kill or freeze.
func TestMain(m *testing.M) {
	text := os.Getenv(relayVariable)
	if text == "" {
		os.Exit(m.Run())
	}
	cfg, err := config.Parse(text, "kafka", "outbox")
	if err == nil {
		err = NewRelay(Options{Outbox: *cfg.Outbox, Kafka: cfg.Kafka, Log: zap.NewNop()}).Run(context.Background())
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

// site is an application's database, its outbox table and a topic.
type site struct {
	t       testing.TB
	broker  *kafkatest.Broker
	options Options
	logs    *observer.ObservedLogs
	db      *pgx.Conn
	topic   string
}

func newSite(t testing.TB) *site {
	s := newBareSite(t, postgrestest.Database(t))
	s.exec(Schema(s.options.Outbox))
	return s
}

func newBareSite(t testing.TB, database string) *site {
	broker := kafkatest.Real(t)
	core, logs := observer.New(zap.InfoLevel)
	options := Options{Outbox: config.Defaults[config.Outbox](), Kafka: broker.Config(), Log: zap.New(core)}
	options.Outbox.Database = secret.Secret(database)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(logs.All())
		}
	})
	return &site{t: t, broker: broker, options: options, logs: logs, db: postgrestest.Connect(t, database), topic: broker.Topic(3)}
}

func (s *site) exec(statement string, args ...any) {
	s.t.Helper()
	_, err := s.db.Exec(s.t.Context(), statement, args...)
	require.NoError(s.t, err)
}

const insertRow = `INSERT INTO outbox (topic, key, payload) VALUES ($1, $2, $3)`

func (s *site) insert(key, payload string) { s.exec(insertRow, s.topic, key, payload) }

// insertNumbers commits rows whose payloads count from first to last, spread over keys.
func (s *site) insertNumbers(first, last, keys int) {
	s.exec(`INSERT INTO outbox (topic, key, payload)
		SELECT $1, 'P' || n % $4, to_json(n) FROM generate_series($2::int, $3::int) AS n`, s.topic, first, last, keys)
}

// begin inserts a row in a transaction that stays open.
func (s *site) begin(key, payload string) pgx.Tx {
	tx, err := postgrestest.Connect(s.t, string(s.options.Outbox.Database)).Begin(s.t.Context())
	require.NoError(s.t, err)
	_, err = tx.Exec(s.t.Context(), insertRow, s.topic, key, payload)
	require.NoError(s.t, err)
	return tx
}

func (s *site) count(query string) (count int) {
	s.t.Helper()
	require.NoError(s.t, s.db.QueryRow(s.t.Context(), query).Scan(&count))
	return count
}

func (s *site) unpublished() int {
	return s.count(`SELECT count(*) FROM outbox WHERE published_at IS NULL`)
}

func (s *site) awaitUnpublished(count int) {
	s.t.Helper()
	kafkatest.Eventually(s.t, fmt.Sprint(count, " unpublished rows"), func() bool { return s.unpublished() == count })
}

// relay runs a relay in this process until stop is called or the test ends.
func (s *site) relay() (relay *Relay, stop func()) {
	relay = NewRelay(s.options)
	return relay, s.run(relay)
}

func (s *site) run(relay *Relay) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		assert.NoError(s.t, relay.Run(ctx))
	}()
	stop = func() { cancel(); <-done }
	s.t.Cleanup(stop)
	return stop
}

func (s *site) relayProcess() *os.Process {
	command := exec.Command(os.Args[0])
	command.Stderr = os.Stderr
	command.Env = append(os.Environ(), fmt.Sprintf("%s={kafka: {brokers: [%q], group: %s}, outbox: {database: %q, takeover: 2s}}",
		relayVariable, s.broker.Address, s.options.Kafka.Group, string(s.options.Outbox.Database)))
	require.NoError(s.t, command.Start())
	s.t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	return command.Process
}

func valuesByKey(records []kafka.Record) map[string][]string {
	values := map[string][]string{}
	for _, record := range records {
		values[string(record.Key)] = append(values[string(record.Key)], string(record.Value))
	}
	return values
}

// requireNumbers checks that insertNumbers' rows 1 to last are in Kafka. A key may go
// back to repeat a batch, but never skips a row and ends on its newest.
func (s *site) requireNumbers(last, keys int) {
	s.t.Helper()
	var published map[string][]string
	kafkatest.Eventually(s.t, "the last row", func() bool {
		records := s.broker.ReadAll(s.topic)
		distinct := map[string]bool{}
		for _, record := range records {
			distinct[string(record.Value)] = true
		}
		published = valuesByKey(records)
		return len(distinct) == last
	})
	require.Len(s.t, published, keys)
	for key, values := range published {
		previous := 0
		for _, value := range values {
			number, err := strconv.Atoi(value)
			require.NoError(s.t, err)
			require.LessOrEqual(s.t, number, previous+keys, "key %s skipped a row", key)
			previous = number
		}
		require.Greater(s.t, previous, last-keys, "key %s ends on an old row", key)
	}
}
