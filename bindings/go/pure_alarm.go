//go:build !cgo || purego

package redlock

import (
	"math"
	"math/rand/v2"
	"time"
)

// An alarm rings on time although other goroutines are busy. Of the timers that fire
// together, only the last one's goroutine goes next, and the others wait a whole turn.
// So it rings a few times more, at random moments, unless it has been set anew.
type alarm [4]*time.Timer

// firstGap is longer than the scheduler lets one goroutine run.
const firstGap = 40 * time.Millisecond

func newAlarm(ring func()) (a alarm) {
	for i := range a {
		a[i] = time.AfterFunc(math.MaxInt64, ring)
		a[i].Stop()
	}
	return a
}

func (a alarm) set(delay time.Duration) {
	for i, timer := range a {
		timer.Reset(delay)
		gap := firstGap << i
		delay += gap + rand.N(gap)
	}
}
