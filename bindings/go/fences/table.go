// Package fences keeps a stale holder of a lock out of PostgreSQL, MySQL, MariaDB
// or SQLite. It works with any driver of database/sql.
//
// A transaction first raises the lock's fence in the table redlock_fences, whose
// row stays locked until the commit. So the transactions of one name run one at a
// time, and their fences never fall. Holders in other languages use the same table.
package fences

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"

	redlock "github.com/libredlock/libredlock/bindings/go"
)

// tries bounds how often a transaction begins again after losing a race for a row.
const tries = 10

// A Table is the table of fences in one database. It is safe for concurrent use.
type Table struct {
	db      *sql.DB
	dialect Dialect
}

// New returns the table in db. It sends nothing.
func New(db *sql.DB, dialect Dialect) *Table { return &Table{db, dialect} }

// Create creates the table, unless it exists.
func (t *Table) Create(ctx context.Context) error {
	statements, err := t.dialect.statements()
	if err == nil {
		_, err = t.db.ExecContext(ctx, statements.create)
	}
	return err
}

// An Option changes one [Table.Transaction].
type Option func(*choices)

type choices struct {
	passed *int64
	begin  sql.TxOptions
}

// Passed gives an adopted lock the fence that came with its token.
func Passed(fence int64) Option { return func(c *choices) { c.passed = &fence } }

// Isolation sets the transaction's level. The database's default is enough for the fence.
func Isolation(level sql.IsolationLevel) Option {
	return func(c *choices) { c.begin.Isolation = level }
}

// within is the key by which a work's context tells whether its transaction on db is still open.
type within struct{ db *sql.DB }

// Transaction begins a transaction, raises the lock's fence, runs the work and
// commits. Only what the work reads through tx is protected. It runs at most once,
// and must neither commit nor roll back. If it fails or panics, it is rolled back.
//
// If a later holder has committed, or the lock is lost, the work does not run and the
// error matches [redlock.ErrLost]. Work that has started may outlast the lease, since
// the next holder waits for it. A lock that is shared or has no fence, a missing table,
// and a call from inside another's work give [redlock.ErrInvalid].
func (t *Table) Transaction(
	ctx context.Context, lock *redlock.Lock, work func(ctx context.Context, tx *sql.Tx) error, options ...Option,
) error {
	var chosen choices
	for _, option := range options {
		option(&chosen)
	}
	if open, _ := ctx.Value(within{t.db}).(*atomic.Bool); open != nil && open.Load() {
		return fail(redlock.ErrInvalid, "a fenced transaction is already open, and a second could wait for it for ever; "+
			"use its tx, and for several names, acquire them together with redlock.Also")
	}
	rows, err := rowsOf(lock, chosen.passed)
	if err != nil {
		return err
	}
	tx, err := t.begin(ctx, lock, rows, &chosen.begin)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	// Only now: during a pause before the raise, a later holder's row may have been pruned.
	if err := lock.Valid(); err != nil {
		return err
	}

	open := new(atomic.Bool)
	open.Store(true)
	defer open.Store(false)
	if err := work(context.WithValue(ctx, within{t.db}, open), tx); err != nil {
		return err
	}
	err = tx.Commit()
	switch {
	case !errors.Is(err, sql.ErrTxDone):
		return err
	case ctx.Err() != nil: // Then database/sql has rolled back.
		return ctx.Err()
	default:
		return fail(redlock.ErrInvalid, "the work ended the fenced transaction; it must not commit or roll back, only return")
	}
}

// begin leaves a transaction open only if it has raised the fence.
func (t *Table) begin(ctx context.Context, lock *redlock.Lock, rows []row, options *sql.TxOptions) (*sql.Tx, error) {
	statements, err := t.dialect.statements()
	if err != nil {
		return nil, err
	}
	for try := 1; ; try++ {
		tx, err := t.db.BeginTx(ctx, options)
		if err != nil {
			return nil, err
		}
		if err = raise(ctx, tx, statements, rows); err == nil {
			return tx, nil
		}
		_ = tx.Rollback() // The first failure is the one to report.
		if ended := ctx.Err(); ended != nil && !errors.Is(err, ended) {
			// Some drivers tell only that the server cancelled the statement.
			return nil, fmt.Errorf("%w: %w", err, ended)
		}
		if try == tries || !lostRace(err) {
			return nil, err
		}
		if err := lock.Valid(); err != nil {
			return nil, err
		}
	}
}

// failure has a text of its own, and matches one of package redlock's errors.
type failure struct {
	text string
	kind error
}

func (f *failure) Error() string { return f.text }
func (f *failure) Unwrap() error { return f.kind }

func fail(kind error, format string, args ...any) error {
	return &failure{"redlock: " + fmt.Sprintf(format, args...), kind}
}
