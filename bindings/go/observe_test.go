package redlock_test

import (
	"fmt"
	"log"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/libredlock/libredlock/bindings/go"
)

func observe(t *testing.T, client *redlock.Client, observer func(redlock.Event)) (stop func()) {
	t.Helper()
	stop, err := client.Observe(observer)
	must(t, err)
	return stop
}

func TestEveryObserverGetsEachEventInOrderAndNoToken(t *testing.T) {
	s, client := setUp(t)
	var first, second []redlock.Event
	stopFirst := observe(t, client, func(e redlock.Event) { first = append(first, e) })
	stopSecond := observe(t, client, func(e redlock.Event) { second = append(second, e) })
	lock := take(t, client, "a\x00", long, redlock.Label("job"), redlock.Token("hunter2"))
	isBusy(t, client, "a\x00", redlock.Label("rival"))
	time.Sleep(20 * time.Millisecond)
	must(t, lock.Release(t.Context()))
	stopFirst()
	stopFirst()
	lock = take(t, client, "b", long, redlock.Token("hunter2"))
	s.do(t, "DEL", "b")
	matches(t, lock.Check(t.Context()), redlock.ErrLost)
	stopSecond()

	var told []string
	for _, e := range second {
		told = append(told, fmt.Sprintf("%v %s %s", e.Kind, e.Name, e.Label))
	}
	equal(t, "the events", strings.Join(told, ","), "acquired a\x00 job,busy a\x00 rival,released a\x00 job,acquired b ,lost b ")
	equal(t, "those before the stop", fmt.Sprint(first), fmt.Sprint(second[:3]))
	equal(t, "a plausible time held", 20*time.Millisecond <= second[2].Duration && second[2].Duration < long, true)
	equal(t, "having a reason", second[4].Reason != "", true)
	equal(t, "showing the token", strings.Contains(fmt.Sprint(second), "hunter2"), false)
}

func TestAStuckObserverDelaysNoRenewalAndIsToldWhatItMissed(t *testing.T) {
	_, client := setUp(t)
	const tries = 4400
	var seen, missed uint64
	unstuck, ends := make(chan struct{}), make(chan string, 1)
	observe(t, client, func(e redlock.Event) {
		<-unstuck
		if missed += e.Missed; e.Kind == redlock.EventBusy && e.Name == "a" {
			seen++
		}
		if e.Kind == redlock.EventReleased || seen == 1000 {
			ends <- fmt.Sprint(seen+missed, missed > 0)
		}
	})
	lock := take(t, client, "a", 3*brief, redlock.Renew())
	together(20, func(int) {
		for range tries / 20 {
			_, _ = client.TryAcquire(t.Context(), "a", long)
		}
	})
	eventually(t, "it was renewed past its ttl", func() bool { return client.Counters().Renewed >= 4 })
	close(unstuck)
	receive(t, ends) // Now there is room.
	must(t, lock.Release(t.Context()))
	equal(t, "the events seen or missed", receive(t, ends), fmt.Sprint(tries, true))
}

// It is not parallel, since it takes over the log and counts goroutines.
func TestAnObserverOutlivesItsPanicAndEndsWithItsClient(t *testing.T) {
	var logged strings.Builder
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	client := open(t, startServer(t).url())
	_, err := client.Observe(nil)
	matches(t, err, redlock.ErrInvalid)
	stop := observe(t, client, func(e redlock.Event) { panic("at " + e.Kind.String()) })
	must(t, take(t, client, "a", long).Release(t.Context()))
	must(t, client.Close())
	eventually(t, "its goroutine ended", func() bool { return !isRunning(".Observe.") })
	stop()
	equal(t, "logging both", strings.Contains(logged.String(), "at acquired") && strings.Contains(logged.String(), "at released"), true)
}
