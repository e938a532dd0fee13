package redlock

/*
#cgo noescape redlock_acquire_start
#cgo nocallback redlock_acquire_start
#include <redlock.h>
*/
import "C"

import (
	"context"
	"slices"
	"time"
)

// Acquire takes the lock for ttl, 10 ms to 366 days, and waits its turn until
// ctx ends. A name is 1 to 65,536 of any bytes. The context bounds only the
// wait: it has no bearing on the lock once that is held.
//
// If ctx ends first, nothing is left held and the error matches ctx.Err(). After
// a deadline it also matches [ErrBusy], or [ErrUnavailable] if Redis did not
// answer, which takes up to 100 ms more to tell.
func (c *Client) Acquire(ctx context.Context, name string, ttl time.Duration, options ...Option) (*Lock, error) {
	return c.acquire(ctx, name, ttl, true, options)
}

// TryAcquire is like [Client.Acquire], but tries once and gives [ErrBusy] if
// the lock is held or others are waiting for it.
func (c *Client) TryAcquire(ctx context.Context, name string, ttl time.Duration, options ...Option) (*Lock, error) {
	return c.acquire(ctx, name, ttl, false, options)
}

func (c *Client) acquire(ctx context.Context, name string, ttl time.Duration, waits bool, options []Option) (*Lock, error) {
	ttlMs, err := ttlMillis(ttl)
	if err != nil {
		return nil, err
	}
	deadline, timed := ctx.Deadline()
	request := call{gate: acquiring}
	request.start(ctx, func() (*C.redlock_call, error) {
		switch {
		case !waits:
			return c.startAcquire(name, ttlMs, 0, options)
		case timed:
			// Rounded up, so that the wait does not end before ctx.
			return c.startAcquire(name, ttlMs, C.int64_t(max(time.Until(deadline), 0).Milliseconds()+1), options)
		default:
			return c.startAcquire(name, ttlMs, -1, options)
		}
	})
	if !request.wait(ctx.Done()) {
		// At the deadline the library ends the wait itself, and knows why it failed.
		if !waits || ctx.Err() != context.DeadlineExceeded || !request.waitFor(grace) {
			request.cancel(ctx)
			return nil, request.err
		}
	}
	if request.err == nil {
		return newLock(request.lock, name), nil
	}
	if request.started && timed && ctx.Done() != nil && !time.Now().Before(deadline) {
		<-ctx.Done() // Its timer may be a moment behind the library's.
		return nil, endedBy(ctx, request.err)
	}
	return nil, request.err
}

func (c *Client) startAcquire(name string, ttlMs, waitMs C.int64_t, options []Option) (native *C.redlock_call, err error) {
	err = c.use(func(client *C.redlock_client) error {
		var status C.redlock_status
		var cause *C.redlock_error
		data, size := text(name)
		withOptions(options, func(chosen *C.redlock_options) {
			status = C.redlock_acquire_start(client, data, size, ttlMs, waitMs, chosen, &native, &cause)
		})
		return takeError(status, cause)
	})
	return native, err
}

// Adopt takes over the lock that token holds, as from another process that
// called [Lock.Detach]. Of the options it takes only [Renew] and [MaxHold]. It
// gives [ErrLost] if the token does not hold the name. If ctx ends first, the
// lock stays as it was. The Lock has this one name, and no fence.
func (c *Client) Adopt(ctx context.Context, name, token string, options ...Option) (*Lock, error) {
	options = slices.Clone(options) // The request may outlast this call.
	return block(ctx, blocking, func() (lock *Lock, err error) {
		err = c.use(func(client *C.redlock_client) error {
			var native *C.redlock_lock
			var status C.redlock_status
			var cause *C.redlock_error
			nameData, nameSize := text(name)
			tokenData, tokenSize := text(token)
			withOptions(options, func(chosen *C.redlock_options) {
				status = C.redlock_adopt(client, nameData, nameSize, tokenData, tokenSize, chosen, &native, &cause)
			})
			if status == C.REDLOCK_OK {
				lock = newLock(native, name)
			}
			return takeError(status, cause)
		})
		return lock, err
	}, func(lock *Lock) { lock.hold.abandon() })
}
