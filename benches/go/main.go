// Command go-worker runs a Go library: go-worker LIBRARY URL.
// driver/worker.go has the protocol.
package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	redlock "github.com/libredlock/libredlock/bindings/go"
	"golang.org/x/sys/unix"
)

const contended = "contended"

var inBackground = strings.Contains(os.Args[2], "release=background")

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func read(clock int32) int64 {
	var t unix.Timespec
	check(unix.ClockGettime(clock, &t))
	return t.Nano()
}

func now() int64 { return read(unix.CLOCK_MONOTONIC) }

// nap sleeps as the other workers do; Go's own timers round to milliseconds.
func nap(ns int64) {
	for left := unix.NsecToTimespec(ns); ns > 0 && unix.Nanosleep(&left, &left) == unix.EINTR; {
	}
}

func cycles(client *redlock.Client, acquire locker, callers, span, limit int64) []any {
	var (
		all   sync.WaitGroup
		total atomic.Int64
		start = time.Now()
	)
	for caller := range callers {
		all.Go(func() {
			name, done := fmt.Sprint("go:", caller), int64(0)
			for ; done < limit && int64(time.Since(start)) < span; done++ {
				acquire(name)()
			}
			for inBackground && must(client.Inspect(ctx, name)).Kind != redlock.KindFree {
			}
			total.Add(done)
		})
	}
	all.Wait()
	return []any{total.Load(), int64(time.Since(start))}
}

func contend(acquire locker, start, end, hold, pause, callers int64) [][]any {
	var all sync.WaitGroup
	turns := make([][]any, callers)
	for i := range turns {
		all.Go(func() { turns[i] = takeTurns(acquire, start, end, hold, pause) })
	}
	all.Wait()
	return turns
}

func takeTurns(acquire locker, start, end, hold, pause int64) (turns []any) {
	nap(start - now())
	for asked := now(); asked < end; asked = now() {
		release := acquire(contended)
		got := now()
		nap(hold)
		done := now()
		release()
		turns = append(turns, asked, got, done)
		nap(pause)
	}
	return turns
}

// audit releases the locks, and counts those that did not last.
func audit(locks []*redlock.Lock) (lost int) {
	for _, lock := range locks {
		if lock.Context().Err() != nil || lock.Release(ctx) != nil {
			lost++
		}
	}
	return lost
}

func main() {
	var (
		client  *redlock.Client
		acquire locker
		queued  sync.WaitGroup
		kept    []*redlock.Lock
	)
	if library, url := os.Args[1], os.Args[2]; library == "libredlock" {
		client = must(redlock.Open(url))
		acquire = ours(client)
	} else {
		acquire = peer(library, url)
	}
	fmt.Println()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var (
			verb          string
			a, b, c, d, e int64
			answer        []any
		)
		_, _ = fmt.Sscan(lines.Text(), &verb, &a, &b, &c, &d, &e) // Most commands have fewer.
		switch verb {
		case "cycles":
			answer = cycles(client, acquire, a, b, c)
		case "contend":
			for _, turns := range contend(acquire, a, b, c, d, e) {
				fmt.Println(turns...)
			}
			continue
		case "queue": // COUNT goroutines each wait for one turn
			for range a {
				queued.Go(func() { acquire(contended)() })
			}
		case "drain":
			queued.Wait()
		case "keep": // COUNT renewed locks with a TTL
			for i := range a {
				kept = append(kept, must(client.TryAcquire(ctx, fmt.Sprint("kept:", i), time.Duration(b), redlock.Renew())))
			}
		case "audit":
			answer = []any{audit(kept)}
		case "spent":
			answer = []any{nativeBytes(), read(unix.CLOCK_PROCESS_CPUTIME_ID)}
		case "exhausted":
			answer = []any{exhausted.Load()}
		default:
			panic("unknown command " + verb)
		}
		fmt.Println(answer...)
	}
}
