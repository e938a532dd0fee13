package main

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"
)

// contended is the name that the workers' `contend`, `take` and `park` use.
const contended = "contended"

// trials repeats a measurement, each time with nothing left of the last.
func (b *bench) trials(count int, trial func() time.Duration) (s sample) {
	for range sized(count, 1) {
		b.scoped(func() { s = append(s, ms(trial())) })
	}
	return s
}

// dither keeps an event from falling at the same point of a waiter's timers each time.
func dither() time.Duration { return rand.N(250 * time.Millisecond) }

// queued starts a worker that waits at a place in the queue, and answers when it has the lock.
func (b *bench) queued(l library, url string, probe *worker, place int) *worker {
	w := b.worker(l, url)
	w.tell("take", time.Minute)
	probe.awaitWaiters(place)
	return w
}

func deadWaiters(b *bench) {
	processes, each := sized(200, 20), 5
	cost := func(signal syscall.Signal, apart int) sample {
		return b.trials(3, func() time.Duration {
			url := b.redis().url
			holder, doomed := b.worker(ourC, url), b.workers(processes, ourC, url)
			holder.take(time.Minute)
			for _, w := range doomed {
				w.ask("park", each, apart)
			}
			holder.awaitWaiters(processes * each)
			live := b.queued(ourC, url, holder, processes*each+1)
			for _, w := range doomed {
				w.signal(signal)
			}
			if signal == syscall.SIGKILL {
				for _, w := range doomed {
					w.kill()
				}
			}
			released, _ := holder.give()
			return live.answer()[0] - released
		})
	}
	b.note("%d waiters in %d processes stand before a live one, and are killed or frozen just before the release.", processes*each, processes)
	killed, frozen := cost(syscall.SIGKILL, 0), cost(syscall.SIGSTOP, 0)
	// No more than release 1.0.0's 4.1 ms and 1,509 ms, with room for noise.
	b.target("Delay behind killed waiters, ms", atMost(5), killed...)
	b.promise("Delay behind frozen waiters, ms", atMost(1550), frozen...)
	b.showCost("Delay behind 1,000 killed waiters, ms", killed...)
	b.showCost("Delay behind 1,000 frozen waiters, ms", frozen...)

	crowd := cost(syscall.SIGSTOP, 1)
	b.promise("The same, if each has a client of its own", atMost(3000), crowd...)
	b.showCost("The same, if each has a client of its own", crowd...)
}

func unannounced(b *bench) {
	b.promise("Delay after a killed holder's expiry, ms", atMost(50), b.trials(7, func() time.Duration {
		s := b.redis()
		holder, waiter := b.worker(ourC, s.url), b.worker(ourC, s.url)
		holder.take(400*time.Millisecond + dither())
		holder.kill()
		expiry := now() + must(s.admin.PTTL(ctx, contended).Result())
		return waiter.take(time.Minute) - expiry
	})...)

	b.promise("Delay after a foreign client's release, ms", atMost(200), b.trials(10, func() time.Duration {
		s := b.redis()
		check(s.admin.Set(ctx, contended, "foreign", time.Minute).Err())
		waiter := b.queued(ourC, s.url, b.worker(ourC, s.url), 1)
		sleep(200*time.Millisecond + dither())
		released := now()
		check(s.admin.Del(ctx, contended).Err())
		return waiter.answer()[0] - released
	})...)

	for _, callers := range []int{1, 1000} {
		b.scoped(func() {
			s, span := b.redis(), sized(3*time.Second, 500*time.Millisecond)
			p, holder := b.proxy(s, 0), b.worker(ourC, s.url)
			holder.take(time.Minute)
			b.worker(ourC, p.url).ask("park", callers)
			holder.awaitWaiters(callers)
			sleep(span / 6)
			b.target(fmt.Sprintf("Requests per second from a process with %d waiting", callers), atMost(5),
				p.during(func() { sleep(span) })/span.Seconds())
		})
	}
}

func signals(b *bench) {
	url := b.redis().url
	holder := b.worker(ourC, url)
	holder.take(time.Minute)
	waiter := b.queued(ourPHP, url, holder, 1)
	b.promise("Delay until the handler runs, ms", atMost(100), b.trials(20, func() time.Duration {
		sleep(dither())
		sent := now()
		waiter.signal(syscall.SIGUSR1)
		return waiter.answer()[0] - sent
	})...)
}
