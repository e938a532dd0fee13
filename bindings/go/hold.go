package redlock

// #include <redlock.h>
import "C"

import (
	"context"
	"sync"
)

// hold owns a C lock and the context that reports its loss. It is apart from
// Lock so that it can go on doing both once that is unreachable.
type hold struct {
	native *C.redlock_lock
	users  users
	name   string
	token  string
	fence  int64

	watchOnce sync.Once

	mu       sync.Mutex // never held in front of a gate: the event reader takes it
	ctx      *lockContext
	ended    error // the context's cause, kept even while there is no context
	tag      C.uint64_t
	watching bool  // the watch counts as a user, so the C lock lasts until it ends
	released error // what the final release gave
}

// leave frees the C lock after its last user. That sends nothing, since it is
// closed only once it is released, lost or detached.
func (h *hold) leave() {
	if h.users.leave() {
		h.free()
	}
}

func (h *hold) free() {
	holding.do(func() { C.redlock_lock_free(h.native) })
}

func (h *hold) detach() {
	holding.do(func() { C.redlock_lock_detach(h.native) })
}

// abandon gives up the handle and leaves the lock to its ttl.
func (h *hold) abandon() {
	if h.users.join() {
		defer h.leave()
		h.detach()
		h.users.close()
	}
}

// close records the result of the final release.
func (h *hold) close(result error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.released = result
	if result != nil && h.ctx == nil {
		h.ended = result
	}
	h.users.close()
}

func (h *hold) verdict() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.released
}

// notHeld is the error of a closed hold.
func (h *hold) notHeld() error {
	if err := h.verdict(); err != nil {
		return err
	}
	return fail(ErrLost, "lock %.120q is not held: it was released", h.name)
}

// loss asks the library, which judges by the clock. The caller is a user.
func (h *hold) loss() error {
	var cause *C.redlock_error
	status := C.redlock_lock_valid(h.native, &cause)
	return takeError(status, cause)
}

// valid also ends the context, which then never lags behind what a caller was told.
func (h *hold) valid() error {
	if !h.users.join() {
		return h.notHeld()
	}
	defer h.leave()
	return h.notice()
}

func (h *hold) notice() (err error) {
	holding.do(func() { err = h.loss() })
	if err != nil {
		h.end(err)
	}
	return err
}

// letGo ends the context ahead of a release, after which anyone may acquire.
func (h *hold) letGo() {
	h.mu.Lock()
	watching := h.watching
	h.mu.Unlock()
	if watching {
		_ = h.notice() // A loss that came first is the cause.
	}
	h.end(context.Canceled)
}

// end cancels the context and stops the watch. The first cause counts.
func (h *hold) end(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ended == nil {
		h.ended = cause
	}
	if h.ctx != nil {
		h.ctx.cancel(h.ended)
	}
	if h.watching {
		h.watching = false
		events.forget(h.tag)
		if h.users.leave() {
			go h.free()
		}
	}
}

func (h *hold) context() context.Context {
	h.watchOnce.Do(func() {
		var err error
		holding.do(func() { err = h.watch() })
		if err != nil {
			h.end(err)
		}
	})
	return h.ctx
}

// watch makes the context, and returns why it must end at once, if it must.
func (h *hold) watch() (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ctx = &lockContext{hold: h}
	h.ctx.Context, h.ctx.cancel = context.WithCancelCause(context.Background())
	if h.ended != nil {
		return h.ended
	}
	if h.watching = h.users.join(); !h.watching {
		return context.Canceled
	}
	if err = h.loss(); err != nil {
		return err
	}
	if h.tag, err = events.expect(h.onLoss); err == nil {
		var cause *C.redlock_error
		status := C.redlock_lock_notify(h.native, events.native, h.tag, &cause)
		err = takeError(status, cause)
	}
	if err != nil {
		// Nothing could tell the work of a loss, so it must not start.
		return &failure{err.Error(), []error{ErrLost, err}}
	}
	return nil
}

// onLoss runs on the event reader, which passes no gate.
func (h *hold) onLoss() {
	if err := h.watchedLoss(); err != nil {
		h.end(err)
	}
}

// watchedLoss works on an abandoned hold too, which only the watch keeps alive.
func (h *hold) watchedLoss() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.watching {
		return nil
	}
	return h.loss()
}

type lockContext struct {
	context.Context
	cancel context.CancelCauseFunc
	hold   *hold
}

// Err consults the clock, since the event of a loss may still be on its way, as
// it is when a paused process resumes.
func (c *lockContext) Err() error {
	if err := c.Context.Err(); err != nil {
		return err
	}
	holding.do(c.hold.onLoss)
	return c.Context.Err()
}

// String keeps the token out of a log that prints the context.
func (c *lockContext) String() string { return "redlock.Lock.Context" }
