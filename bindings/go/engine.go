package redlock

import (
	"context"
	"time"
)

// An engine runs the core for one client. The build chooses one of two: the
// files native_*.go call the library through cgo, and pure_*.go run the core's
// WebAssembly, translated to Go. Each has a function newEngine.
//
// Nothing is used after its free. Handles, calls and cursors outlive their engine.
type engine interface {
	acquire(ctx context.Context, name string, ttl, wait time.Duration, chosen *choices) call
	adopt(ctx context.Context, name, token string, chosen *choices) call
	inspect(ctx context.Context, name string) call
	forceRelease(ctx context.Context, name string, foreign bool) call
	forceReleaseHolder(ctx context.Context, name, host string, pid uint32) call
	list(prefix string, foreign bool) (cursor, error)
	counters() Counters
	observe(ctx context.Context) (feed, error)
	// free waits a moment for cancelled calls to be cleaned up.
	free()
}

// A feed delivers events until its context has ended and its queue is empty. It
// is called once.
type feed func(deliver func(Event))

// forever is the wait that has no limit.
const forever = -time.Millisecond

// A handle is an engine's side of a lock.
type handle interface {
	// identity is as of the acquire, or of the last upgrade.
	identity() (token string, fence int64)
	keys() []Key
	kind() Kind
	start(ctx context.Context, what operation, span time.Duration) call
	remaining() time.Duration
	// loss judges by the clock, and sends nothing.
	loss() error
	// watch reports a loss to a function that does not wait. It is called once.
	watch(lost func(error)) error
	detach()
	free()
}

// An operation is a request about a lock that is held.
type operation int

const (
	release operation = iota
	check
	extend  // to a ttl of span
	upgrade // waiting for span
	downgrade
)

// A cursor walks over locks, one call at a time.
type cursor interface {
	next(ctx context.Context) call
	free()
}

// A pending request goes on in the background until it is collected.
type pending interface {
	done() <-chan struct{}
	// collect gives the result, or else cancels the request and says false. A result
	// is final: a lock in it is held, at-least time and all, so it must reach the caller.
	collect() (result, bool)
}

// A result has what its kind of request gives, or an error.
type result struct {
	lock      handle
	infos     []Info
	listEnded bool
	wasHeld   bool
	err       error
}

// grace is how long past a deadline an answer is still awaited.
const grace = 100 * time.Millisecond

// A call is a request that is pending, or else its result.
type call struct {
	pending pending
	result
}

func failed(err error) call { return call{result: result{err: err}} }

// wait says whether the call is done before stop is closed.
func (c *call) wait(stop <-chan struct{}) bool {
	if c.pending == nil {
		return true
	}
	select {
	case <-c.pending.done():
		return true
	case <-stop:
		return isClosed(c.pending.done())
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func (c *call) waitFor(limit time.Duration) bool {
	if c.pending == nil {
		return true
	}
	timer, stop := context.WithTimeout(context.Background(), limit)
	defer stop()
	return c.wait(timer.Done())
}

// finish waits for the result, or cancels the call when ctx ends.
func (c *call) finish(ctx context.Context) error {
	c.wait(ctx.Done())
	return c.collect(ctx)
}

// collect takes the result. A call that has none yet is cancelled, since ctx has ended.
func (c *call) collect(ctx context.Context) error {
	if c.pending != nil {
		var answered bool
		if c.result, answered = c.pending.collect(); !answered {
			c.err = unanswered(ctx)
		}
		c.pending = nil
	}
	return c.err
}
