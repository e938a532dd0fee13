package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A server is a real Redis that keeps nothing on disk. The driver reaches it by its unix
// socket. Runners reach it through the relay, or with TLS on a port of its own.
type server struct {
	*process
	folder, socket  string
	scheme, address string
	arguments       []string
	relay           *relay
	releasePort     func()
	// It stays logged in, whatever a scenario does to passwords.
	connection net.Conn
	replies    *bufio.Reader
}

// newServer takes Redis's settings as NAME=VALUE, and tls=FILE for a key and its certificates.
func newServer(parent string, settings []string) (_ *server, err error) {
	s := &server{scheme: "redis://", releasePort: func() {}}
	if s.folder, err = os.MkdirTemp(parent, ""); err != nil {
		return nil, err
	}
	s.socket = filepath.Join(s.folder, "socket")
	if s.relay, err = newRelay(s.socket); err != nil {
		return nil, err
	}
	s.address = s.relay.listener.Addr().String()
	s.arguments = []string{"--port", "0", "--bind", "127.0.0.1", "--unixsocket", s.socket, "--dir", s.folder, "--save", "", "--tls-auth-clients", "no"}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		if name != "tls" {
			s.arguments = append(s.arguments, "--"+name, value)
			continue
		}
		if s.address, s.releasePort, err = reservePort(); err != nil {
			return nil, err
		}
		_, port, _ := strings.Cut(s.address, ":")
		s.scheme, s.arguments = "rediss://", append(s.arguments, "--tls-port", port, "--tls-cert-file", value, "--tls-key-file", value)
	}
	return s, s.start()
}

// reservePort binds a port and does not listen. Linux then gives it to nobody who asks for
// a free one, yet lets a server that names it, with SO_REUSEADDR, listen there.
func reservePort() (address string, release func(), err error) {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return "", nil, err
	}
	release = func() { syscall.Close(socket) }
	err = cmp.Or(
		syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
		syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}),
	)
	bound, unnamed := syscall.Getsockname(socket)
	if err = cmp.Or(err, unnamed); err != nil {
		release()
		return "", nil, err
	}
	return fmt.Sprint("127.0.0.1:", bound.(*syscall.SockaddrInet4).Port), release, nil
}

func (s *server) start() (err error) {
	if s.connection != nil {
		s.connection.Close()
	}
	program := cmp.Or(os.Getenv("REDIS_SERVER"), "redis-server")
	if s.process, err = spawn(exec.Command(program, s.arguments...), s.folder); err != nil {
		return err
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if s.connection, err = net.Dial("unix", s.socket); err == nil {
			s.replies = bufio.NewReader(s.connection)
			_, err = s.query("PING")
			return err
		}
		select {
		case <-s.exited:
			return fmt.Errorf("%s ended: %s", program, s.printed())
		case <-time.After(5 * time.Millisecond):
		}
	}
	s.kill()
	return err
}

func (s *server) close() {
	s.kill()
	s.relay.close()
	s.releasePort()
	if s.connection != nil {
		s.connection.Close()
	}
}

// query gives nothing for nil, and joins an array with commas.
func (s *server) query(words ...string) (string, error) {
	request := fmt.Appendf(nil, "*%d\r\n", len(words))
	for _, word := range words {
		request = fmt.Appendf(request, "$%d\r\n%s\r\n", len(word), word)
	}
	if err := s.connection.SetDeadline(time.Now().Add(patience)); err != nil {
		return "", err
	}
	if _, err := s.connection.Write(request); err != nil {
		return "", err
	}
	return readValue(s.replies)
}

func readValue(replies *bufio.Reader) (string, error) {
	head, err := replies.ReadString('\n')
	if err != nil {
		return "", err
	}
	text := strings.TrimSuffix(head[1:], "\r\n")
	length, _ := strconv.Atoi(text)
	switch {
	case head[0] == '-':
		return "", errors.New(text)
	case head[0] == '+' || head[0] == ':':
		return text, nil
	case length < 0:
		return "", nil
	case head[0] == '$':
		value := make([]byte, length+len("\r\n"))
		_, err = io.ReadFull(replies, value)
		return string(value[:length]), err
	}
	items := make([]string, length)
	for i := range items {
		if items[i], err = readValue(replies); err != nil {
			return "", err
		}
	}
	return strings.Join(items, ","), nil
}
