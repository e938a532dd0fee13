// Package fencetests runs Go's table of fences on real databases, and beside PHP's under faults.
package fencetests

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// patience is longer than a busy machine needs for any one step.
const patience = 90 * time.Second

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "worker" {
		serve(os.Args[2], method(os.Args[3]), os.Args[4], os.Args[5])
		return
	}
	defer stopServers()
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// check is for where there is no test to fail.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func fails(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %q with %q", err, kind, text)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

func start(t *testing.T, process *exec.Cmd) {
	t.Helper()
	process.Stderr = os.Stderr
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, process.Start())
	t.Cleanup(func() { kill(process) })
}

func kill(process *exec.Cmd) {
	_ = process.Process.Kill()
	_ = process.Wait() // It reports the kill.
}

// socketFolder is shorter than t.TempDir, since a socket's path has about 100 bytes.
func socketFolder(t *testing.T) string {
	folder, err := os.MkdirTemp("/tmp", "redlock-fences-")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(folder) })
	return folder
}

// A relay passes each new connection on to a unix socket that can change, and counts round trips.
type relay struct {
	target     atomic.Value
	roundTrips atomic.Int64
}

func newRelay(t *testing.T, network, address, target string) (*relay, net.Addr) {
	listener, err := net.Listen(network, address)
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	r := new(relay)
	r.target.Store(target)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.pass(client)
		}
	}()
	return r, listener.Addr()
}

type writerFunc func()

func (f writerFunc) Write(data []byte) (int, error) { f(); return len(data), nil }

func (r *relay) pass(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("unix", r.target.Load().(string))
	if err != nil {
		return
	}
	var asked atomic.Bool
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, io.TeeReader(client, writerFunc(func() { asked.Store(true) })))
	}()
	_, _ = io.Copy(client, io.TeeReader(server, writerFunc(func() {
		if asked.Swap(false) {
			r.roundTrips.Add(1)
		}
	})))
}

type redisServer struct {
	process *exec.Cmd
	socket  string
}

func startRedis(t *testing.T) *redisServer {
	folder := socketFolder(t)
	program := cmp.Or(os.Getenv("REDIS_SERVER"), "redis-server")
	s := &redisServer{socket: filepath.Join(folder, "redis.sock")}
	s.process = exec.Command(program, "--port", "0", "--unixsocket", s.socket, "--dir", folder,
		"--save", "", "--repl-diskless-sync-delay", "0")
	start(t, s.process)
	eventually(t, "Redis answers", func() bool { return s.ask("PING") == "+PONG" })
	return s
}

// ask gives the raw reply to a command, or why there is none.
func (s *redisServer) ask(words ...string) string {
	conn, err := net.Dial("unix", s.socket)
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	fmt.Fprintf(conn, "%s\r\nQUIT\r\n", strings.Join(words, " "))
	replies, _ := io.ReadAll(conn)
	return strings.TrimSuffix(string(replies), "\r\n+OK\r\n")
}

// A deployment is a Redis with no persistence behind one address, as a hosted service has.
type deployment struct {
	url    string
	front  *relay
	master *redisServer
}

func deploy(t *testing.T) *deployment {
	master := startRedis(t)
	front, address := newRelay(t, "tcp", "127.0.0.1:0", master.socket)
	return &deployment{fmt.Sprintf("redis://%s?timeout=30s", address), front, master}
}

func (d *deployment) flush(t *testing.T) { equal(t, "FLUSHALL", d.master.ask("FLUSHALL"), "+OK") }

func (d *deployment) replaceMaster(next *redisServer) {
	d.front.target.Store(next.socket)
	kill(d.master.process)
	d.master = next
}

// laggingReplica has all that the master has now, and will get nothing more.
func (d *deployment) laggingReplica(t *testing.T) *redisServer {
	_, address := newRelay(t, "tcp", "127.0.0.1:0", d.master.socket)
	host, port, _ := net.SplitHostPort(address.String())
	replica := startRedis(t)
	equal(t, "REPLICAOF", replica.ask("REPLICAOF", host, port), "+OK")
	eventually(t, "the replica has the master's data", func() bool {
		return strings.Contains(replica.ask("INFO", "replication"), "master_link_status:up")
	})
	equal(t, "REPLICAOF NO ONE", replica.ask("REPLICAOF", "NO", "ONE"), "+OK")
	return replica
}
