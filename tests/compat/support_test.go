// Package compat runs today's clients beside those of releases 1.0.0 and 1.1.0, and beside redsync.
// mk/compat.mk builds the hosts that it starts.
package compat

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// patience is longer than a busy machine needs for any one step.
const patience = 45 * time.Second

// A release is the library that a host runs on.
type release string

const v100, v110, today release = "1.0.0", "1.1.0", "today"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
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
	t.Cleanup(func() {
		_ = process.Process.Kill()
		_ = process.Wait() // It reports the kill.
	})
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// startRedis tries again if another process takes the port first.
func startRedis(t *testing.T, clustered bool) *redis.Client {
	for range 5 {
		port := freePort(t)
		process := exec.Command(cmp.Or(os.Getenv("REDIS_SERVER"), "redis-server"),
			"--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir())
		if clustered {
			process.Args = append(process.Args, "--cluster-enabled", "yes", "--cluster-port", freePort(t),
				"--cluster-announce-ip", "127.0.0.1")
		}
		log, err := process.StdoutPipe()
		must(t, err)
		start(t, process)
		for lines := bufio.NewScanner(log); lines.Scan(); {
			if strings.Contains(lines.Text(), "Ready to accept connections") {
				admin := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + port, ReadTimeout: patience})
				t.Cleanup(func() { admin.Close() })
				return admin
			}
		}
	}
	t.Fatal("Redis does not start")
	return nil
}

// A busy machine must not look like a Redis that is away.
const patientURL = "?timeout=20s"

// Each of these starts a deployment and gives its URL.
func oneServer(t *testing.T) string {
	return "redis://" + startRedis(t, false).Options().Addr + patientURL
}

func cluster(t *testing.T) string {
	node := startRedis(t, true)
	must(t, node.ClusterAddSlotsRange(t.Context(), 0, 16383).Err())
	eventually(t, "the Cluster is up", func() bool {
		return strings.Contains(node.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
	})
	return "redis+cluster://" + node.Options().Addr + patientURL
}

func quorum(t *testing.T) string {
	var addresses []string
	for range 3 {
		addresses = append(addresses, startRedis(t, false).Options().Addr)
	}
	return "redis+quorum://" + strings.Join(addresses, ",") + patientURL
}

// A caller is a thread of a host. host/host.c describes its orders.
type caller struct {
	t       *testing.T
	release release
	process *os.Process
	socket  *os.File
	answers *bufio.Reader
}

// callers starts a host whose threads share one client.
func (r release) callers(t *testing.T, url string, count int) (all []*caller) {
	process := exec.Command("../../build/compat/"+string(r)+"/host", url, strconv.Itoa(count))
	for range count {
		ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
		must(t, err)
		must(t, syscall.SetNonblock(ends[0], true))
		ours, theirs := os.NewFile(uintptr(ends[0]), "caller"), os.NewFile(uintptr(ends[1]), "host")
		defer theirs.Close()
		t.Cleanup(func() { ours.Close() })
		process.ExtraFiles = append(process.ExtraFiles, theirs)
		all = append(all, &caller{t: t, release: r, socket: ours, answers: bufio.NewReader(ours)})
	}
	start(t, process)
	for _, c := range all {
		c.process = process.Process
	}
	return all
}

func (r release) host(t *testing.T, url string) *caller { return r.callers(t, url, 1)[0] }

func (c *caller) String() string { return fmt.Sprintf("%s host %p", c.release, c) }

// tell does not wait for the answer, where a broken socket shows.
func (c *caller) tell(order ...string) { fmt.Fprintln(c.socket, strings.Join(order, " ")) }

var errBusy = errors.New("busy")

// answer may be called on any goroutine.
func (c *caller) answer(status string) (result []string, err error) {
	_ = c.socket.SetReadDeadline(time.Now().Add(patience))
	line, err := c.answers.ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("no answer from %s: %w", c, err)
	}
	words := strings.Fields(line)
	switch words[0] {
	case status:
		return words[1:], nil
	case "busy":
		return nil, fmt.Errorf("%s was %w, not %s: %q", c, errBusy, status, line)
	}
	return nil, fmt.Errorf("%s answered %q, not %s", c, line, status)
}

func (c *caller) hears(status string) []string {
	c.t.Helper()
	result, err := c.answer(status)
	must(c.t, err)
	return result
}

func (c *caller) gets(status string, order ...string) []string {
	c.t.Helper()
	c.tell(order...)
	return c.hears(status)
}

func (c *caller) does(order ...string) []string {
	c.t.Helper()
	return c.gets("ok", order...)
}

func (c *caller) awaitWaiters(name string, count int) {
	c.t.Helper()
	eventually(c.t, fmt.Sprint(count, " wait"), func() bool { return c.does("inspect", name)[2] == strconv.Itoa(count) })
}

// sees checks a lock's kind, its limit and the processes that hold it.
func (c *caller) sees(name, kindAndLimit string, holders ...*caller) {
	c.t.Helper()
	var pids []string
	for _, holder := range holders {
		pids = append(pids, strconv.Itoa(holder.process.Pid))
	}
	slices.Sort(pids)
	seen := c.does("inspect", name)
	if slices.Sort(seen[3:]); strings.Join(seen[:2], " ") != kindAndLimit || !slices.Equal(seen[3:], pids) {
		c.t.Fatalf("%s sees %v, not %s held by %v", c, seen, kindAndLimit, pids)
	}
}

// eachOld runs a test with each old release.
func eachOld(t *testing.T, test func(t *testing.T, older release)) {
	for _, older := range []release{v100, v110} {
		t.Run(string(older), func(t *testing.T) { t.Parallel(); test(t, older) })
	}
}

// bothWays runs a test with each old release and today's, in each part.
func bothWays(t *testing.T, test func(t *testing.T, first, second release)) {
	eachOld(t, func(t *testing.T, older release) {
		t.Run("old then new", func(t *testing.T) { t.Parallel(); test(t, older, today) })
		t.Run("new then old", func(t *testing.T) { t.Parallel(); test(t, today, older) })
	})
}
