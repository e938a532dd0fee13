//go:build (!cgo || purego) && unix

package redlock

import (
	"io"
	"net"
	"os"
	"syscall"
)

// readsWait says whether a poller's read waits for bytes.
const readsWait = false

// A poller reads and writes a socket without waiting, from any goroutine. It takes
// one read and one write at a time.
type poller struct {
	raw            syscall.RawConn
	reader, writer func([]byte) (int, error)
}

func newPoller(conn net.Conn) (*poller, error) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	return &poller{raw, direct(raw, syscall.Read), direct(raw, syscall.Write)}, err
}

// direct makes a system call on the socket with no allocation, and without the lock
// that a goroutine holds while it waits for the socket.
func direct(raw syscall.RawConn, call func(int, []byte) (int, error)) func([]byte) (int, error) {
	var (
		bytes []byte
		size  int
		err   error
	)
	attempt := func(fd uintptr) {
		for err = syscall.EINTR; err == syscall.EINTR; {
			size, err = call(int(fd), bytes)
		}
	}
	return func(next []byte) (int, error) {
		bytes = next
		if closed := raw.Control(attempt); closed != nil {
			return 0, closed
		}
		return max(size, 0), err
	}
}

func (p *poller) read(buffer []byte) (int, error) {
	switch size, err := p.reader(buffer); {
	case err == syscall.EAGAIN:
		return 0, errNothingYet
	case size == 0 && err == nil:
		return 0, io.EOF
	default:
		return size, os.NewSyscallError("read", err)
	}
}

// write says how much has gone. The next to use the socket meets any error.
func (p *poller) write(bytes []byte) int {
	size, _ := p.writer(bytes)
	return size
}

// watch calls drain whenever there may be more to read, until that says that the
// stream has ended or the socket is closed.
func (p *poller) watch(drain func() bool) {
	_ = p.raw.Read(func(uintptr) bool { return drain() })
}
