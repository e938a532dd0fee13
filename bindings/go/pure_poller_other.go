//go:build (!cgo || purego) && !unix

package redlock

import "net"

// readsWait says whether a poller's read waits for bytes.
const readsWait = true

// A poller here cannot use a socket without waiting, so it leaves all of that to
// the stream's own goroutines.
type poller struct{ conn net.Conn }

func newPoller(conn net.Conn) (*poller, error) { return &poller{conn}, nil }

func (p *poller) read(buffer []byte) (int, error) { return p.conn.Read(buffer) }
func (p *poller) write([]byte) int                { return 0 }

func (p *poller) watch(drain func() bool) {
	for !drain() {
	}
}
