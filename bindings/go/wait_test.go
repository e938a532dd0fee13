package redlock_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/libredlock/libredlock/bindings/go"
)

func TestWaitersAreServedInOrderAcrossClients(t *testing.T) {
	s, client := setUp(t)
	clients := []*redlock.Client{client, open(t, s.url())}
	lock := take(t, client, "a", long)
	var waiters []<-chan attempt
	for i := range 6 {
		waiters = append(waiters, queue(t.Context(), t, clients[i%2], "a", i+1))
	}
	for _, waiter := range waiters {
		must(t, lock.Release(t.Context()))
		next := receive(t, waiter)
		must(t, next.err)
		lock = next.lock
	}
}

func TestACancelledWaiterLeavesTheQueue(t *testing.T) {
	_, client := setUp(t)
	take(t, client, "a", long)
	ctx, cancel := context.WithCancelCause(t.Context())
	waiter := queue(ctx, t, client, "a", 1)
	shutdown := errors.New("shutting down")
	cancel(shutdown)
	err := receive(t, waiter).err
	matches(t, err, context.Canceled, shutdown)
	mentions(t, err, "shutting down")
	awaitWaiters(t, client, "a", 0)
}

func TestADeadlineOnAHeldLockIsBusy(t *testing.T) {
	_, client := setUp(t)
	take(t, client, "a", long)
	// Only a stall of the machine past the grace makes an answer late.
	eventually(t, "Redis answered in time", func() bool {
		ctx := within(t, 50*time.Millisecond)
		_, err := client.Acquire(ctx, "a", long)
		equal(t, "the context's error", ctx.Err(), context.DeadlineExceeded)
		equal(t, "matching it", errors.Is(err, ctx.Err()), true)
		return errors.Is(err, redlock.ErrBusy) && !errors.Is(err, redlock.ErrUnavailable)
	})
	awaitWaiters(t, client, "a", 0)
}

func TestEveryCallEndsByItsDeadlineWhenRedisIsSilent(t *testing.T) {
	s, p, client := setUpProxy(t, "5m")
	lock := take(t, client, "held", long)
	p.stall()
	calls := []func(context.Context) error{
		func(ctx context.Context) error { _, err := client.Acquire(ctx, "a", long); return err },
		func(ctx context.Context) error { _, err := client.TryAcquire(ctx, "b", long); return err },
		func(ctx context.Context) error { _, err := client.Inspect(ctx, "c"); return err },
		func(ctx context.Context) error { _, err := client.ForceRelease(ctx, "d", false); return err },
		func(ctx context.Context) error { _, err := names(client.List(ctx, "", false)); return err },
		func(ctx context.Context) error { return lock.Extend(ctx, long) },
		lock.Check,
	}
	errs, ctx := make([]error, len(calls)), within(t, 2*brief)
	together(len(calls), func(i int) { errs[i] = calls[i](ctx) })
	for _, err := range errs {
		matches(t, err, redlock.ErrUnavailable, context.DeadlineExceeded)
	}
	p.resume()
	must(t, lock.Check(t.Context()))
	eventually(t, "the late grants were released", func() bool { return !s.has(t, "a") && !s.has(t, "b") })
}

func TestAFullSocketBlocksNoCallerAndGarblesNothing(t *testing.T) {
	_, p, client := setUpProxy(t, "5m")
	lock := take(t, client, "held", long)
	p.stall()
	// One at a time, and 16 MB in all: more than the sockets on the way can take.
	for range 64 {
		_, err := client.Inspect(within(t, 5*time.Millisecond), strings.Repeat("n", 65536))
		equal(t, "ending by its deadline", errors.Is(err, context.DeadlineExceeded), true)
	}
	p.resume()
	must(t, lock.Check(within(t, patience)))
}

func TestAnEndedContextAcquiresNothing(t *testing.T) {
	s, client := setUp(t)
	_, err := client.Acquire(ended(), "a", long)
	matches(t, err, context.Canceled)
	_, err = client.TryAcquire(within(t, -time.Second), "a", long)
	matches(t, err, context.DeadlineExceeded)
	equal(t, "the number of connections", connections(t, s), 0)
}

func TestALockOutlivesTheContextOfItsAcquire(t *testing.T) {
	_, client := setUp(t)
	ctx, cancel := context.WithCancel(t.Context())
	lock, err := client.Acquire(ctx, "a", long)
	cancel()
	must(t, err)
	must(t, lock.Context().Err())
	must(t, lock.Check(t.Context()))
}

func TestACancelThatRacesAGrantLeavesNothingHeld(t *testing.T) {
	s, client := setUp(t)
	together(16, func(i int) {
		random := rand.New(rand.NewPCG(1, uint64(i)))
		for round := range 100 {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Duration(random.IntN(3000))*time.Microsecond, cancel)
			// Half of the names are contended.
			name := fmt.Sprint("name-", i*(round%2))
			lock, err := client.Acquire(ctx, name, long, redlock.Renew())
			if err == nil {
				if err := lock.Release(ctx); err != nil {
					t.Error(err)
				}
			} else if !errors.Is(err, context.Canceled) {
				t.Error(err)
			}
		}
	})
	eventually(t, "every name was free", func() bool { return s.do(t, "KEYS", "name-*[0-9]") == "" })
}
