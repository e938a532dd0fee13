//go:build !cgo || purego

package redlock

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
)

// A stream is a connection that the core asked for. One goroutine opens and reads
// it, and another writes it, so that neither the core nor a caller ever blocks.
type stream struct {
	machine *machine
	id      float64
	close   context.CancelFunc

	// These are set once it is open, with the machine locked.
	socket *socket
	conn   net.Conn // the socket, or TLS over it

	reading sync.Mutex // held until the core has what was read; locked before the machine
	buffer  []byte
	ended   bool
}

// openStream takes a host and its port, or a Unix socket and -1.
func openStream(m *machine, id float64, place string, port int, secure bool) *stream {
	ctx, cancel := context.WithCancel(context.Background())
	s := &stream{machine: m, id: id, close: cancel, buffer: make([]byte, 16<<10)}
	go func() {
		if err := s.open(ctx, place, port, secure); err != nil {
			s.report(err)
			return
		}
		s.socket.poller.watch(s.drain)
	}()
	return s
}

// open has no deadline: the core keeps those.
func (s *stream) open(ctx context.Context, place string, port int, secure bool) error {
	dialled, err := dial(ctx, place, port)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { dialled.Close() })
	m, bare := s.machine, &socket{Conn: dialled}
	conn := net.Conn(bare)
	if secure && port >= 0 {
		if conn, err = m.tls.secure(bare, place); err != nil {
			return err
		}
	}
	if err := bare.start(ctx); err != nil {
		return err
	}
	return m.do(func() {
		s.socket, s.conn = bare, conn
		m.core.Xconnected(s.id)
	})
}

// report tells the core why the stream has ended.
func (s *stream) report(err error) {
	m := s.machine
	_ = m.do(func() {
		m.push(err.Error())
		m.core.Xbroken(s.id, flag(errors.As(err, new(tlsFailure))))
	})
}

// send spares a lone caller the switch to the writer, which gathers those of many.
func (s *stream) send(bytes []byte, alone bool) {
	_, _ = s.conn.Write(bytes) // Only TLS can fail here, after an error that a read has met.
	if alone {
		s.socket.flush()
	} else {
		s.socket.wakeWriter()
	}
}

// drain gives the core all that has come, and says whether the stream has ended.
func (s *stream) drain() bool {
	for {
		if more, ended := s.read(); !more {
			return ended
		}
	}
}

// catchUpReads keeps a server that never pauses from holding up every timeout.
const catchUpReads = 64

// catchUp does what the open stream's goroutines would have done by now, had the
// scheduler run them.
func (s *stream) catchUp() {
	s.socket.flush()
	for left, more := catchUpReads, !readsWait; more && left > 0; left-- {
		more, _ = s.read()
	}
}

func (s *stream) read() (more, ended bool) {
	s.reading.Lock()
	defer s.reading.Unlock()
	if s.ended {
		return false, true
	}
	size, err := s.conn.Read(s.buffer)
	if m := s.machine; size > 0 {
		_ = m.do(func() {
			if start := m.core.Xreceive(s.id, int32(size)); start != 0 {
				copy(m.bytes(start, int32(size)), s.buffer)
			}
		})
	}
	switch {
	case err == nil, err == errNothingYet:
		return err == nil, false
	case err == io.EOF:
		err = errors.New("the server closed it")
	case isAlert(err):
		err = explain(err)
	}
	s.ended = true
	s.report(err)
	return false, true
}
