package integration

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/google/uuid"
	"github.com/libredlock/libredlock/bindings/go"
)

func TestThePageShowsTheRecipesThatAreTested(t *testing.T) {
	page, err := os.ReadFile("../../../docs/go-recipes.md")
	is(t, err, nil)
	source, err := os.ReadFile("recipes_test.go")
	is(t, err, nil)
	var shown []string
	for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(page, -1) {
		shown = append(shown, string(block[1]))
	}
	if _, declared, _ := strings.Cut(string(source), "\n)\n\n"); strings.Join(shown, "\n") != declared {
		t.Error("the page's code differs from recipes_test.go")
	}
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

func awaitLeader(t *testing.T, client *redlock.Client, name, address string, waiters int) {
	t.Helper()
	until(t, "the leader was "+address, func() bool {
		leader, err := leaderOf(t.Context(), client, name)
		is(t, err, nil)
		info, err := client.Inspect(t.Context(), name)
		is(t, err, nil)
		return leader == address && info.Waiters == waiters
	})
}

func TestALeaderIsFoundByItsLabelAndReplacedWhenItLosesItsLockOrStops(t *testing.T) {
	connect := startRedis(t)
	observer, causes := connect(), make(chan error, 8)
	stand := func(address string) (stop func()) {
		ctx, cancel := context.WithCancel(t.Context())
		client, ended := connect(), make(chan error, 1)
		go func() {
			ended <- lead(ctx, client, "leader", address, func(term context.Context, _ *redlock.Lock) {
				<-term.Done()
				causes <- context.Cause(term)
			})
		}()
		return func() {
			cancel()
			is(t, <-ended, context.Canceled)
		}
	}
	stopA := stand("a:80")
	awaitLeader(t, observer, "leader", "a:80", 0)
	stopB := stand("b:80")
	awaitLeader(t, observer, "leader", "a:80", 1)

	_, err := observer.ForceRelease(t.Context(), "leader", false)
	is(t, err, nil)
	is(t, <-causes, redlock.ErrLost)
	awaitLeader(t, observer, "leader", "b:80", 1)

	stopB()
	is(t, <-causes, context.Canceled)
	awaitLeader(t, observer, "leader", "a:80", 0)
	stopA()
	awaitLeader(t, observer, "leader", "", 0)
}

// schedule starts a job that counts its runs.
func schedule(t *testing.T, scheduler gocron.Scheduler, when gocron.JobDefinition, runs *atomic.Int64, options ...gocron.JobOption) {
	t.Helper()
	_, err := scheduler.NewJob(when, gocron.NewTask(func() { runs.Add(1) }), append(options, gocron.WithName("report"))...)
	is(t, err, nil)
	scheduler.Start()
	t.Cleanup(func() { _ = scheduler.Shutdown() })
}

func TestGocronRunsAJobOnOneHostThoughTheOthersAreLate(t *testing.T) {
	connect := startRedis(t)
	var runs, skips atomic.Int64
	countSkips := gocron.WithEventListeners(gocron.AfterLockError(func(_ uuid.UUID, _ string, err error) {
		if errors.Is(err, redlock.ErrBusy) {
			skips.Add(1)
		}
	}))
	for host := range int64(3) {
		client := connect()
		scheduler, err := newLockingScheduler(client)
		is(t, err, nil)
		schedule(t, scheduler, gocron.OneTimeJob(gocron.OneTimeJobStartImmediately()), &runs, countSkips)
		until(t, "the host had had its turn, and the job was over", func() bool {
			info, err := client.Inspect(t.Context(), "cron:report")
			is(t, err, nil)
			return runs.Load()+skips.Load() > host && len(info.Holders) == 1 && info.Holders[0].State == redlock.HolderAtLeast
		})
	}
	if runs.Load() != 1 {
		t.Errorf("the job ran %d times", runs.Load())
	}
}

func TestGocronRunsJobsOnlyOnTheLeaderAndThenOnItsSuccessor(t *testing.T) {
	connect := startRedis(t)
	observer := connect()
	stand := func(ctx context.Context, address string) *atomic.Int64 {
		scheduler, err := newElectedScheduler(ctx, connect(), address)
		is(t, err, nil)
		runs := new(atomic.Int64)
		schedule(t, scheduler, gocron.DurationJob(10*time.Millisecond), runs)
		return runs
	}
	ctx, resign := context.WithCancel(t.Context())
	defer resign()
	first := stand(ctx, "a")
	awaitLeader(t, observer, "cron", "a", 0)
	second := stand(t.Context(), "b")
	awaitLeader(t, observer, "cron", "a", 1)
	runsOn := func(leader, other *atomic.Int64) {
		t.Helper()
		start, others := leader.Load(), other.Load()
		until(t, "the leader had run the job ten times", func() bool { return leader.Load() >= start+10 })
		// One run may have begun before its host resigned.
		if gained := other.Load() - others; gained > 1 {
			t.Errorf("the other host ran the job %d times", gained)
		}
	}
	runsOn(first, second)
	resign()
	awaitLeader(t, observer, "cron", "b", 0)
	runsOn(second, first)
}
