//go:build !cgo || purego

package redlock

import (
	"context"
	"net"
	"os"
	"strconv"
	"sync"
	"time"
)

// dial takes a host and its port, or a Unix socket and -1. It tries all of a host's
// addresses at once, as the library does: Go's dialer would stay on a silent one.
func dial(ctx context.Context, place string, port int) (net.Conn, error) {
	dialer := net.Dialer{KeepAlive: time.Minute}
	if port < 0 {
		return dialer.DialContext(ctx, "unix", place)
	}
	addresses, err := net.DefaultResolver.LookupIPAddr(ctx, place)
	if err != nil {
		return nil, err
	}
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts, over := make(chan attempt), make(chan struct{})
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer close(over)
	for _, address := range addresses {
		go func() {
			conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(address.String(), strconv.Itoa(port)))
			select {
			case attempts <- attempt{conn, err}:
			case <-over:
				if err == nil {
					conn.Close()
				}
			}
		}()
	}
	last := attempt{err: &net.DNSError{Name: place, Err: "the name has no address"}}
	for range addresses {
		if last = <-attempts; last.err == nil {
			break
		}
	}
	return last.conn, last.err
}

// errNothingYet is temporary, so TLS keeps its place in a record.
var errNothingYet = os.ErrDeadlineExceeded

// A socket is an ordinary connection until start. From then on Write only gathers
// bytes, for flush or for the writer's goroutine, and Read is the poller's.
type socket struct {
	net.Conn
	poller *poller
	ready  chan struct{} // wakes the writer

	mu      sync.Mutex
	unsent  []byte
	writing bool // the writer has bytes, which must go first
}

func (s *socket) start(ctx context.Context) (err error) {
	if s.poller, err = newPoller(s.Conn); err == nil {
		s.ready = make(chan struct{}, 1)
		go s.write(ctx)
	}
	return err
}

func (s *socket) Read(buffer []byte) (int, error) {
	if s.poller == nil {
		return s.Conn.Read(buffer)
	}
	return s.poller.read(buffer)
}

func (s *socket) Write(bytes []byte) (int, error) {
	if s.poller == nil {
		return s.Conn.Write(bytes)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsent = append(s.unsent, bytes...)
	return len(bytes), nil
}

// flush writes what fits without waiting, and leaves the rest to the writer.
func (s *socket) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writing || len(s.unsent) == 0 {
		return
	}
	written := s.poller.write(s.unsent)
	if s.unsent = append(s.unsent[:0], s.unsent[written:]...); len(s.unsent) > 0 {
		s.wakeWriter()
	}
}

func (s *socket) wakeWriter() {
	select {
	case s.ready <- struct{}{}:
	default:
	}
}

// write leaves a failure to the reader, which first gets whatever the server said
// before it hung up.
func (s *socket) write(ctx context.Context) {
	var batch []byte
	for {
		select {
		case <-s.ready:
		case <-ctx.Done():
			return
		}
		for batch = s.swap(batch); len(batch) > 0; batch = s.swap(batch) {
			if _, err := s.Conn.Write(batch); err != nil {
				return
			}
		}
	}
}

// swap takes the unsent bytes, and leaves a spent buffer in their place.
func (s *socket) swap(spent []byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	batch := s.unsent
	s.unsent, s.writing = spent[:0], len(batch) > 0
	return batch
}
