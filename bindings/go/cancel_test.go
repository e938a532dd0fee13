package redlock_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libredlock/libredlock/bindings/go"
)

// aimCancellations runs calls whose contexts end just as they succeed. The delay
// before each cancellation follows that moment, however quick the machine is.
func aimCancellations(t *testing.T, call func(name string, cancelled func() context.Context) error) {
	var won, lost atomic.Int64
	together(8, func(i int) {
		delay := 200 * time.Microsecond
		for round := range 80 {
			err := call(fmt.Sprintf("name-%d-%d", i, round), func() context.Context {
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(delay, cancel)
				return ctx
			})
			switch {
			case err == nil:
				won.Add(1)
				delay -= delay / 4
			case errors.Is(err, context.Canceled):
				lost.Add(1)
				delay += delay/4 + time.Microsecond
			default:
				t.Error(err)
			}
		}
	})
	if won.Load() == 0 || lost.Load() == 0 {
		t.Fatalf("%d calls succeeded and %d were cancelled, so nothing raced", won.Load(), lost.Load())
	}
}

func TestAContextThatEndsAsALockIsWonLeavesNoAtLeastTime(t *testing.T) {
	s, client := setUp(t)
	var given atomic.Int64
	aimCancellations(t, func(name string, cancelled func() context.Context) error {
		_, err := client.Acquire(cancelled(), name, long, redlock.AtLeast(24*time.Hour))
		if err == nil {
			given.Add(1)
		}
		return err
	})
	eventually(t, "only the locks that callers got were left", func() bool {
		return s.do(t, "EVAL", "return #redis.call('KEYS', 'name-*') - #redis.call('KEYS', '*:redlock:*')", "0") ==
			strconv.FormatInt(given.Load(), 10)
	})
}

func TestAContextThatEndsAsAnUpgradeSucceedsLeavesWhatItsErrorSays(t *testing.T) {
	_, client := setUp(t)
	aimCancellations(t, func(name string, cancelled func() context.Context) error {
		lock, err := client.Acquire(t.Context(), name, long, redlock.Shared(), redlock.Fence())
		if err != nil {
			return err
		}
		defer lock.Release(t.Context())
		shareFence := lock.Fence()
		err = lock.Upgrade(cancelled())
		if upgraded := err == nil; upgraded != (lock.Kind() == redlock.KindExclusive) || upgraded != (lock.Fence() > shareFence) {
			t.Errorf("after the error %v the lock is %v, and its fence has risen by %d", err, lock.Kind(), lock.Fence()-shareFence)
		}
		return err
	})
}
