// Package redlock provides distributed locks on Redis: fair waiting, leases
// that renew and report their loss, fences, shared holds and semaphores.
//
//	client, err := redlock.Open("redis://127.0.0.1:6379")
//	lock, err := client.Acquire(ctx, "order:42", 10*time.Second)
//	err = lock.Release(ctx)
//
// Every type is safe for concurrent use, and a goroutine that waits for a lock
// holds no OS thread.
//
// The package binds libredlock through cgo, and finds it with pkg-config. It
// links the shared library, or the static one under the build tag
// redlock_static.
package redlock
