package redlock

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// Acquire takes the lock for ttl, 10 ms to 366 days, and waits its turn until
// ctx ends. A name is 1 to 65,536 of any bytes. The context bounds only the
// wait: it has no bearing on the lock once that is held.
//
// If ctx ends first, nothing is left held and the error matches ctx.Err(). After
// a deadline it also matches [ErrBusy], or [ErrUnavailable] if Redis did not
// answer, which takes up to 100 ms more to tell. A lock that is won just as ctx
// ends is returned, so always look at the error, not at ctx.
func (c *Client) Acquire(ctx context.Context, name string, ttl time.Duration, options ...Option) (*Lock, error) {
	return c.acquire(ctx, name, ttl, waitOf(ctx), options)
}

// TryAcquire is like [Client.Acquire], but tries once and gives [ErrBusy] if
// the lock is held or others are waiting for it.
func (c *Client) TryAcquire(ctx context.Context, name string, ttl time.Duration, options ...Option) (*Lock, error) {
	return c.acquire(ctx, name, ttl, 0, options)
}

func (c *Client) acquire(ctx context.Context, name string, ttl, wait time.Duration, options []Option) (*Lock, error) {
	chosen, err := choose(options)
	if err = cmp.Or(checkTTL(ttl), err); err != nil {
		return nil, err
	}
	request, err := use(ctx, c, func(e engine) (call, error) {
		return e.acquire(ctx, name, ttl, wait, chosen), nil
	})
	if err == nil {
		err = request.finishWait(ctx, wait)
	}
	if err != nil {
		return nil, err
	}
	return newLock(request.lock, name), nil
}

// waitOf is rounded up, so that the wait does not end before ctx.
func waitOf(ctx context.Context) time.Duration {
	deadline, timed := ctx.Deadline()
	if wait := max(time.Until(deadline), 0) + time.Millisecond; timed && wait > 0 {
		return wait
	}
	return forever
}

// finishWait is finish for a call that waits its turn. At the deadline the core
// ends the wait itself, and knows why it failed.
func (c *call) finishWait(ctx context.Context, wait time.Duration) error {
	if !c.wait(ctx.Done()) && wait > 0 && ctx.Err() == context.DeadlineExceeded {
		c.waitFor(grace)
	}
	err := c.collect(ctx)
	if err == nil || ctx.Done() == nil || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if deadline, timed := ctx.Deadline(); timed && !time.Now().Before(deadline) {
		<-ctx.Done() // Its timer may be a moment behind the core's.
		return endedBy(ctx, err)
	}
	return err
}

// Adopt takes over the lock that token holds, as from another process that
// called [Lock.Detach]. Of the options it takes only [Renew] and [MaxHold]. It
// gives [ErrLost] if the token does not hold the name. If ctx ends first, the
// lock stays as it was. The Lock has this one name, and no fence.
func (c *Client) Adopt(ctx context.Context, name, token string, options ...Option) (*Lock, error) {
	chosen, err := choose(options)
	if err != nil {
		return nil, err
	}
	adopted, err := c.ask(ctx, func(e engine) call { return e.adopt(ctx, name, token, chosen) })
	if err != nil {
		return nil, err
	}
	return newLock(adopted.lock, name), nil
}
