//go:build !cgo || purego

package redlock

import (
	"errors"
	"fmt"
	"runtime"
	"time"
)

// A pureCall is a request that the core has.
type pureCall struct {
	machine  *machine
	id       float64
	read     reader
	finished chan struct{}
	result
}

// A reader takes what a successful call has put, and the number that it ended with.
type reader func(call *pureCall, number float64)

// start makes a call with the export that begin calls, unless begin refuses to.
// read may be nil.
func (m *machine) start(begin func() (float64, error), read reader) call {
	c := &pureCall{machine: m, read: read, finished: make(chan struct{})}
	var refusal error
	if err := m.do(func() {
		if c.id, refusal = begin(); refusal == nil {
			m.calls[c.id] = c
		}
	}); err != nil {
		return failed(err)
	}
	if refusal != nil {
		return failed(refusal)
	}
	return call{pending: c}
}

func (c *pureCall) end(err error) {
	delete(c.machine.calls, c.id)
	c.err = err
	close(c.finished)
}

func (c *pureCall) done() <-chan struct{} { return c.finished }

func (c *pureCall) collect() (result, bool) {
	if !isClosed(c.finished) && c.cancel() {
		return result{}, false
	}
	if errors.Is(c.err, ErrUnavailable) {
		c.err = withOwnDelay(c.err)
	}
	return c.result, true
}

// cancel fails if the call has ended, which it may do until the machine is locked.
func (c *pureCall) cancel() (cancelled bool) {
	m := c.machine
	_ = m.do(func() {
		if cancelled = m.calls[c.id] != nil; cancelled {
			delete(m.calls, c.id)
			m.core.Xcancel(c.id)
		}
	})
	return cancelled
}

// longTurn is a wait for the CPU that is worth telling of.
const longTurn = 100 * time.Millisecond

// withOwnDelay says so if the program is short of CPU. Each step of opening a
// connection then waits for a turn, which the core takes for a slow server.
func withOwnDelay(err error) error {
	start := time.Now()
	runtime.Gosched()
	turn := time.Since(start).Round(time.Millisecond)
	if turn < longTurn {
		return err
	}
	return fmt.Errorf("%w; the delay may be this program's own, since its goroutines wait %v for a turn: "+
		"raise GOMAXPROCS or the URL's timeout", err, turn)
}
