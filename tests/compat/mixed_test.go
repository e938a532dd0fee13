package compat

import (
	"errors"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
)

const hold, pause = 20 * time.Millisecond, 10 * time.Millisecond

// A poller is a host on redsync. It takes turns on "a", and counts what came of its 32 tries.
type poller struct{ turns, givenUp atomic.Int64 }

// repeat runs a step over and over, until the test ends or fails.
func repeat(t *testing.T, step func() error) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for ; t.Context().Err() == nil && !t.Failed(); time.Sleep(pause) {
			if err := step(); err != nil {
				t.Error(err)
			}
		}
	})
}

func poll(t *testing.T, address string, l *ledger) *poller {
	parsed, err := url.Parse(address)
	must(t, err)
	client := redis.NewClient(&redis.Options{Addr: parsed.Host, ReadTimeout: patience})
	t.Cleanup(func() { client.Close() })
	// Its tries and delays are the defaults. The longer expiry and timeout are for a busy machine.
	mutex := redsync.New(goredis.NewPool(client)).NewMutex("a", redsync.WithExpiry(10*time.Minute))
	p, self := &poller{}, &caller{release: "redsync"}
	repeat(t, func() error {
		var taken *redsync.ErrTaken
		if err := mutex.Lock(); errors.As(err, &taken) || errors.Is(err, redsync.ErrFailed) {
			p.givenUp.Add(1)
			return nil
		} else if err != nil {
			return err
		}
		overlap := l.enter(self, plain, 0, 0)
		time.Sleep(hold)
		l.leave(self)
		p.turns.Add(1)
		_, err := mutex.Unlock()
		return errors.Join(overlap, err)
	})
	return p
}

// fleet has three new hosts keep the name busy, and then adds two pollers.
func fleet(t *testing.T, url string) (ours *atomic.Int64, first, second *poller) {
	l, ours := newLedger(), &atomic.Int64{}
	for _, c := range hosts(t, url, "nnn") {
		repeat(t, func() error { return l.turn(c, plain, func() { time.Sleep(hold); ours.Add(1) }) })
	}
	eventually(t, "the new hosts take turns", func() bool { return ours.Load() > 6 })
	return ours, poll(t, url, l), poll(t, url, l)
}

func TestWithMixedRedsyncNeverRunsOutOfTries(t *testing.T) {
	t.Parallel()
	ours, first, second := fleet(t, oneServer(t)+"&mixed=true")
	eventually(t, "all have had many turns", func() bool {
		return t.Failed() || ours.Load() > 200 && min(first.turns.Load(), second.turns.Load()) > 20
	})
	if count := first.givenUp.Load() + second.givenUp.Load(); count > 0 {
		t.Errorf("redsync gave up %d times", count)
	}
}

func TestWithoutMixedRedsyncRunsOutOfTries(t *testing.T) {
	t.Parallel()
	_, first, second := fleet(t, oneServer(t))
	eventually(t, "both have given up", func() bool { return t.Failed() || min(first.givenUp.Load(), second.givenUp.Load()) > 0 })
}

func TestWithMixedTheNewHostsKeepTheirOrderAmongPollers(t *testing.T) {
	t.Parallel()
	url, l := oneServer(t), newLedger()
	waiters := append(hosts(t, url+"&mixed=true", "nnnnnnnnnnnn"), today.callers(t, url+"&mixed=true", 8)...)
	poll(t, url, l)
	poll(t, url, l)
	lineUp(t, l, waiters[0], waiters[1:], 0)
}

// Half way through turning it on or off, some hosts have it and some do not.
func TestHostsWithAndWithoutMixedShareOneQueue(t *testing.T) {
	t.Parallel()
	url := oneServer(t)
	var waiters []*caller
	for range 6 {
		waiters = append(append(waiters, hosts(t, url+"&mixed=true", "nn")...), hosts(t, url, "01n")...)
	}
	lineUp(t, newLedger(), waiters[0], waiters[1:], 0)
}
