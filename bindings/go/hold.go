package redlock

import (
	"context"
	"sync"
	"sync/atomic"
)

// hold owns a handle and the context that reports its loss. It is apart from
// Lock so that it can go on doing both once that is unreachable.
type hold struct {
	handle handle
	users  users
	name   string
	token  string
	fence  atomic.Int64

	watchOnce sync.Once

	// Written once, before users is closed. Keeping the handle instead would keep
	// a closed client's connections open until the Lock is collected.
	last struct {
		once sync.Once
		keys []Key
		kind Kind
	}

	mu       sync.Mutex // never held while calling the handle, whose report of a loss takes it
	ctx      *lockContext
	ended    error // the context's cause, kept even while there is no context
	watching bool  // the watch counts as a user, so the handle lasts until it ends
	released error // what the final release gave
}

// leave frees the handle after its last user. That sends nothing, since it is
// closed only once it is released, lost or detached.
func (h *hold) leave() {
	if h.users.leave() {
		h.handle.free()
	}
}

// abandon gives up the handle and leaves the lock to its ttl.
func (h *hold) abandon() {
	if h.users.join() {
		defer h.leave()
		h.handle.detach()
		h.users.close()
	}
}

// close records the result of the final release. The caller is a user.
func (h *hold) close(result error) {
	h.last.once.Do(func() { h.last.keys, h.last.kind = h.handle.keys(), h.handle.kind() })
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

// valid also ends the context, which then never lags behind what a caller was told.
func (h *hold) valid() error {
	if !h.users.join() {
		return h.notHeld()
	}
	defer h.leave()
	return h.notice()
}

// notice ends the context if the lock is lost. The caller is a user.
func (h *hold) notice() error {
	err := h.handle.loss()
	if err != nil {
		h.end(err)
	}
	return err
}

// letGo ends the context ahead of a release, after which anyone may acquire.
func (h *hold) letGo() {
	h.noticeIfWatched() // A loss that came first is the cause.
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
		if h.users.leave() {
			go h.handle.free()
		}
	}
}

func (h *hold) context() context.Context {
	h.watchOnce.Do(func() {
		if err := h.watch(); err != nil {
			h.end(err)
		}
	})
	return h.ctx
}

// watch makes the context, and returns why it must end at once, if it must.
func (h *hold) watch() error {
	if err := h.makeContext(); err != nil {
		return err
	}
	defer h.leave()
	if err := h.handle.loss(); err != nil {
		return err
	}
	if err := h.handle.watch(h.end); err != nil {
		// Nothing could tell the work of a loss, so it must not start.
		return asLoss(err)
	}
	return nil
}

// makeContext, if it succeeds, has joined for the watch and for its caller.
func (h *hold) makeContext() error {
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
	h.users.add()
	return nil
}

// noticeIfWatched works on an abandoned hold too, which only the watch keeps alive.
func (h *hold) noticeIfWatched() {
	h.mu.Lock()
	watching := h.watching
	if watching {
		h.users.add()
	}
	h.mu.Unlock()
	if watching {
		defer h.leave()
		_ = h.notice()
	}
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
	c.hold.noticeIfWatched()
	return c.Context.Err()
}

// String keeps the token out of a log that prints the context.
func (c *lockContext) String() string { return "redlock.Lock.Context" }
