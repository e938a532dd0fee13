package redlock_test

import (
	"context"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/libredlock/libredlock/bindings/go"
)

func isLost(ctx context.Context, t *testing.T) {
	t.Helper()
	receive(t, ctx.Done())
	equal(t, "the context's error", ctx.Err(), context.Canceled)
	matches(t, context.Cause(ctx), redlock.ErrLost)
}

func TestExpiryCancelsTheContextAndItsChildren(t *testing.T) {
	_, client := setUp(t)
	lock := take(t, client, "a", brief)
	child, cancel := context.WithCancel(lock.Context())
	defer cancel()
	isLost(child, t)
	mentions(t, context.Cause(child), "ttl ran out")
	equal(t, "the second context", lock.Context(), lock.Context())
}

func TestExtendingPostponesTheLoss(t *testing.T) {
	_, client := setUp(t)
	lock := take(t, client, "a", brief)
	ctx := lock.Context()
	must(t, lock.Extend(t.Context(), long))
	time.Sleep(brief + brief/10)
	must(t, ctx.Err())
}

func TestReleaseCancelsTheContextWithoutALoss(t *testing.T) {
	_, client := setUp(t)
	early, late := take(t, client, "a", long), take(t, client, "b", long)
	must(t, early.Context().Err())
	for _, lock := range []*redlock.Lock{early, late} {
		must(t, lock.Release(t.Context()))
		equal(t, "the cause", context.Cause(lock.Context()), context.Canceled)
	}
}

func TestTheContextAgreesAtOnceWithACallThatFoundTheLoss(t *testing.T) {
	s, client := setUp(t)
	watched, unwatched, released := take(t, client, "a", long), take(t, client, "b", long), take(t, client, "c", long)
	must(t, watched.Context().Err())
	s.do(t, "DEL", "a", "b", "c")
	matches(t, watched.Check(t.Context()), redlock.ErrLost)
	matches(t, unwatched.Extend(t.Context(), long), redlock.ErrLost)
	matches(t, released.Release(t.Context()), redlock.ErrLost)
	for _, lock := range []*redlock.Lock{watched, unwatched, released} {
		matches(t, context.Cause(lock.Context()), redlock.ErrLost)
	}
}

func TestACutOffHolderLearnsBeforeAnyoneElseAcquires(t *testing.T) {
	s, p, client := setUpProxy(t, "2s")
	ctx := take(t, client, "a", brief, redlock.Renew()).Context()
	p.stall()
	take(t, open(t, s.url()), "a", long)
	equal(t, "the context's error", ctx.Err(), context.Canceled)
	isLost(ctx, t)
}

// collect returns once the lock has been garbage-collected.
func collect(t *testing.T, lock weak.Pointer[redlock.Lock]) {
	t.Helper()
	eventually(t, "the lock was collected", func() bool {
		runtime.GC()
		return lock.Value() == nil
	})
}

func TestACollectedLockStopsRenewingAndItsContextStillReports(t *testing.T) {
	s, client := setUp(t)
	lock, err := client.Acquire(t.Context(), "a", 2*brief, redlock.Renew())
	must(t, err)
	ctx := lock.Context()
	collect(t, weak.Make(lock))
	isLost(ctx, t)
	mentions(t, context.Cause(ctx), "ttl ran out")
	client.Close()
	eventually(t, "it expired and was freed", func() bool { return !s.has(t, "a") && connections(t, s) == 0 })
}

func TestACollectedLockIsFreedButNotReleased(t *testing.T) {
	s, client := setUp(t)
	lock, err := client.Acquire(t.Context(), "a", long, redlock.Renew())
	must(t, err)
	client.Close()
	collect(t, weak.Make(lock))
	eventually(t, "the handle was freed", func() bool { return connections(t, s) == 0 })
	equal(t, "the lock's presence", s.has(t, "a"), true)
}
