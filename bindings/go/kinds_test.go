package redlock_test

import (
	"context"
	"fmt"
	"iter"
	"os"
	"slices"
	"testing"

	"github.com/libredlock/libredlock/bindings/go"
)

func TestReadersShareAndAWaitingWriterIsNotStarved(t *testing.T) {
	_, client := setUp(t)
	readers := []*redlock.Lock{take(t, client, "a", long, redlock.Shared()), take(t, client, "a", long, redlock.Shared())}
	writer := queue(t.Context(), t, client, "a", 1)
	isBusy(t, client, "a", redlock.Shared())
	for _, reader := range readers {
		equal(t, "the writer being early", len(writer), 0)
		must(t, reader.Release(t.Context()))
	}
	must(t, receive(t, writer).err)
}

func TestASemaphoreKeepsItsLimit(t *testing.T) {
	_, client := setUp(t)
	first := take(t, client, "a", long, redlock.Limit(2))
	take(t, client, "a", long, redlock.Limit(2))
	isBusy(t, client, "a", redlock.Limit(2))
	_, err := client.TryAcquire(t.Context(), "a", long, redlock.Limit(3))
	matches(t, err, redlock.ErrInvalid)
	mentions(t, err, "limit")
	must(t, first.Release(t.Context()))
	take(t, client, "a", long, redlock.Limit(2))
}

func TestSeveralNamesAreAllOrNone(t *testing.T) {
	s, client := setUp(t)
	obstacle := take(t, client, "c", long)
	isBusy(t, client, "b", redlock.Also("a", "c"))
	ctx, cancel := context.WithCancel(t.Context())
	waiter := queue(ctx, t, client, "c", 1, redlock.Also("a", "b"))
	cancel()
	matches(t, receive(t, waiter).err, context.Canceled)
	eventually(t, "the others were free", func() bool { return s.do(t, "EXISTS", "a", "b") == "0" })

	must(t, obstacle.Release(t.Context()))
	lock := take(t, client, "b", long, redlock.Also("a"), redlock.Also("c"))
	equal(t, "the name", lock.Name(), "b")
	equal(t, "the number held", s.do(t, "EXISTS", "a", "b", "c"), "3")
	must(t, lock.Release(t.Context()))
	equal(t, "the number held", s.do(t, "EXISTS", "a", "b", "c"), "0")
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

func TestFencesRiseAcrossAnEmptyRestart(t *testing.T) {
	s, client := setUp(t)
	before := take(t, client, "a", long, redlock.Fence()).Fence()
	s.stop()
	must(t, s.start())
	after := take(t, client, "a", long, redlock.Fence()).Fence()
	equal(t, "rising", 0 < before && before < after, true)
}

func TestAQuorumLocksWithANodeDown(t *testing.T) {
	a, _ := setUp(t)
	b, c := startServer(t), startServer(t)
	p := startProxy(t, c)
	p.stall()
	client := open(t, "redis+quorum://"+a.address()+","+b.address()+","+p.address)
	lock := take(t, client, "a", long)
	equal(t, "the majority's values", a.do(t, "GET", "a")+b.do(t, "GET", "a"), lock.Token()+lock.Token())
	must(t, lock.Release(t.Context()))
}

func TestInspectTellsEveryKind(t *testing.T) {
	s, client := setUp(t)
	take(t, client, "exclusive", long)
	take(t, client, "shared", long, redlock.Limit(5))
	take(t, client, "shared", long, redlock.Limit(5))
	s.do(t, "SET", "foreign", "data")
	host, err := os.Hostname()
	must(t, err)

	for holders, name := range []string{"free", "exclusive", "shared"} {
		info := inspect(t, client, name)
		equal(t, "the kind", info.Kind.String(), name)
		equal(t, "having a ttl", info.TTL > long/2, holders > 0)
		equal(t, "the number of holders", len(info.Holders), holders)
		for _, holder := range info.Holders {
			equal(t, "the holder", holder, redlock.Holder{Host: host, PID: os.Getpid(), TTL: holder.TTL})
			equal(t, "a plausible ttl", long/2 < holder.TTL && holder.TTL <= long, true)
		}
	}
	equal(t, "the limit", inspect(t, client, "shared").Limit, 5)
	foreign := inspect(t, client, "foreign")
	equal(t, "the kind", foreign.Kind, redlock.KindForeign)
	equal(t, "never expiring", foreign.TTL < 0, true)
}

func TestForceReleaseWakesTheNextAndSparesOtherData(t *testing.T) {
	s, client := setUp(t)
	stuck := take(t, client, "a", long)
	waiter := queue(t.Context(), t, client, "a", 1)
	s.do(t, "SET", "data", "precious")
	_, err := client.ForceRelease(t.Context(), "data", false)
	matches(t, err, redlock.ErrInvalid)

	for name, want := range map[string]bool{"a": true, "data": true, "free": false} {
		wasHeld, err := client.ForceRelease(t.Context(), name, name == "data")
		must(t, err)
		equal(t, name+" having been held", wasHeld, want)
	}
	must(t, receive(t, waiter).err)
	matches(t, stuck.Check(t.Context()), redlock.ErrLost)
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
