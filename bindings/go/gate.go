//go:build cgo

package redlock

import "context"

// A gate bounds the goroutines that are inside the library. Each holds an OS
// thread there, and Go starts another thread whenever one of them is slow, even
// if it only waits for a mutex. Goroutines in front of a gate hold none.
type gate chan struct{}

// Each kind of work has its own gate, so that a flood of one delays no other.
var (
	driving   = make(gate, 2) // calls that advance on their caller's thread
	acquiring = make(gate, 2) // starting and cancelling acquires
	holding   = make(gate, 4) // whatever else returns at once
	blocking  = make(gate, 8) // requests that the library offers only as blocking
	listing   = make(gate, 4) // steps of a list; one may scan a whole database
	opening   = make(gate, 2) // making and freeing clients
)

func (g gate) enter() { g <- struct{}{} }
func (g gate) leave() { <-g }

func (g gate) tryEnter() bool {
	select {
	case g <- struct{}{}:
		return true
	default:
		return false
	}
}

// enterBefore fails if ctx ends first, or has already ended.
func (g gate) enterBefore(ctx context.Context) error {
	if ctx.Err() != nil {
		return endedBy(ctx, nil)
	}
	if g.tryEnter() {
		return nil
	}
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return endedBy(ctx, nil)
	}
}

func (g gate) do(work func()) {
	g.enter()
	defer g.leave()
	work()
}

// block runs a blocking request, and stops waiting for it when ctx ends. If it
// succeeds after that, discard, which may be nil, gets its result.
func block[T any](ctx context.Context, g gate, request func() (T, error), discard func(T)) (T, error) {
	var none T
	if err := g.enterBefore(ctx); err != nil {
		return none, err
	}
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome)
	go func() {
		value, err := request()
		g.leave()
		select {
		case done <- outcome{value, err}:
		case <-ctx.Done():
			if err == nil && discard != nil {
				discard(value)
			}
		}
	}()
	select {
	case got := <-done:
		return got.value, got.err
	case <-ctx.Done():
		return none, unanswered(ctx)
	}
}
