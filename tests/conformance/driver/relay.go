package main

import (
	"net"
	"sync"
)

// A relay passes loopback connections on to a server's unix socket. It keeps its port
// while the server restarts, and can hold traffic back without losing any.
type relay struct {
	listener net.Listener
	changed  *sync.Cond
	closed   gates
}

// gates says which traffic is held back.
type gates struct{ requests, replies bool }

func newRelay(socket string) (*relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &relay{listener: listener, changed: sync.NewCond(new(sync.Mutex))}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("unix", socket)
			if err != nil {
				client.Close()
				continue
			}
			go r.pass(client, server, &r.closed.requests)
			go r.pass(server, client, &r.closed.replies)
		}
	}()
	return r, nil
}

func (r *relay) pass(from, to net.Conn, closed *bool) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		length, err := from.Read(buffer)
		if err != nil {
			return
		}
		r.changed.L.Lock()
		for *closed {
			r.changed.Wait()
		}
		r.changed.L.Unlock()
		if _, err := to.Write(buffer[:length]); err != nil {
			return
		}
	}
}

func (r *relay) hold(closed gates) {
	r.changed.L.Lock()
	defer r.changed.L.Unlock()
	r.closed = closed
	r.changed.Broadcast()
}

func (r *relay) close() {
	r.listener.Close()
	r.hold(gates{})
}
