package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // registers the driver
)

const (
	connections = 8
	// rowsPerStatement is a power of two, and so is each chunk, so few statements need preparing.
	rowsPerStatement = 64
)

// database is SQLite or PostgreSQL. Both take the same statements.
type database struct {
	*sql.DB
	// Postgres is exported for the migrations' templates.
	Postgres bool
	// file is SQLite's.
	file       string
	statements sync.Map
	// writing spares SQLite's writers from polling its lock.
	writing sync.Mutex
}

func openPostgres(address string) (*database, error) {
	settings, err := pgx.ParseConfig(address)
	if err != nil {
		return nil, errors.New("snapshots.database is not a valid PostgreSQL URL") // pgx's error may quote the password
	}
	if settings.ConnectTimeout == 0 {
		settings.ConnectTimeout = 10 * time.Second
	}
	// Every statement here goes by key. Left to itself, the planner scans tables
	// that are still small, and a prepared statement keeps that plan as they grow.
	byKey := stdlib.OptionAfterConnect(func(ctx context.Context, connection *pgx.Conn) error {
		_, err := connection.Exec(ctx, "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off")
		return err
	})
	return pooled(&database{DB: stdlib.OpenDB(*settings, byKey), Postgres: true}), nil
}

func openSQLite(path string) (*database, error) {
	file, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// mode=rw never creates the file, so a mistyped path is not taken for an empty store.
	options := url.Values{"mode": {"rw"}, "_txlock": {"immediate"}, "_pragma": {
		"busy_timeout(30000)", "synchronous(FULL)", "secure_delete(ON)", "cache_size(-8192)", "wal_autocheckpoint(4000)",
	}}
	address := url.URL{Scheme: "file", Path: filepath.ToSlash(file), RawQuery: options.Encode()}
	db, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, err
	}
	return pooled(&database{DB: db, file: file}), nil
}

func pooled(d *database) *database {
	d.SetMaxOpenConns(connections)
	d.SetMaxIdleConns(connections)
	return d
}

// createFile makes SQLite's file, which SQLite itself would let everyone read.
func (d *database) createFile(ctx context.Context) error {
	if err := os.MkdirAll(filepath.Dir(d.file), 0o750); err != nil {
		return err
	}
	file, err := os.OpenFile(d.file, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o640)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if _, err = d.ExecContext(ctx, "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL"); err != nil {
		return fmt.Errorf("%s: %w", d.file, err)
	}
	return nil
}

// write runs work in a transaction that is on disk when it returns.
func (d *database) write(ctx context.Context, work func(*sql.Tx) error) error {
	d.writing.Lock()
	defer d.writing.Unlock()
	tx, err := d.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // After a commit there is nothing to roll back.
	if d.Postgres {
		// A frozen instance must not keep its locks, and a server tuned for speed must not forget a commit.
		if _, err := tx.ExecContext(ctx, `SELECT set_config('idle_in_transaction_session_timeout', '30s', true),
			set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)`); err != nil {
			return err
		}
	}
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// query calls scan for each row of a statement, which is prepared only once. tx and scan may be nil.
func (d *database) query(ctx context.Context, tx *sql.Tx, text string, args []any, scan func(*sql.Rows) error) error {
	statement, err := d.prepare(ctx, text)
	if err != nil {
		return err
	}
	if tx != nil {
		statement = tx.StmtContext(ctx, statement)
	}
	if !d.Postgres {
		// The driver would start a goroutine to watch for cancellation, and these statements are brief.
		ctx = context.WithoutCancel(ctx)
	}
	if scan == nil {
		_, err := statement.ExecContext(ctx, args...)
		return err
	}
	rows, err := statement.QueryContext(ctx, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (d *database) prepare(ctx context.Context, text string) (*sql.Stmt, error) {
	if known, ok := d.statements.Load(text); ok {
		return known.(*sql.Stmt), nil
	}
	statement, err := d.PrepareContext(ctx, text)
	if err != nil {
		return nil, err
	}
	if known, lost := d.statements.LoadOrStore(text, statement); lost {
		return known.(*sql.Stmt), statement.Close()
	}
	return statement, nil
}

// queryMany runs a statement for all the rows in values, each of the given
// width, in few round trips. The statement has %s where the rows go.
func (d *database) queryMany(ctx context.Context, tx *sql.Tx, format string, width int, values []any, scan func(*sql.Rows) error) error {
	for chunk := rowsPerStatement * width; len(values) > 0; values = values[chunk:] {
		for chunk > len(values) {
			chunk /= 2
		}
		if err := d.query(ctx, tx, fmt.Sprintf(format, placeholders(chunk, width)), values[:chunk], scan); err != nil {
			return err
		}
	}
	return nil
}

// placeholders returns "($1,$2),($3,$4)" for four values in rows of two.
func placeholders(count, width int) string {
	var text strings.Builder
	for i := range count {
		switch {
		case i == 0:
			text.WriteString("($")
		case i%width == 0:
			text.WriteString("),($")
		default:
			text.WriteString(",$")
		}
		text.WriteString(strconv.Itoa(i + 1))
	}
	return text.String() + ")"
}
