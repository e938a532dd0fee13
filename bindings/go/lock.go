package redlock

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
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

func newLock(held handle, name string) *Lock {
	token, fence := held.identity()
	h := &hold{handle: held, name: name, token: token}
	h.fence.Store(fence)
	lock := &Lock{hold: h}
	// Abandoning may wait, and the program's other cleanups must not.
	lock.cleanup = runtime.AddCleanup(lock, func(h *hold) { go h.abandon() }, h)
	return lock
}

// Name returns the name; of several, the first that was given.
func (l *Lock) Name() string { return l.hold.name }

// Token returns the secret with which [Client.Adopt] takes over this lock.
func (l *Lock) Token() string { return l.hold.token }

// Fence returns the fence, or 0 without the option [Fence]. An upgrade raises it.
func (l *Lock) Fence() int64 { return l.hold.fence.Load() }

// A Key is the whole Redis key of one of a lock's names, with the URL's prefix.
type Key struct {
	Key   string
	Fence int64 // 0 without the option [Fence]
}

// Keys returns the key of each name with its present fence, sorted by key. It sends
// nothing, and a release does not change it.
func (l *Lock) Keys() []Key {
	return look(l, handle.keys, func(h *hold) []Key { return slices.Clone(h.last.keys) })
}

// Kind returns [KindExclusive] or [KindShared], as upgrades and downgrades have left
// it. It sends nothing, and a release does not change it.
func (l *Lock) Kind() Kind {
	return look(l, handle.kind, func(h *hold) Kind { return h.last.kind })
}

// Remaining returns how long the lock may still be relied on; 0 once it is lost
// or released. It sends nothing.
func (l *Lock) Remaining() time.Duration {
	return look(l, handle.remaining, func(*hold) time.Duration { return 0 })
}

// look reads the handle, or once that is closed, what the hold has kept of it.
func look[T any](l *Lock, read func(handle) T, recall func(*hold) T) T {
	defer runtime.KeepAlive(l)
	h := l.hold
	if !h.users.join() {
		return recall(h)
	}
	defer h.leave()
	return read(h.handle)
}

// Valid gives [ErrLost] and the reason if the lock is lost or released. It sends nothing.
func (l *Lock) Valid() error {
	defer runtime.KeepAlive(l)
	return l.hold.valid()
}

// Check is like [Lock.Valid], and Redis confirms that it has the token.
func (l *Lock) Check(ctx context.Context) error {
	return l.ask(ctx, check, 0)
}

// Extend makes the lock last ttl from now, and renewals ask for the same. It
// never revives a lost lock.
func (l *Lock) Extend(ctx context.Context, ttl time.Duration) error {
	if err := checkTTL(ttl); err != nil {
		return err
	}
	return l.ask(ctx, extend, ttl)
}

// Upgrade makes a shared hold exclusive with no gap, and waits until ctx ends for
// the other shares to go. It gives [ErrBusy] at once if one of them waits to upgrade
// too, and otherwise fails as [Client.Acquire] does. After any error but [ErrLost]
// it still has its share. An exclusive hold stays as it is.
func (l *Lock) Upgrade(ctx context.Context) error {
	return l.ask(ctx, upgrade, waitOf(ctx))
}

// TryUpgrade is like [Lock.Upgrade], but gives [ErrBusy] if there is another share.
func (l *Lock) TryUpgrade(ctx context.Context) error {
	return l.ask(ctx, upgrade, 0)
}

// Downgrade makes an exclusive hold the share that it was, or else a reader's, with
// no gap. Treat the lock as shared from the call on, even if that fails. A shared
// hold stays as it is.
func (l *Lock) Downgrade(ctx context.Context) error {
	return l.ask(ctx, downgrade, 0)
}

func (l *Lock) ask(ctx context.Context, what operation, span time.Duration) error {
	defer runtime.KeepAlive(l)
	if err := refuseBubble(); err != nil {
		return err
	}
	h := l.hold
	if !h.users.join() {
		return h.notHeld()
	}
	defer h.leave()
	if ctx.Err() != nil {
		return endedBy(ctx, nil)
	}
	request := h.handle.start(ctx, what, span)
	var err error
	if what != upgrade {
		err = request.finish(ctx)
	} else if err = request.finishWait(ctx, span); err == nil {
		_, fence := h.handle.identity()
		h.fence.Store(fence)
	}
	// Not by the error: that may match ErrLost through another lock's context.
	if err != nil {
		_ = h.notice()
	}
	return err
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
	if err := refuseBubble(); err != nil {
		return err
	}
	h := l.hold
	if !h.users.join() {
		return h.verdict()
	}
	deadline, timed := ctx.Deadline()
	timed = timed && ctx.Err() == nil
	h.letGo()
	request := h.handle.start(context.Background(), release, 0)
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
	err := request.finish(context.Background())
	if err == nil || errors.Is(err, ErrLost) {
		l.cleanup.Stop()
		l.hold.close(err)
	}
	return err
}

// Detach stops renewal, so that the lock lasts until its ttl ends or someone
// releases it. Give its token to whoever will call [Client.Adopt]. This Lock
// still works.
func (l *Lock) Detach() {
	defer runtime.KeepAlive(l)
	if h := l.hold; h.users.join() {
		defer h.leave()
		h.handle.detach()
	}
}

// Context returns a context for the work that the lock guards. If the lock is
// lost, it is cancelled and [context.Cause] matches [ErrLost]. For a ttl that
// runs out, that is before anyone else can acquire. A release cancels it too,
// with [context.Canceled]. It does not derive from the context of the acquire.
func (l *Lock) Context() context.Context {
	defer runtime.KeepAlive(l)
	if err := refuseBubble(); err != nil {
		refused, end := context.WithCancelCause(context.Background())
		end(asLoss(err))
		return refused
	}
	return l.hold.context()
}
