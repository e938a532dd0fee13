//go:build cgo && !purego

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
	asking    = make(gate, 2) // the same for adopting, inspecting, listing and forcing
	holding   = make(gate, 4) // whatever else returns at once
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
