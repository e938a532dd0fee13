package redlock

/*
#cgo noescape redlock_release_start
#cgo nocallback redlock_release_start
#cgo noescape redlock_lock_token
#cgo nocallback redlock_lock_token
#include <redlock.h>
*/
import "C"

import (
	"context"
	"errors"
	"math"
	"runtime"
	"time"
)

// A Lock is an acquired lock.
//
// One that is garbage-collected stops renewing and lasts until its ttl ends. It
// is not released, since the work that it guards may still be running. A
// deferred [Lock.Release] keeps it reachable; its [Lock.Context] does not.
type Lock struct {
	hold    *hold
	cleanup runtime.Cleanup
}

func newLock(native *C.redlock_lock, name string) *Lock {
	h := &hold{native: native, name: name}
	holding.do(func() {
		var size C.size_t
		token := C.redlock_lock_token(native, &size)
		h.token, h.fence = C.GoStringN(token, C.int(size)), int64(C.redlock_lock_fence(native))
	})
	lock := &Lock{hold: h}
	// Abandoning may wait, and the program's other cleanups must not.
	lock.cleanup = runtime.AddCleanup(lock, func(h *hold) { go h.abandon() }, h)
	return lock
}

// Name returns the name; of several, the first that was given.
func (l *Lock) Name() string { return l.hold.name }

// Token returns the secret with which [Client.Adopt] takes over this lock.
func (l *Lock) Token() string { return l.hold.token }

// Fence returns the fence, or 0 without the option [Fence].
func (l *Lock) Fence() int64 { return l.hold.fence }

// Remaining returns how long the lock may still be relied on; 0 once it is lost
// or released. It sends nothing.
func (l *Lock) Remaining() time.Duration {
	defer runtime.KeepAlive(l)
	h := l.hold
	if !h.users.join() {
		return 0
	}
	defer h.leave()
	holding.enter()
	defer holding.leave()
	return duration(C.redlock_lock_remaining_ms(h.native))
}

// Valid gives [ErrLost] and the reason if the lock is lost or released. It sends nothing.
func (l *Lock) Valid() error {
	defer runtime.KeepAlive(l)
	return l.hold.valid()
}

// Check is like [Lock.Valid], and Redis confirms that it has the token.
func (l *Lock) Check(ctx context.Context) error {
	return l.ask(ctx, func(native **C.redlock_call, cause **C.redlock_error) C.redlock_status {
		return C.redlock_check_start(l.hold.native, native, cause)
	})
}

// Extend makes the lock last ttl from now, and renewals ask for the same. It
// never revives a lost lock.
func (l *Lock) Extend(ctx context.Context, ttl time.Duration) error {
	ttlMs, err := ttlMillis(ttl)
	if err != nil {
		return err
	}
	return l.ask(ctx, func(native **C.redlock_call, cause **C.redlock_error) C.redlock_status {
		return C.redlock_extend_start(l.hold.native, ttlMs, native, cause)
	})
}

func (l *Lock) ask(ctx context.Context, begin func(**C.redlock_call, **C.redlock_error) C.redlock_status) error {
	defer runtime.KeepAlive(l)
	h := l.hold
	if !h.users.join() {
		return h.notHeld()
	}
	defer h.leave()
	request := call{gate: holding}
	request.start(ctx, func() (native *C.redlock_call, err error) {
		var cause *C.redlock_error
		status := begin(&native, &cause)
		return native, takeError(status, cause)
	})
	if !request.wait(ctx.Done()) {
		request.cancel(ctx)
	}
	// Not by the error: that may match ErrLost through another lock's context.
	if request.err != nil {
		_ = h.valid()
	}
	return request.err
}

// Release frees the lock and wakes the next waiter. It gives [ErrLost] if the
// lock did not last until now. After [ErrUnavailable] it may be called again,
// and is also retried in the background. After a success it does nothing.
//
// No context stops a release, not even one that has already ended. If ctx has
// a deadline still to come, Release returns at most 100 ms after it, and the
// release goes on. Otherwise it waits for up to the URL's timeout.
func (l *Lock) Release(ctx context.Context) error {
	defer runtime.KeepAlive(l)
	h := l.hold
	if !h.users.join() {
		return h.verdict()
	}
	deadline, timed := ctx.Deadline()
	timed = timed && ctx.Err() == nil
	h.letGo()
	request := call{gate: holding}
	request.start(context.Background(), func() (native *C.redlock_call, err error) {
		var cause *C.redlock_error
		status := C.redlock_release_start(h.native, &native, &cause)
		return native, takeError(status, cause)
	})
	if timed && !request.waitFor(min(time.Until(deadline), math.MaxInt64-grace)+grace) {
		go l.finishRelease(request)
		return &failure{
			"redlock: Redis did not answer by the deadline; the release goes on in the background",
			[]error{ErrUnavailable, context.DeadlineExceeded},
		}
	}
	return l.finishRelease(request)
}

func (l *Lock) finishRelease(request call) error {
	defer l.hold.leave()
	request.wait(nil)
	if request.err == nil || errors.Is(request.err, ErrLost) {
		l.cleanup.Stop()
		l.hold.close(request.err)
	}
	return request.err
}

// Detach stops renewal, so that the lock lasts until its ttl ends or someone
// releases it. Give its token to whoever will call [Client.Adopt]. This Lock
// still works.
func (l *Lock) Detach() {
	defer runtime.KeepAlive(l)
	if h := l.hold; h.users.join() {
		defer h.leave()
		h.detach()
	}
}

// Context returns a context for the work that the lock guards. If the lock is
// lost, it is cancelled and [context.Cause] matches [ErrLost]. For a ttl that
// runs out, that is before anyone else can acquire. A release cancels it too,
// with [context.Canceled]. It does not derive from the context of the acquire.
func (l *Lock) Context() context.Context {
	defer runtime.KeepAlive(l)
	return l.hold.context()
}
