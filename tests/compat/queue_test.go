package compat

import (
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// stay is how long each waiter holds: long enough for the next to ask to be handed the lock.
const stay = 5 * time.Millisecond

// lineUp queues the waiters for a name that holder has, lets them stand, and checks their order.
func lineUp(t *testing.T, l *ledger, holder *caller, waiters []*caller, stand time.Duration) {
	var (
		running sync.WaitGroup
		mutex   sync.Mutex
		served  []int
	)
	defer running.Wait()
	holder.does("acquire a ttl=300000 wait=-1")
	for place, c := range waiters {
		running.Go(func() {
			err := l.turn(c, fenced, func() {
				time.Sleep(stay)
				mutex.Lock()
				defer mutex.Unlock()
				served = append(served, place)
			})
			if err != nil {
				t.Error(err)
			}
		})
		holder.awaitWaiters("a", place+1)
	}
	time.Sleep(stand)
	holder.does("release")
	if running.Wait(); len(served) != len(waiters) || !slices.IsSorted(served) {
		t.Error("served in the order", served)
	}
}

// hosts starts one for each letter: 0 for 1.0.0, 1 for 1.1.0, and n for today's.
func hosts(t *testing.T, url, letters string) (all []*caller) {
	for _, letter := range letters {
		all = append(all, map[rune]release{'0': v100, '1': v110, 'n': today}[letter].host(t, url))
	}
	return all
}

func TestOldAndNewAreServedInTheOrderTheyCame(t *testing.T) {
	t.Parallel()
	for name, deploy := range map[string]func(*testing.T) string{"one server": oneServer, "Cluster": cluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := deploy(t)
			// Some share a client, which must not let them pass those in between.
			a, b, n, lone := v100.callers(t, url, 4), v110.callers(t, url, 4), today.callers(t, url, 5), hosts(t, url, "0nn101n")
			waiters := []*caller{
				a[1], n[1], n[2], b[1], b[2], a[2], lone[0], n[3], lone[1], lone[2], lone[3], a[3], lone[4], lone[5], b[3], lone[6], n[4],
			}
			for _, holder := range []*caller{a[0], b[0], n[0]} {
				lineUp(t, newLedger(), holder, waiters, 0)
			}
		})
	}
}

// Those far back stand for longer than 1.0.0 lets a silent waiter, or a silent queue, live.
func TestALongQueueOfOldAndNewKeepsItsOrder(t *testing.T) {
	t.Parallel()
	for name, letters := range map[string]string{
		"mixed":                  strings.Repeat("0nn1n011n00n10", 15),
		"mostly new":             "01" + strings.Repeat("n", 100) + "10" + strings.Repeat("n", 100) + "01",
		"only the holder is old": strings.Repeat("n", 200),
		// Among 256 clients or more, those of 1.1.0 sleep until a release calls them up.
		"sleepers behind the new": strings.Repeat("n", 260) + strings.Repeat("11n", 15),
	} {
		t.Run(name, func(t *testing.T) {
			url := oneServer(t)
			lineUp(t, newLedger(), v100.host(t, url), hosts(t, url, letters), 4*time.Second)
		})
	}
}

func TestAReleaseWakesTheOtherSide(t *testing.T) {
	t.Parallel()
	for name, deploy := range map[string]func(*testing.T) string{"one server": oneServer, "Cluster": cluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bothWays(t, func(t *testing.T, first, second release) {
				url := deploy(t)
				holder, waiter := first.host(t, url), second.host(t, url)
				// Unwoken, a waiter asks again after 250 ms. A busy machine only makes this take more tries.
				inARow := 0
				eventually(t, "the waiter is served before it would ask again", func() bool {
					holder.does("acquire a wait=-1")
					asked := time.Now()
					waiter.tell("acquire a wait=-1")
					holder.awaitWaiters("a", 1)
					time.Sleep(20 * time.Millisecond)
					holder.does("release")
					waiter.hears("ok")
					if inARow++; time.Since(asked) > 200*time.Millisecond {
						inARow = 0
					}
					waiter.does("release")
					return inARow == 3
				})
			})
		})
	}
}

func TestADeadWaiterOfTheOtherSideIsPassedOver(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			bothWays(t, func(t *testing.T, first, second release) {
				url := oneServer(t)
				holder, dead, live := first.host(t, url), second.host(t, url), first.host(t, url)
				holder.does("acquire a")
				dead.tell("acquire a wait=-1 ttl=300000")
				holder.awaitWaiters("a", 1)
				live.tell("acquire a wait=-1")
				holder.awaitWaiters("a", 2)
				must(t, dead.process.Signal(signal))
				// One that stops just as it is granted the lock counts as a holder that stopped.
				time.Sleep(300 * time.Millisecond)
				holder.does("release")
				live.hears("ok")
			})
		})
	}
}

func TestAWaitingWriterBarsTheOtherSidesNewReaders(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, first, second release) {
		url := oneServer(t)
		readers, writer := first.callers(t, url, 2), second.host(t, url)
		readers[0].does("acquire a shared")
		writer.tell("acquire a wait=-1")
		readers[0].awaitWaiters("a", 1)
		readers[1].gets("busy", "acquire a shared")
		readers[0].does("release")
		writer.hears("ok")
	})
}
