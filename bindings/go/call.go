package redlock

/*
#cgo noescape redlock_call_notify
#cgo nocallback redlock_call_notify
#include <redlock.h>

typedef struct {
	redlock_status status;
	redlock_lock *lock;
	redlock_error *error;
} outcome;

// Frees the call if it is done. Returning by value keeps Go from allocating.
static outcome advance(redlock_call *call, int64_t wait_ms) {
	outcome out;
	out.status = redlock_call_wait(call, wait_ms, &out.lock, &out.error);
	if (out.status != REDLOCK_PENDING) redlock_call_free(call);
	return out;
}
*/
import "C"

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// How long a caller drives its own call: a round trip to a nearby Redis.
	driveMillis = 1
	// How long past a deadline an answer is still awaited.
	grace = 100 * time.Millisecond
)

// traffic counts the calls that are with the library's thread. While there are
// any, it batches requests, and a caller that drove its own would only get in its
// way. Acquires are left out, since one that waits costs nothing.
var traffic atomic.Int64

// A call is a request to the library. Its goroutine drives it for a moment,
// which spares two thread switches, and then leaves it to the library's thread.
type call struct {
	gate    gate
	native  *C.redlock_call // nil once lock and err are the result
	started bool
	tag     C.uint64_t
	done    chan struct{}
	lock    *C.redlock_lock
	err     error
}

// start makes the call with begin, which runs behind a gate.
func (c *call) start(ctx context.Context, begin func() (*C.redlock_call, error)) {
	if ctx.Err() == nil && traffic.Load() == 0 && driving.tryEnter() {
		defer driving.leave()
		if c.native, c.err = begin(); c.err == nil {
			c.started = true
			c.advance(driveMillis)
		}
	} else if c.err = c.gate.enterBefore(ctx); c.err == nil {
		defer c.gate.leave()
		c.native, c.err = begin()
		c.started = c.err == nil
	}
	if c.native == nil {
		return
	}
	if c.err = c.handOver(); c.err != nil {
		c.free()
	}
}

func (c *call) advance(waitMillis C.int64_t) {
	if out := C.advance(c.native, waitMillis); out.status != C.REDLOCK_PENDING {
		c.native, c.lock, c.err = nil, out.lock, takeError(out.status, out.error)
	}
}

func (c *call) handOver() (err error) {
	c.count(1)
	done := make(chan struct{})
	c.done = done
	if c.tag, err = events.expect(func() { close(done) }); err != nil {
		return err
	}
	var cause *C.redlock_error
	status := C.redlock_call_notify(c.native, events.native, c.tag, &cause)
	return takeError(status, cause)
}

// free cancels the call. The library releases a lock that it had just won.
func (c *call) free() {
	events.forget(c.tag)
	C.redlock_call_free(c.native)
	c.native = nil
	c.count(-1)
}

func (c *call) count(change int64) {
	if c.gate != acquiring {
		traffic.Add(change)
	}
}

// wait says whether the call got its result before stop was closed.
func (c *call) wait(stop <-chan struct{}) bool {
	if c.native == nil {
		return true
	}
	select {
	case <-c.done:
	case <-stop:
		if !c.isDone() {
			return false
		}
	}
	holding.do(func() { c.advance(0) })
	c.count(-1)
	return true
}

func (c *call) isDone() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *call) waitFor(limit time.Duration) bool {
	if c.native == nil {
		return true
	}
	timer, stop := context.WithTimeout(context.Background(), limit)
	defer stop()
	return c.wait(timer.Done())
}

func (c *call) cancel(ctx context.Context) {
	c.gate.do(c.free)
	c.err = unanswered(ctx)
}
