package redlock_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libredlock/libredlock/bindings/go"
)

func TestExtendSetsTheTTL(t *testing.T) {
	s, client := setUp(t)
	lock := take(t, client, "a", long)
	must(t, lock.Extend(t.Context(), 3*long))
	equal(t, "lasting longer", s.ttl(t, "a") > 2*long && lock.Remaining() > 2*long, true)
	matches(t, lock.Extend(t.Context(), 0), redlock.ErrInvalid)
	matches(t, lock.Extend(t.Context(), 30), redlock.ErrInvalid)
	matches(t, lock.Extend(ended(), long), context.Canceled)
	equal(t, "being left alone", s.ttl(t, "a") > 2*long, true)
}

func TestReleaseWorksWhateverBecameOfItsContext(t *testing.T) {
	s, client := setUp(t)
	for _, of := range []func(*redlock.Lock) context.Context{
		func(*redlock.Lock) context.Context { return ended() },
		func(*redlock.Lock) context.Context { return within(t, -time.Hour) },
		func(*redlock.Lock) context.Context { return within(t, math.MaxInt64) },
		(*redlock.Lock).Context,
	} {
		lock := take(t, client, "a", long)
		must(t, lock.Release(of(lock)))
		equal(t, "the lock's presence", s.has(t, "a"), false)
	}
}

func TestAReleaseGoesOnAfterItsDeadline(t *testing.T) {
	s, p, client := setUpProxy(t, "5m")
	lock := take(t, client, "a", long)
	p.stall()
	matches(t, lock.Release(within(t, brief)), redlock.ErrUnavailable, context.DeadlineExceeded)
	p.resume()
	eventually(t, "the key was gone", func() bool { return !s.has(t, "a") })
	must(t, lock.Release(t.Context()))
}

func TestNoUpdateIsLost(t *testing.T) {
	s, client := setUp(t)
	clients := []*redlock.Client{client, open(t, s.url())}
	var counter atomic.Int64
	together(16, func(i int) {
		for range 25 {
			lock, err := clients[i%2].Acquire(t.Context(), "counter", long)
			if err == nil {
				seen := counter.Load()
				time.Sleep(50 * time.Microsecond)
				counter.Store(seen + 1)
				err = lock.Release(t.Context())
			}
			if err != nil {
				t.Error(err)
			}
		}
	})
	equal(t, "the counter", counter.Load(), 400)
}

func TestReleaseRacesWithEveryMethod(t *testing.T) {
	s, client := setUp(t)
	ctx := t.Context()
	for range 100 {
		lock := take(t, client, "a", long, redlock.Renew())
		release := func() error { return lock.Release(ctx) }
		uses := []func() error{
			release,
			release,
			lock.Valid,
			func() error { return lock.Upgrade(ctx) },
			func() error { return lock.Check(ctx) },
			func() error { return lock.Extend(ctx, long) },
			func() error { lock.Detach(); lock.Remaining(); return nil },
			func() error { _ = lock.Context().Err(); <-lock.Context().Done(); return nil },
		}
		together(len(uses), func(i int) {
			if err := uses[i](); err != nil && (i < 2 || !errors.Is(err, redlock.ErrLost)) {
				t.Errorf("use %d: %v", i, err)
			}
		})
		equal(t, "the context's cause", context.Cause(lock.Context()), context.Canceled)
	}
	equal(t, "the lock's presence", s.has(t, "a"), false)
}

func TestAnotherClientAdoptsADetachedLock(t *testing.T) {
	s, client := setUp(t)
	lock := take(t, client, "a", long)
	lock.Detach()
	other := open(t, s.url())

	_, err := other.Adopt(t.Context(), "a", "a guess")
	matches(t, err, redlock.ErrLost)
	for _, option := range []redlock.Option{redlock.Shared(), redlock.Limit(2), redlock.Owner("job"), redlock.Also("b"), redlock.AtLeast(long)} {
		_, err = other.Adopt(t.Context(), "a", lock.Token(), option)
		matches(t, err, redlock.ErrInvalid)
	}
	adopted, err := other.Adopt(t.Context(), "a", lock.Token(), redlock.Renew())
	must(t, err)
	must(t, adopted.Release(t.Context()))
	equal(t, "the lock's presence", s.has(t, "a"), false)
}

func TestACancelledAdoptionLeavesTheLockAsItWas(t *testing.T) {
	s, p, client := setUpProxy(t, "5m")
	s.do(t, "SET", "a", "theirs", "PX", "600000")
	inspect(t, client, "a")
	p.stall()
	_, err := client.Adopt(within(t, brief), "a", "theirs", redlock.Renew())
	matches(t, err, redlock.ErrUnavailable, context.DeadlineExceeded)
	p.resume()
	client.Close()
	eventually(t, "the late handle was freed", func() bool { return connections(t, s) == 0 })
	equal(t, "the value", s.do(t, "GET", "a"), "theirs")
}

func TestPrintingALockShowsNoToken(t *testing.T) {
	_, client := setUp(t)
	lock := take(t, client, "a", long)
	printed := fmt.Sprintf("%v %+v %#v %v %#v", lock, lock, lock, lock.Context(), lock.Context())
	equal(t, "showing the token", strings.Contains(printed, lock.Token()), false)
}

func TestAKeyLockerTriesOnceForTenSeconds(t *testing.T) {
	s, client := setUp(t)
	locker := redlock.NewKeyLocker(client)
	for _, want := range []bool{true, false} {
		locked, err := locker.Lock("a")
		must(t, err)
		equal(t, "locking", locked, want)
	}
	left := s.ttl(t, "a")
	equal(t, "a ttl of 10 s", 5*time.Second < left && left <= 10*time.Second, true)
	must(t, locker.Unlock("a"))
	equal(t, "the lock's presence", s.has(t, "a"), false)
	matches(t, locker.Unlock("a"), redlock.ErrLost)
	_, err := locker.Lock("")
	matches(t, err, redlock.ErrInvalid)
}

func TestAKeyLockerNeverFreesAnothersLock(t *testing.T) {
	s, client := setUp(t)
	locker := redlock.NewKeyLocker(client)
	_, err := locker.Lock("a")
	must(t, err)
	matches(t, redlock.NewKeyLocker(client).Unlock("a"), redlock.ErrLost)
	equal(t, "the lock's presence", s.has(t, "a"), true)

	s.do(t, "SET", "a", "the next holder")
	matches(t, locker.Unlock("a"), redlock.ErrLost)
	equal(t, "the value", s.do(t, "GET", "a"), "the next holder")
}
