package main

import (
	"bytes"
	"net"
	"sync/atomic"
	"time"

	"github.com/tidwall/redcon"
	"golang.org/x/sys/unix"
)

// A proxy counts the requests on their way to a server, and can delay both directions.
type proxy struct {
	url      string
	oneWay   time.Duration
	requests atomic.Int64
}

func (b *bench) proxy(to *server, roundTrip time.Duration) *proxy {
	listener := listen()
	b.cleanups = append(b.cleanups, func() { listener.Close() })
	p := &proxy{url: "redis://" + listener.Addr().String(), oneWay: roundTrip / 2}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := net.Dial("tcp", to.address)
			if err != nil {
				client.Close()
				continue
			}
			go p.relay(upstream, p.requestsFrom(client))
			go p.relay(client, bytesFrom(upstream))
		}
	}()
	return p
}

// during gives the number of requests that pass while a step runs.
func (p *proxy) during(step func()) float64 {
	before := p.requests.Load()
	step()
	return float64(p.requests.Load() - before)
}

func (p *proxy) requestsFrom(client net.Conn) func() ([]byte, error) {
	reader := redcon.NewReader(client)
	return func() (raw []byte, err error) {
		requests, err := reader.ReadCommands()
		p.requests.Add(int64(len(requests)))
		for _, request := range requests {
			raw = append(raw, request.Raw...)
		}
		return raw, err
	}
}

func bytesFrom(conn net.Conn) func() ([]byte, error) {
	buffer := make([]byte, 16<<10)
	return func() ([]byte, error) {
		n, err := conn.Read(buffer)
		return bytes.Clone(buffer[:n]), err
	}
}

// relay keeps reading while earlier data is delayed, as a network does.
func (p *proxy) relay(to net.Conn, read func() ([]byte, error)) {
	type packet struct {
		data []byte
		due  time.Duration
	}
	wire := make(chan packet, 256)
	go func() {
		defer close(wire)
		for data, err := read(); err == nil; data, err = read() {
			wire <- packet{data, now() + p.oneWay}
		}
	}()
	defer to.Close()
	for packet := range wire {
		// Go's own timers round up to a millisecond.
		for now() < packet.due {
			due := unix.NsecToTimespec(int64(packet.due))
			_ = unix.ClockNanosleep(unix.CLOCK_MONOTONIC, unix.TIMER_ABSTIME, &due, nil)
		}
		_, _ = to.Write(packet.data) // The other direction sees a closed connection too.
	}
}
