package redlock_test

import (
	"bufio"
	"cmp"
	"errors"
	"log"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// TestMain starts the server that the examples use.
func TestMain(m *testing.M) {
	s, err := launch()
	if err != nil {
		log.Fatal(err)
	}
	defer s.stop()
	os.Setenv("REDLOCK_URL", s.url())
	m.Run()
}

// server is a real Redis on a free loopback port.
type server struct {
	port    string
	process *exec.Cmd
	exited  chan struct{}
}

func startServer(t *testing.T) *server {
	t.Helper()
	s, err := launch()
	must(t, err)
	t.Cleanup(s.stop)
	return s
}

// launch tries again if another process takes the port first.
func launch() (s *server, err error) {
	for range 5 {
		var free net.Listener
		if free, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			break
		}
		s = &server{port: strconv.Itoa(free.Addr().(*net.TCPAddr).Port)}
		free.Close()
		if err = s.start(); err == nil {
			break
		}
	}
	return s, err
}

func (s *server) start() error {
	process := exec.Command(cmp.Or(os.Getenv("REDIS_SERVER"), "redis-server"),
		"--bind", "127.0.0.1", "--port", s.port, "--save", "")
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := process.StdoutPipe()
	if err == nil {
		err = process.Start()
	}
	if err != nil {
		return err
	}
	ready, exited := make(chan struct{}), make(chan struct{})
	s.process, s.exited = process, exited
	go func() {
		defer close(exited)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if strings.Contains(lines.Text(), "Ready to accept connections") {
				close(ready)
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

// do sends one command as another client would.
func (s *server) do(t *testing.T, command ...string) string {
	t.Helper()
	reply, err := exec.Command("redis-cli", append([]string{"-e", "-p", s.port}, command...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", command, err, reply)
	}
	return strings.TrimSpace(string(reply))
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
