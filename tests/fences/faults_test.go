package fencetests

import (
	"context"
	"flag"
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"
	"time"
)

var rounds = flag.Int("rounds", 1, "how many times each fault test plays its scenes")

// A fault is prepared before a holder acquires. What it returns then takes the lock from that holder.
type fault func(b *bank) (strike func(holder *worker))

var faults = []fault{stopPastTTL, flush, restartEmpty, failOver}

func stopPastTTL(b *bank) func(*worker) {
	return func(holder *worker) {
		equal(b.t, "the answer to shorten", holder.ask("shorten"), "paused")
		holder.signal(syscall.SIGSTOP)
	}
}

func flush(b *bank) func(*worker) {
	return func(*worker) { b.redis.flush(b.t) }
}

func restartEmpty(b *bank) func(*worker) {
	return func(*worker) {
		kill(b.redis.master.process)
		b.redis.replaceMaster(startRedis(b.t))
	}
}

func failOver(b *bank) func(*worker) {
	replica := b.redis.laggingReplica(b.t)
	return func(*worker) { b.redis.replaceMaster(replica) }
}

// In the scenes, two holders meet on accounts 0 and 1 in a fixed order, so that each control is sure
// to fail. The ttl is too long for a holder to learn by itself that Redis forgot its lock.
func (w *worker) enter(pause string) { w.order(0, 1, 1+rand.IntN(100), time.Hour, pause) }

// lateStart: the stale holder begins its transaction after the next one has committed.
func lateStart(b *bank, stale, next *worker, strike func(*worker)) {
	stale.enter("acquired")
	equal(b.t, "the stale holder", stale.answer(), "paused")
	strike(stale)
	next.enter("never")
	equal(b.t, "the next holder", next.answer(), "committed")
	stale.signal(syscall.SIGCONT)
	ended(b.t, stale.ask("go"))
}

// lateWrite: the stale holder has read, and writes once the next one has read too, or waits to.
func lateWrite(b *bank, stale, next *worker, strike func(*worker)) {
	stale.enter("read")
	equal(b.t, "the stale holder", stale.answer(), "paused")
	strike(stale)
	next.enter("read")
	eventually(b.t, "the next holder reads or waits", func() bool { return len(next.answers) > 0 || b.raising(account(0)) > 0 })
	stale.signal(syscall.SIGCONT)
	equal(b.t, "the stale holder", stale.ask("go"), "committed")
	equal(b.t, "the next holder", next.answer(), "paused")
	equal(b.t, "the next holder", next.ask("go"), "committed")
}

func ended(t *testing.T, answer string) bool {
	t.Helper()
	if answer != "committed" && answer != "refused" && answer != "unavailable" {
		t.Errorf("a worker answered %q", answer)
		return false
	}
	return true
}

// traffic has workers move money between the other accounts, and stops one after another past its ttl.
func traffic(b *bank, crowd []*worker) (end func()) {
	const ttl = 300 * time.Millisecond
	ctx, cancel := context.WithCancel(b.t.Context())
	var group sync.WaitGroup
	for _, w := range crowd {
		group.Go(func() {
			for going := true; going && ctx.Err() == nil; going = ended(b.t, w.answer()) {
				low := 2 + rand.IntN(accounts-3)
				w.order(low, low+1+rand.IntN(accounts-low-1), 1+rand.IntN(100), ttl, "never")
			}
		})
	}
	group.Go(func() {
		for turn := 0; ctx.Err() == nil; turn++ {
			time.Sleep(ttl)
			w := crowd[turn%len(crowd)]
			w.signal(syscall.SIGSTOP)
			time.Sleep(ttl + ttl/2)
			w.signal(syscall.SIGCONT)
		}
	})
	return func() { cancel(); group.Wait() }
}

func play(b *bank, m method) {
	var actors, crowd []*worker
	for _, language := range languages {
		actors, crowd = append(actors, b.hire(language, m, b.database)), append(crowd, b.hire(language, m, b.database))
	}
	defer traffic(b, crowd)()
	for range *rounds {
		for _, prepare := range faults {
			for _, scene := range []func(*bank, *worker, *worker, func(*worker)){lateStart, lateWrite} {
				scene(b, actors[0], actors[1], prepare(b))
				scene(b, actors[1], actors[0], prepare(b))
			}
			for _, w := range crowd {
				before := w.commits.Load()
				eventually(b.t, "the traffic goes on", func() bool { return w.commits.Load() > before })
			}
		}
	}
}

func TestOnlyTheTableKeepsMoneyAndFencesInOrderUnderFaults(t *testing.T) {
	t.Parallel()
	for m, want := range map[method]struct{ lostUpdates, fallenFences bool }{
		withTable:    {false, false},
		lockAlone:    {true, true},
		fenceColumn:  {true, false},
		noComparison: {false, true},
	} {
		for _, driver := range servers {
			t.Run(string(m)+"/"+driver, func(t *testing.T) {
				t.Parallel()
				b := newBank(t, driver)
				play(b, m)
				wrong, fallen := b.wrongBalances(), b.fallenFences()
				t.Logf("%d transfers, %d wrong balances, %d fallen fences", b.number("SELECT count(*) FROM ledger")/2, wrong, fallen)
				equal(t, "updates were lost", wrong > 0, want.lostUpdates)
				equal(t, "fences fell", fallen > 0, want.fallenFences)
			})
		}
	}
}
