package redlock_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/libredlock/libredlock/bindings/go"
)

func TestBadURLsAreInvalidAndShowNoPassword(t *testing.T) {
	t.Parallel()
	for url, words := range map[string]string{
		"":                                   "empty",
		"http://:hunter2@127.0.0.1":          "scheme",
		"redis://:hunter2@127.0.0.1?tmeo=1s": "tmeo",
		"redis://:hunter2@127.0.0.1\x00/3":   "NUL",
		"redis://:hunter2\xff@127.0.0.1":     "UTF-8",
	} {
		_, err := redlock.Open(url)
		matches(t, err, redlock.ErrInvalid)
		mentions(t, err, words)
		equal(t, "showing the password", strings.Contains(err.Error(), "hunter2"), false)
	}
}

func TestBadArgumentsAreInvalidAndNameTheCause(t *testing.T) {
	s, client := setUp(t)
	for _, bad := range []struct {
		name   string
		ttl    time.Duration
		option redlock.Option
		words  string
	}{
		{name: "", ttl: long, words: "name"},
		{name: strings.Repeat("n", 65537), ttl: long, words: "name"},
		{name: "a", ttl: 0, words: "10 ms to 366 days"},
		{name: "a", ttl: -time.Second, words: "10 ms to 366 days"},
		{name: "a", ttl: math.MaxInt64, words: "10 ms to 366 days"},
		{name: "a", ttl: math.MinInt64, words: "10 ms to 366 days"},
		{name: "a", ttl: 30, words: "10*time.Second"},
		{"a", long, redlock.MaxHold(time.Second), "max hold"},
		{"a", long, redlock.MaxHold(-time.Second), "max hold"},
		{"a", long, redlock.AtLeast(-time.Second), "negative"},
		{"a", long, redlock.AtLeast(20), "10*time.Second"},
		{"a", long, redlock.AtLeast(math.MaxInt64), "366 days"},
		{"a", long, redlock.Label(strings.Repeat("l", 257)), "256"},
		{"a", long, redlock.Permits(2), "limit"},
		{"a", long, redlock.FlexibleLimit(), "limit"},
		{"a", long, redlock.Limit(0), "limit"},
		{"a", long, redlock.Limit(-1), "limit"},
		{"a", long, redlock.Limit(math.MaxInt), "limit"},
		{"a", long, redlock.Token(""), "token"},
		{"a", long, redlock.Owner(""), "owner"},
		{"a", long, redlock.Also("b", ""), "name"},
		{"a", long, redlock.Also(slices.Repeat([]string{"b"}, 1000)...), "1000"},
	} {
		_, err := client.Acquire(t.Context(), bad.name, bad.ttl, bad.option)
		matches(t, err, redlock.ErrInvalid)
		mentions(t, err, bad.words)
		equal(t, "blaming a NULL", strings.Contains(err.Error(), "NULL"), false)
	}
	equal(t, "the number of keys", s.do(t, "DBSIZE"), "0")
}

func TestEachGoroutineGetsItsOwnError(t *testing.T) {
	_, client := setUp(t)
	for i := range 32 {
		take(t, client, fmt.Sprint("name-", i), long)
	}
	together(32, func(i int) {
		name := fmt.Sprint("name-", i)
		for range 20 {
			_, err := client.TryAcquire(t.Context(), name, long)
			if !errors.Is(err, redlock.ErrBusy) || !strings.Contains(err.Error(), `"`+name+`"`) {
				t.Errorf("%s got %v", name, err)
			}
		}
	})
}

func TestLocksAndWaitersOutliveTheirClient(t *testing.T) {
	s, client := setUp(t)
	lock := take(t, client, "a", long)
	waiter := queue(t.Context(), t, client, "a", 1)
	must(t, client.Close())
	must(t, client.Close())

	_, err := client.TryAcquire(t.Context(), "b", long)
	matches(t, err, redlock.ErrInvalid)
	mentions(t, err, "closed")
	equal(t, "the acquired counter", client.Counters().Acquired, 1)

	must(t, lock.Release(t.Context()))
	next := receive(t, waiter)
	must(t, next.err)
	must(t, next.lock.Release(t.Context()))
	eventually(t, "the connections closed", func() bool { return connections(t, s) == 0 })
}

func connections(t *testing.T, s *server) int {
	return strings.Count(s.do(t, "CLIENT", "LIST"), "\n") // All but the one that asks.
}

func TestAnUnreachableClientClosesItsConnections(t *testing.T) {
	s, _ := setUp(t)
	client, err := redlock.Open(s.url() + "?timeout=20s")
	must(t, err)
	inspect(t, client, "a")
	equal(t, "the number of connections", connections(t, s), 1)
	runtime.KeepAlive(client)
	eventually(t, "the connection closed", func() bool {
		runtime.GC()
		return connections(t, s) == 0
	})
}

func TestClosingRacesWithEveryCall(t *testing.T) {
	s, _ := setUp(t)
	for range 20 {
		client := open(t, s.url())
		together(8, func(i int) {
			var err error
			switch i {
			case 0:
				_, err = client.Inspect(t.Context(), "a")
			case 1:
				for _, err = range client.List(t.Context(), "", false) {
				}
			case 2:
				client.Counters()
			case 3, 4:
				err = client.Close()
			default:
				var lock *redlock.Lock
				if lock, err = client.Acquire(t.Context(), "a", long); err == nil {
					err = lock.Release(t.Context())
				}
			}
			if err != nil && !errors.Is(err, redlock.ErrInvalid) {
				t.Error(err)
			}
		})
	}
	equal(t, "the lock's presence", s.has(t, "a"), false)
}

func TestAClientThatWasNotOpenedSaysSo(t *testing.T) {
	t.Parallel()
	var client redlock.Client
	_, err := client.Acquire(context.Background(), "a", long)
	matches(t, err, redlock.ErrInvalid)
	mentions(t, err, "Open")
	equal(t, "the counters", client.Counters(), redlock.Counters{})
	must(t, client.Close())
}
