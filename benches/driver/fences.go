package main

import (
	"bufio"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
)

// database starts PostgreSQL or MariaDB, and gives its socket.
func (b *bench) database(name string) string {
	p := command("tests/fences/database.sh", name)
	in, out := must(p.StdinPipe()), must(p.StdoutPipe())
	check(p.Start())
	b.cleanups = append(b.cleanups, func() { in.Close(); _ = p.Wait() })
	return strings.TrimSpace(must(bufio.NewReader(out).ReadString('\n')))
}

// countingSocket gives a socket of the same name that leads to a database. Its proxy counts round trips.
func (b *bench) countingSocket(socket string) (string, *proxy) {
	front, p := filepath.Join(b.scratch(), filepath.Base(socket)), new(proxy)
	listener := must(net.Listen("unix", front))
	b.cleanups = append(b.cleanups, func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, asked := must(net.Dial("unix", socket)), new(atomic.Bool)
			requests, replies := bytesFrom(client), bytesFrom(server)
			go p.relay(server, func() ([]byte, error) {
				defer asked.Store(true)
				return requests()
			})
			go p.relay(client, func() ([]byte, error) {
				data, err := replies()
				if asked.Swap(false) {
					p.requests.Add(1)
				}
				return data, err
			})
		}
	}()
	return front, p
}

// fenceTable's workers know "plain COUNT" and "fenced COUNT". Each runs so many transactions that
// read and write one row under a new lock, and gives the time that it spent in the transactions.
func fenceTable(b *bench) {
	url, postgres, mariadb := b.redis().url, b.database("postgresql"), b.database("mariadb")
	check(command("mariadb", "--no-defaults", "--socket", mariadb, "--execute", "CREATE DATABASE bench").Run())
	php := func(dsn string) []string { return []string{"php", "benches/php/fences.php", dsn} }
	cases := []struct {
		label, socket string
		roundTrips    float64
		worker        func(socket string) []string
	}{
		{"PHP on PostgreSQL", postgres, 1, func(s string) []string {
			return php("pgsql:port=5432;user=root;dbname=postgres;host=" + filepath.Dir(s))
		}},
		{"Go on PostgreSQL", postgres, 1, func(s string) []string {
			return []string{built + "fence-worker", "postgres", "port=5432 user=root dbname=postgres sslmode=disable host=" + filepath.Dir(s)}
		}},
		{"PHP on MariaDB", mariadb, 2, func(s string) []string { return php("mysql:user=root;dbname=bench;unix_socket=" + s) }},
		{"Go on MariaDB", mariadb, 2, func(s string) []string {
			return []string{built + "fence-worker", "mysql", "root@unix(" + s + ")/bench"}
		}},
		{"PHP on SQLite", "", 0, func(string) []string { return php("sqlite:" + filepath.Join(b.scratch(), "bench")) }},
	}

	b.note("The databases are on unix sockets, and do not wait for the disk.")
	rows := [][]string{{"A transaction that reads and writes a row, µs", "Plain", "With the table", "Added"}}
	for _, c := range cases {
		b.scoped(func() {
			w, count := b.worker(library{command: c.worker(c.socket)}, url), sized(300, 10)
			w.ask("fenced", count)
			times := interleave(9, 2, func(i int) float64 {
				return 1000 * ms(w.ask([]string{"plain", "fenced"}[i], count)[0]) / float64(count)
			})
			added := sample(times[1]).minus(times[0])
			rows = append(rows, []string{c.label, sample(times[0]).String(), sample(times[1]).String(), added.String()})
			b.showCost("Time that the table of fences adds to a transaction, µs: "+c.label, added...)
			if c.socket == "" {
				return
			}
			front, p := b.countingSocket(c.socket)
			w = b.worker(library{command: c.worker(front)}, url)
			trips := func(verb string) float64 { return p.during(func() { w.ask(verb, 10) }) / 10 }
			b.target("Round trips that the table adds: "+c.label, atMost(c.roundTrips), trips("fenced")-trips("plain"))
		})
	}
	b.table(rows)
}
