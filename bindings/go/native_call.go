//go:build cgo && !purego

package redlock

/*
#cgo noescape redlock_call_notify
#cgo nocallback redlock_call_notify
#include "native_call.h"
*/
import "C"

import (
	"context"
	"sync/atomic"
)

// driveMillis is how long a caller drives its own call: a round trip to a nearby Redis.
const driveMillis = 1

// traffic counts the calls that are with the library's thread. While there are
// any, it batches requests, and a caller that drove its own would only get in its
// way. Acquires are left out, since one that waits costs nothing.
var traffic atomic.Int64

// startCall makes a call with begin, which runs behind a gate. A lone goroutine
// drives its call for a moment, which spares two thread switches. What is not
// done by then is left to the library's thread.
func startCall(ctx context.Context, g gate, begin func(drive C.int64_t) C.outcome) call {
	drive, entered := C.int64_t(driveMillis), driving
	if traffic.Load() != 0 || !driving.tryEnter() {
		if err := g.enterBefore(ctx); err != nil {
			return failed(err)
		}
		drive, entered = C.NOT_DRIVEN, g
	}
	defer entered.leave()
	out := begin(drive)
	if out.status != C.REDLOCK_PENDING {
		return call{result: takeResult(out)}
	}
	left := &nativeCall{gate: g, native: out.call, finished: make(chan struct{})}
	if err := left.handOver(); err != nil {
		left.forget()
		C.redlock_call_free(left.native)
		return failed(err)
	}
	return call{pending: left}
}

func takeResult(out C.outcome) result {
	taken := result{listEnded: out.info == nil, wasHeld: bool(out.was_held), err: takeError(out.status, out.error)}
	if out.lock != nil {
		taken.lock = newNativeLock(out)
	}
	if out.info != nil {
		taken.infos = []Info{takeInfo(out.info)}
	}
	return taken
}

// A nativeCall is a request that the library's thread has.
type nativeCall struct {
	gate     gate
	native   *C.redlock_call
	tag      C.uint64_t
	finished chan struct{}
}

func (c *nativeCall) handOver() (err error) {
	c.count(1)
	if c.tag, err = events.expect(func() { close(c.finished) }); err != nil {
		return err
	}
	var cause *C.redlock_error
	status := C.redlock_call_notify(c.native, events.native, c.tag, &cause)
	return takeError(status, cause)
}

func (c *nativeCall) count(change int64) {
	if c.gate != acquiring {
		traffic.Add(change)
	}
}

func (c *nativeCall) done() <-chan struct{} { return c.finished }

// collect asks the library, whose event may be waiting for a busy scheduler. If the
// call succeeds between that and its cancellation, the library undoes it.
func (c *nativeCall) collect() (result, bool) {
	g := holding
	if !isClosed(c.finished) {
		g = c.gate
	}
	g.enter()
	defer g.leave()
	c.forget()
	out := C.advance(C.outcome{call: c.native}, 0)
	if out.status == C.REDLOCK_PENDING {
		C.redlock_call_free(c.native)
		return result{}, false
	}
	return takeResult(out), true
}

func (c *nativeCall) forget() {
	events.forget(c.tag)
	c.count(-1)
}
