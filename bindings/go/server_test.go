package redlock_test

import (
	"bufio"
	"cmp"
	"errors"
	"log"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// TestMain starts the server that the examples use.
func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "redlock")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	s, err := launch(folder)
	if err != nil {
		log.Fatal(err)
	}
	defer s.stop()
	os.Setenv("REDLOCK_URL", s.url())
	m.Run()
}

// server is a real Redis on a free loopback port.
type server struct {
	host        string // if it is not 127.0.0.1
	port, spare string
	folder      string
	arguments   []string
	process     *exec.Cmd
	exited      chan struct{}
}

// sparePort, as a server's argument, stands for a second free port.
const sparePort = "SPARE"

// orphanless makes a server die with the tests, where the system can.
var orphanless *syscall.SysProcAttr

func startServer(t *testing.T, arguments ...string) *server {
	t.Helper()
	s, err := launch(t.TempDir(), arguments...)
	must(t, err)
	t.Cleanup(s.stop)
	return s
}

// launch tries again if another process takes a port first.
func launch(folder string, arguments ...string) (s *server, err error) {
	for range 5 {
		s = &server{port: freePort(), spare: freePort(), folder: folder, arguments: slices.Clone(arguments)}
		if i := slices.Index(arguments, sparePort); i >= 0 {
			s.arguments[i] = s.spare
		}
		if err = s.start(); err == nil {
			break
		}
	}
	return s, err
}

func freePort() string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	defer free.Close()
	return strconv.Itoa(free.Addr().(*net.TCPAddr).Port)
}

var isReady = regexp.MustCompile("(?i)ready to accept connections|Sentinel ID is")

func (s *server) start() error {
	process := exec.Command(cmp.Or(os.Getenv("REDIS_SERVER"), "redis-server"),
		append(s.arguments, "--bind", cmp.Or(s.host, "127.0.0.1"), "--port", s.port, "--save", "")...)
	process.Dir, process.SysProcAttr = s.folder, orphanless
	output, err := process.StdoutPipe()
	if err == nil {
		err = process.Start()
	}
	if err != nil {
		return err
	}
	ready, exited := make(chan struct{}), make(chan struct{})
	s.process, s.exited = process, exited
	announce := sync.OnceFunc(func() { close(ready) })
	go func() {
		defer close(exited)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if isReady.MatchString(lines.Text()) {
				announce()
			}
		}
		_ = process.Wait()
	}()
	select {
	case <-ready:
		return nil
	case <-exited:
		return errors.New("the server did not start on port " + s.port)
	}
}

func (s *server) stop() {
	_ = s.process.Process.Kill()
	<-s.exited
}

func (s *server) address() string { return "127.0.0.1:" + s.port }
func (s *server) url() string     { return "redis://" + s.address() }

// try sends one command as another client would.
func (s *server) try(command ...string) (string, error) {
	reply, err := exec.Command("redis-cli", append([]string{"-e", "-p", s.port}, command...)...).CombinedOutput()
	return strings.TrimSpace(string(reply)), err
}

func (s *server) do(t *testing.T, command ...string) string {
	t.Helper()
	reply, err := s.try(command...)
	if err != nil {
		t.Fatalf("%s: %v: %s", command, err, reply)
	}
	return reply
}

func (s *server) has(t *testing.T, key string) bool {
	t.Helper()
	return s.do(t, "EXISTS", key) == "1"
}

func (s *server) ttl(t *testing.T, key string) time.Duration {
	t.Helper()
	left, err := time.ParseDuration(s.do(t, "PTTL", key) + "ms")
	must(t, err)
	return left
}

// proxy stands between a client and a server, and can hold up their traffic.
type proxy struct {
	address string
	flow    sync.RWMutex
	resume  func()
}

func startProxy(t *testing.T, s *server) *proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &proxy{address: listener.Addr().String(), resume: func() {}}
	t.Cleanup(func() {
		listener.Close()
		p.resume()
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", s.address())
			if err != nil {
				near.Close()
				continue
			}
			go p.pipe(near, far)
			go p.pipe(far, near)
		}
	}()
	return p
}

// stall holds up every byte until resume.
func (p *proxy) stall() {
	p.flow.Lock()
	p.resume = sync.OnceFunc(p.flow.Unlock)
}

func (p *proxy) pipe(from, to net.Conn) {
	defer to.Close()
	buffer := make([]byte, 4096)
	for {
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		p.flow.RLock()
		_, err = to.Write(buffer[:size])
		p.flow.RUnlock()
		if err != nil {
			return
		}
	}
}
