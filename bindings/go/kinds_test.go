package redlock_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/libredlock/libredlock/bindings/go"
)

// upgrading starts an upgrade, and returns once it waits.
func upgrading(ctx context.Context, t *testing.T, client *redlock.Client, lock *redlock.Lock) <-chan error {
	t.Helper()
	done := make(chan error, 1)
	go func() { done <- lock.Upgrade(ctx) }()
	awaitWaiters(t, client, lock.Name(), 1)
	return done
}

func TestAnUpgradeWaitsForTheOtherSharesAndADowngradeLetsThemIn(t *testing.T) {
	_, client := setUp(t)
	lock, other := take(t, client, "a", long, redlock.Shared(), redlock.Fence()), take(t, client, "a", long, redlock.Shared())
	fence, work := lock.Fence(), lock.Context()
	matches(t, lock.TryUpgrade(t.Context()), redlock.ErrBusy)
	upgraded := upgrading(t.Context(), t, client, lock)
	matches(t, other.Upgrade(t.Context()), redlock.ErrBusy)
	must(t, other.Release(t.Context()))
	must(t, receive(t, upgraded))
	equal(t, "the kind", inspect(t, client, "a").Kind, redlock.KindExclusive)
	equal(t, "a new fence", lock.Fence() > fence, true)

	reader := queue(t.Context(), t, client, "a", 1, redlock.Shared())
	must(t, lock.Downgrade(t.Context()))
	must(t, receive(t, reader).err)
	must(t, work.Err())
	must(t, lock.Release(t.Context()))
	matches(t, lock.Upgrade(t.Context()), redlock.ErrLost)
	matches(t, lock.Downgrade(t.Context()), redlock.ErrLost)
}

func TestAnUpgradeThatItsContextEndsKeepsItsShare(t *testing.T) {
	_, client := setUp(t)
	lock := take(t, client, "a", long, redlock.Shared())
	take(t, client, "a", long, redlock.Shared())
	ctx, cancel := context.WithCancel(t.Context())
	upgraded := upgrading(ctx, t, client, lock)
	cancel()
	matches(t, receive(t, upgraded), context.Canceled)
	awaitWaiters(t, client, "a", 0)
	// Only a stall of the machine past the grace makes an answer late.
	eventually(t, "a deadline was busy", func() bool {
		err := lock.Upgrade(within(t, 50*time.Millisecond))
		return errors.Is(err, redlock.ErrBusy) && errors.Is(err, context.DeadlineExceeded)
	})
	must(t, lock.Check(t.Context()))
	take(t, client, "a", long, redlock.Shared())
}

func TestAnOwnerReEntersAndTheLastReleaseFrees(t *testing.T) {
	s, client := setUp(t)
	outer, inner := take(t, client, "a", long, redlock.Owner("job")), take(t, client, "a", long, redlock.Owner("job"))
	isBusy(t, client, "a", redlock.Owner("another job"))
	ctx := outer.Context()
	must(t, inner.Release(t.Context()))
	must(t, inner.Release(t.Context()))
	must(t, ctx.Err())
	equal(t, "the lock's presence", s.has(t, "a"), true)
	must(t, outer.Release(t.Context()))
	equal(t, "the lock's presence", s.has(t, "a"), false)
}

func TestForceReleaseHolderSparesEveryoneElse(t *testing.T) {
	s, client := setUp(t)
	take(t, client, "a", long)
	holder := inspect(t, client, "a").Holders[0]
	for _, bad := range []redlock.Holder{{Host: holder.Host, PID: -1}, {Host: holder.Host + "\x00", PID: holder.PID}} {
		_, err := client.ForceReleaseHolder(t.Context(), "a", bad)
		matches(t, err, redlock.ErrInvalid)
	}
	for _, whom := range []redlock.Holder{{Host: holder.Host, PID: holder.PID + 1}, {Host: "elsewhere", PID: holder.PID}, holder} {
		freed, err := client.ForceReleaseHolder(t.Context(), "a", whom)
		must(t, err)
		equal(t, "freeing", freed, whom == holder)
		equal(t, "the lock's presence", s.has(t, "a"), !freed)
	}
}

// names returns the distinct names of a list, sorted.
func names(list iter.Seq2[redlock.Info, error]) (found []string, last error) {
	for info, err := range list {
		if last = err; err == nil {
			found = append(found, info.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(found))), last
}

func TestListStreamsTheLocksUnderAPrefix(t *testing.T) {
	s, client := setUp(t)
	var want []string
	for i := range 300 {
		want = append(want, take(t, client, fmt.Sprintf("job*%03d", i), long).Name())
	}
	take(t, client, "jobless", long)
	s.do(t, "SET", "job*foreign", "x", "PX", "600000")

	for foreign, want := range map[bool][]string{false: want, true: append(want, "job*foreign")} {
		got, err := names(client.List(t.Context(), "job*", foreign))
		must(t, err)
		equal(t, "the list", fmt.Sprint(got), fmt.Sprint(want))
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var errs []error
	for _, err := range client.List(ctx, "", false) {
		errs = append(errs, err)
		cancel()
	}
	equal(t, "the number of steps", len(errs), 2)
	matches(t, errs[1], context.Canceled)
}

func TestAListThatIsLeftEarlyIsFreed(t *testing.T) {
	s, client := setUp(t)
	s.do(t, "EVAL", "for i = 1, 1000 do redis.call('SET', i, 'x', 'EX', 600) end", "0")
	for _, err := range client.List(t.Context(), "", true) {
		must(t, err)
		break
	}
	client.Close()
	eventually(t, "the connection closed", func() bool { return connections(t, s) == 0 })
}
