package fencetests

import (
	"bufio"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/lib/pq"
	"github.com/libredlock/libredlock/bindings/go/fences"
	_ "github.com/mattn/go-sqlite3"
)

// The drivers' names.
const postgres, mariadb, sqlite = "postgres", "mysql", "sqlite3"

var (
	servers    = []string{postgres, mariadb}
	allDrivers = []string{postgres, mariadb, sqlite}
	dialects   = map[string]fences.Dialect{postgres: fences.PostgreSQL, mariadb: fences.MySQL, sqlite: fences.SQLite}
	sockets    = map[string]func() string{postgres: server("postgresql"), mariadb: server("mariadb")}

	stops     = make(chan func(), len(servers))
	databases atomic.Int64
)

// server starts one on first need, for all tests, and gives its socket.
func server(name string) func() string {
	return sync.OnceValue(func() string {
		process := exec.Command("./database.sh", name)
		process.Stderr = os.Stderr
		in, err := process.StdinPipe()
		check(err)
		out, err := process.StdoutPipe()
		check(err)
		check(process.Start())
		stops <- func() { in.Close(); _ = process.Wait() }
		socket, err := bufio.NewReader(out).ReadString('\n')
		if err == io.EOF {
			panic(name + " did not start")
		}
		return strings.TrimSpace(socket)
	})
}

func stopServers() {
	for len(stops) > 0 {
		(<-stops)()
	}
}

// A database is one test's own: a schema of a server, or a file.
type database struct {
	*sql.DB
	t *testing.T
	// path is the server's socket, or the file.
	driver, path, name string
}

func newDatabase(t *testing.T, driver string) *database {
	d := &database{t: t, driver: driver, name: fmt.Sprint("test", databases.Add(1))}
	if driver == sqlite {
		d.path = filepath.Join(socketFolder(t), d.name)
	} else {
		d.path = sockets[driver]()
		admin := database{t: t, driver: driver, path: d.path}
		admin.connect().exec("CREATE SCHEMA %s", d.name)
		admin.Close()
	}
	return d.connect()
}

func (d *database) connect() *database {
	var err error
	d.DB, err = sql.Open(d.driver, d.goDSN())
	must(d.t, err)
	d.t.Cleanup(func() { d.Close() })
	return d
}

func (d *database) goDSN() string {
	switch d.driver {
	case postgres:
		return fmt.Sprintf("host=%s port=5432 user=root dbname=postgres sslmode=disable application_name='%s' search_path='%[2]s'",
			filepath.Dir(d.path), d.name)
	case mariadb:
		return fmt.Sprintf("root@unix(%s)/%s", d.path, d.name)
	}
	return d.path + "?_busy_timeout=90000&_sync=OFF"
}

func (d *database) phpDSN() string {
	if d.driver == postgres {
		return fmt.Sprintf("pgsql:host=%s;port=5432;user=root;dbname=postgres;application_name=%s;options=--search_path=%[2]s",
			filepath.Dir(d.path), d.name)
	}
	return fmt.Sprintf("mysql:unix_socket=%s;user=root;dbname=%s", d.path, d.name)
}

func (d *database) exec(format string, args ...any) {
	d.t.Helper()
	_, err := d.Exec(fmt.Sprintf(format, args...))
	must(d.t, err)
}

func (d *database) number(format string, args ...any) (number int64) {
	d.t.Helper()
	must(d.t, d.QueryRow(fmt.Sprintf(format, args...)).Scan(&number))
	return number
}

func digest(key string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(key))) }

func (d *database) fenceOf(key string) int64 {
	d.t.Helper()
	return d.number("SELECT COALESCE(MAX(fence), 0) FROM redlock_fences WHERE digest = '%s'", digest(key))
}

// raising counts a server's sessions that are in the midst of raising a key, as those that wait for its row are.
func (d *database) raising(key string) int64 {
	sessions := "information_schema.processlist WHERE db = '%s' AND info"
	if d.driver == postgres {
		sessions = "pg_stat_activity WHERE application_name = '%s' AND wait_event_type = 'Lock' AND query"
	}
	return d.number("SELECT count(*) FROM "+sessions+" LIKE 'INSERT%%%s%%'", d.name, digest(key))
}
