package outbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fscd-adapter/fscd-adapter/config"
)

const (
	connectTimeout = 10 * time.Second
	// statementTimeout is for a server that vanished without closing the connection.
	statementTimeout = time.Minute
)

// SetupError is a fault in the configuration or the database that no retry mends.
type SetupError struct{ Problem string }

func (e *SetupError) Error() string { return e.Problem }

// Settings returns how to connect to the outbox's database.
func Settings(cfg config.Outbox) (*pgx.ConnConfig, error) {
	address, err := cfg.Database.Reveal()
	if err != nil {
		return nil, &SetupError{"outbox.database: " + err.Error()}
	}
	settings, err := pgx.ParseConfig(address)
	if err != nil {
		// The library's message quotes the URL, and cannot find the password in a malformed one.
		return nil, &SetupError{"outbox.database is not a connection URL such as postgres://user:password@host/database, " +
			"or names a file that cannot be read; special characters in a password need percent-encoding"}
	}
	if settings.ConnectTimeout == 0 {
		settings.ConnectTimeout = connectTimeout
	}
	settings.RuntimeParams["application_name"] = "fscd-adapter"
	settings.RuntimeParams["client_encoding"] = "UTF8"
	return settings, nil
}

// Table identifies the outbox table among all servers, databases and tables.
type Table struct {
	System        int64
	Database, OID uint32
	// Name is quoted and has its schema.
	Name string
}

func (t Table) String() string { return fmt.Sprintf("%x_%d_%d", uint64(t.System), t.Database, t.OID) }

// Session is a connection to the outbox's database. The server ends it when
// this process falls silent, which frees its locks.
type Session struct {
	Table Table

	names *strings.Replacer
	stop  func()

	mu   sync.Mutex
	conn *pgx.Conn
}

// Connect opens a session and checks that the table has the configured columns.
func Connect(ctx context.Context, cfg config.Outbox) (*Session, error) {
	settings, err := Settings(cfg)
	if err != nil {
		return nil, err
	}
	conn, err := pgx.ConnectConfig(ctx, settings)
	if err != nil {
		return nil, fmt.Errorf("outbox database: %w", err)
	}
	s := &Session{conn: conn, names: names(cfg)}
	beating, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	go s.beat(beating, cfg.Takeover/5)
	if err := s.prepare(ctx, cfg); err != nil {
		s.Close()
		return nil, explain(err, cfg)
	}
	return s, nil
}

func (s *Session) prepare(ctx context.Context, cfg config.Outbox) error {
	// The table swings between empty and huge, so its statistics mislead the
	// planner into sorting the whole backlog for every batch.
	_, err := s.Exec(ctx, fmt.Sprintf(`SET idle_session_timeout = %d; SET tcp_user_timeout = %[1]d;
		SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET jit = off;
		SET default_transaction_isolation = 'read committed';
		SELECT {id}, {order}::bigint, {topic}, {key}, {payload}, {created_at}, {published_at} FROM {table} LIMIT 0`,
		cfg.Takeover.Milliseconds()))
	if err != nil {
		return err
	}
	return s.Get(ctx, `SELECT (pg_control_system()).system_identifier,
			(SELECT oid FROM pg_database WHERE datname = current_database()),
			oid, format('%s.%I', relnamespace::regnamespace, relname)
		FROM pg_class WHERE oid = {table_text}::regclass`,
		nil, &s.Table.System, &s.Table.Database, &s.Table.OID, &s.Table.Name)
}

func explain(err error, cfg config.Outbox) error {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return fmt.Errorf("outbox database: %w", err)
	}
	advice, known := map[string]string{
		"42P01": "create it with the statements that `fscd-adapter outbox schema` prints",
		"42703": "name the table's own columns under outbox.columns, or apply `fscd-adapter outbox schema`",
		"42846": "outbox.columns.order must name a column of whole numbers",
		"42501": "the user needs SELECT, UPDATE and DELETE on it",
		"42704": "PostgreSQL 14 or later is needed",
	}[refusal.Code]
	if !known {
		return fmt.Errorf("outbox table %s: %w", cfg.Table, err)
	}
	return &SetupError{fmt.Sprintf("outbox table %s: %s; %s", cfg.Table, refusal.Message, advice)}
}

// beat keeps the session alive while its user waits for Kafka.
func (s *Session) beat(ctx context.Context, every time.Duration) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			// A broken connection also fails the next statement, which reports it.
			_, _ = s.Exec(ctx, "SELECT")
		}
	}
}

// Exec runs a statement and returns how many rows it changed.
func (s *Session) Exec(ctx context.Context, statement string, args ...any) (changed int64, err error) {
	err = s.use(ctx, func(ctx context.Context) error {
		tag, err := s.conn.Exec(ctx, s.names.Replace(statement), args...)
		changed = tag.RowsAffected()
		return err
	})
	return changed, err
}

// Get scans a query's one row into targets.
func (s *Session) Get(ctx context.Context, query string, args []any, targets ...any) error {
	return s.use(ctx, func(ctx context.Context) error {
		return s.conn.QueryRow(ctx, s.names.Replace(query), args...).Scan(targets...)
	})
}

func (s *Session) use(ctx context.Context, work func(context.Context) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	return work(ctx)
}

// Close ends the session and frees its locks.
func (s *Session) Close() {
	s.stop()
	_ = s.use(context.Background(), s.conn.Close)
}
