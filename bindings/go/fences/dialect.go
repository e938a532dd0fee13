package fences

import (
	"errors"
	"fmt"
	"strings"

	redlock "github.com/libredlock/libredlock/bindings/go"
)

// A Dialect is the kind of database, which database/sql does not tell.
type Dialect int

// The dialects. MySQL is MariaDB's too.
const (
	PostgreSQL Dialect = iota + 1
	MySQL
	SQLite
)

// statements has the SQL of docs/fences.md for one dialect.
type statements struct {
	name, create, now, onConflict string
	// readFormat takes the list of digests.
	readFormat string
	// countsRaisedRows says that the count of changed rows leaves out exactly those that refused the raise.
	countsRaisedRows bool
}

const (
	updateUnlessHigher = "ON CONFLICT (digest) DO UPDATE SET fence = excluded.fence, raised_at = excluded.raised_at " +
		"WHERE redlock_fences.fence <= excluded.fence"
	plainRead = "SELECT digest, fence FROM redlock_fences WHERE digest IN (%s)"
)

var dialects = map[Dialect]*statements{
	PostgreSQL: {
		name: "PostgreSQL",
		// IF NOT EXISTS does not cover a table that another session is creating.
		create: "DO $$ BEGIN CREATE TABLE IF NOT EXISTS redlock_fences " +
			`(digest TEXT COLLATE "C" PRIMARY KEY, fence BIGINT NOT NULL, raised_at BIGINT NOT NULL); ` +
			"EXCEPTION WHEN unique_violation OR duplicate_table OR duplicate_object THEN NULL; END $$",
		now:              "EXTRACT(EPOCH FROM now())",
		onConflict:       updateUnlessHigher,
		readFormat:       plainRead,
		countsRaisedRows: true,
	},
	MySQL: {
		name: "MySQL",
		create: "CREATE TABLE IF NOT EXISTS redlock_fences " +
			"(digest CHAR(64) CHARACTER SET ascii PRIMARY KEY, fence BIGINT NOT NULL, raised_at BIGINT NOT NULL) ENGINE=InnoDB",
		now:        "UNIX_TIMESTAMP()",
		onConflict: "ON DUPLICATE KEY UPDATE fence = GREATEST(fence, VALUES(fence)), raised_at = VALUES(raised_at)",
		// It would scan a small table, and lock other names' rows.
		readFormat: "SELECT digest, fence FROM redlock_fences FORCE INDEX (PRIMARY) WHERE digest IN (%s) FOR UPDATE",
	},
	SQLite: {
		name: "SQLite",
		create: "CREATE TABLE IF NOT EXISTS redlock_fences " +
			"(digest TEXT PRIMARY KEY, fence INTEGER NOT NULL, raised_at INTEGER NOT NULL) WITHOUT ROWID",
		now:              "strftime('%s', 'now')",
		onConflict:       updateUnlessHigher,
		readFormat:       plainRead,
		countsRaisedRows: true,
	},
}

func (d Dialect) statements() (*statements, error) {
	if s := dialects[d]; s != nil {
		return s, nil
	}
	return nil, fail(redlock.ErrInvalid, "there is no dialect %d; use fences.PostgreSQL, fences.MySQL or fences.SQLite", d)
}

// raise writes out the rows, which hold only hex digits and integers of our own making.
// As parameters, they would cost most drivers a round trip to prepare the statement.
func (s *statements) raise(rows []row) string {
	values := list(rows, func(r row) string { return fmt.Sprintf("('%s', %d, %s)", r.digest, r.fence, s.now) })
	return "INSERT INTO redlock_fences (digest, fence, raised_at) VALUES " + values + " " + s.onConflict
}

func (s *statements) read(rows []row) string {
	return fmt.Sprintf(s.readFormat, list(rows, func(r row) string { return "'" + r.digest + "'" }))
}

func list(rows []row, show func(row) string) string {
	items := make([]string, len(rows))
	for i, r := range rows {
		items[i] = show(r)
	}
	return strings.Join(items, ", ")
}

// sqlState is what PostgreSQL's drivers tell. The others have only their text, unless they are imported.
func sqlState(err error) string {
	var stated interface{ SQLState() string }
	if errors.As(err, &stated) {
		return stated.SQLState()
	}
	return ""
}

func says(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }

func lacksTable(err error) bool {
	return sqlState(err) == "42P01" || says(err, "Error 1146") || says(err, "no such table")
}

// lostRace is true of a serialization failure, a deadlock, and MariaDB's "record has changed since last read".
func lostRace(err error) bool {
	var ours *failure // Its text has the lock's name, which may say anything.
	if errors.As(err, &ours) {
		return false
	}
	state := sqlState(err)
	return state == "40001" || state == "40P01" || says(err, "Error 1213") || says(err, "Error 1020")
}
