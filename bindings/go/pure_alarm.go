//go:build !cgo || purego

package redlock

import (
	"math"
	"math/rand/v2"
	"time"
)

// An alarm rings on time although other goroutines are busy. Of the timers that fire
// together, only the last one's goroutine goes next, and the others wait a whole turn.
// So it rings again a little later, at a random moment, unless it has been set anew.
type alarm struct{ first, second *time.Timer }

// repeatAfter is longer than the scheduler lets one goroutine run.
const repeatAfter = 40 * time.Millisecond

func newAlarm(ring func()) alarm {
	stopped := func() *time.Timer {
		timer := time.AfterFunc(math.MaxInt64, ring)
		timer.Stop()
		return timer
	}
	return alarm{stopped(), stopped()}
}

func (a alarm) set(delay time.Duration) {
	a.first.Reset(delay)
	a.second.Reset(delay + repeatAfter + rand.N(3*repeatAfter))
}
