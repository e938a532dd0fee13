package redlock_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/libredlock/libredlock/bindings/go"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func connect() (context.Context, *redlock.Client) {
	client, err := redlock.Open(os.Getenv("REDLOCK_URL"))
	check(err)
	return context.Background(), client
}

func ExampleClient_Acquire() {
	ctx, client := connect()
	defer client.Close()

	wait, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	lock, err := client.Acquire(wait, "order:42", 10*time.Second)
	switch {
	case errors.Is(err, redlock.ErrBusy):
		fmt.Println("still held after 2 s")
	case err != nil:
		fmt.Println("could not ask Redis:", err)
	default:
		defer lock.Release(ctx)
		fmt.Println("holding", lock.Name())
	}
	// Output: holding order:42
}

func ExampleLock_Context() {
	ctx, client := connect()
	defer client.Close()
	// An operator frees the lock while the work is running.
	buildReport := func(work context.Context) {
		_, err := client.ForceRelease(ctx, "report", false)
		check(err)
		<-work.Done()
	}

	lock, err := client.Acquire(ctx, "report", 3*time.Second, redlock.Renew())
	check(err)
	defer lock.Release(ctx)

	work, stop := context.WithCancel(lock.Context())
	defer stop()
	defer context.AfterFunc(ctx, stop)() // The caller's context stops the work too.
	buildReport(work)
	if errors.Is(context.Cause(work), redlock.ErrLost) {
		fmt.Println("stopped: the lock is lost")
	}
	// Output: stopped: the lock is lost
}

// Package fences uses this number to keep the paused holder out of a database.
func ExampleFence() {
	ctx, client := connect()
	defer client.Close()
	paused, err := client.Acquire(ctx, "account:7", time.Second, redlock.Fence())
	check(err)
	// That holder stalls past its ttl, and the next one gets in.
	next, err := client.Acquire(ctx, "account:7", 10*time.Second, redlock.Fence())
	check(err)
	defer next.Release(ctx)
	fmt.Println("the next holder's fence is higher:", next.Fence() > paused.Fence())
	// Output: the next holder's fence is higher: true
}

func ExampleLimit() {
	ctx, client := connect()
	defer client.Close()

	for range 3 {
		permit, err := client.TryAcquire(ctx, "exports", time.Minute, redlock.Limit(2))
		if err != nil {
			fmt.Println(err)
			break
		}
		defer permit.Release(ctx)
		fmt.Println("exporting")
	}
	// Output:
	// exporting
	// exporting
	// redlock: lock "exports" is busy
}

func ExampleClient_Observe() {
	ctx, client := connect()
	defer client.Close()
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, attribute slog.Attr) slog.Attr {
			if attribute.Key == "time" || attribute.Key == "took" {
				return slog.Attr{}
			}
			return attribute
		},
	}))

	stop, err := client.Observe(func(e redlock.Event) {
		logger.Info("lock "+e.Kind.String(), "name", e.Name, "label", e.Label, "took", e.Duration, "reason", e.Reason)
	})
	check(err)
	defer stop()

	lock, err := client.Acquire(ctx, "order:7", time.Minute, redlock.Label("checkout"))
	check(err)
	check(lock.Release(ctx))
	// Output:
	// level=INFO msg="lock acquired" name=order:7 label=checkout reason=""
	// level=INFO msg="lock released" name=order:7 label=checkout reason=""
}

func ExampleClient_Adopt() {
	ctx, client := connect()
	defer client.Close()

	lock, err := client.Acquire(ctx, "video:9", time.Minute)
	check(err)
	lock.Detach()
	token := lock.Token() // Send it along with the job.

	// In the worker, which may be written in another language:
	adopted, err := client.Adopt(ctx, "video:9", token, redlock.Renew())
	check(err)
	fmt.Println(adopted.Release(ctx))
	// Output: <nil>
}

func ExampleClient_List() {
	ctx, client := connect()
	defer client.Close()
	lock, err := client.Acquire(ctx, "job:1", time.Minute, redlock.Shared())
	check(err)
	defer lock.Release(ctx)

	for info, err := range client.List(ctx, "job:", false) {
		check(err)
		fmt.Println(info.Name, info.Kind, len(info.Holders), info.Waiters)
	}
	// Output: job:1 shared 1 0
}

func ExampleKeyLocker() {
	_, client := connect()
	defer client.Close()

	locker := redlock.NewKeyLocker(client)
	locked, err := locker.Lock("invoice:3")
	check(err)
	if locked {
		fmt.Println(locker.Unlock("invoice:3"))
	}
	// Output: <nil>
}
