package integration

// docs/go-recipes.md shows this file's declarations.

import (
	"context"
	"errors"
	"log"
	"sync/atomic"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/libredlock/libredlock/bindings/go"
)

// lead runs work whenever this host is the leader, until ctx ends. The work must
// return when its own context ends.
func lead(ctx context.Context, client *redlock.Client, name, address string, work func(context.Context, *redlock.Lock)) error {
	for ctx.Err() == nil {
		lock, err := client.Acquire(ctx, name, 5*time.Second, redlock.Renew(), redlock.Fence(), redlock.Label(address))
		if errors.Is(err, redlock.ErrUnavailable) {
			log.Printf("cannot stand for leader: %v", err)
			time.Sleep(time.Second)
			continue
		} else if err != nil {
			return err
		}
		term, endTerm := context.WithCancel(lock.Context())
		forget := context.AfterFunc(ctx, endTerm)
		work(term, lock)
		forget()
		endTerm()
		_ = lock.Release(ctx) // If the lock was lost, stand again.
	}
	return ctx.Err()
}

// leaderOf gives the leader's address, or "" while there is none.
func leaderOf(ctx context.Context, client *redlock.Client, name string) (string, error) {
	info, err := client.Inspect(ctx, name)
	for _, holder := range info.Holders {
		if holder.State == redlock.HolderHolding {
			return holder.Label, nil
		}
	}
	return "", err
}

type cronLocker struct {
	client  *redlock.Client
	atLeast time.Duration
}

func (l cronLocker) Lock(ctx context.Context, job string) (gocron.Lock, error) {
	lock, err := l.client.TryAcquire(ctx, "cron:"+job, 30*time.Second, redlock.Renew(), redlock.AtLeast(l.atLeast))
	if err != nil {
		return nil, err
	}
	return cronLock{lock}, nil
}

type cronLock struct{ *redlock.Lock }

func (l cronLock) Unlock(ctx context.Context) error { return l.Release(ctx) }

func newLockingScheduler(client *redlock.Client) (gocron.Scheduler, error) {
	return gocron.NewScheduler(gocron.WithDistributedLocker(cronLocker{client, 10 * time.Second}))
}

type cronElector struct{ lock atomic.Pointer[redlock.Lock] }

func (e *cronElector) IsLeader(context.Context) error {
	if lock := e.lock.Load(); lock != nil {
		return lock.Valid()
	}
	return errors.New("this host has not been elected")
}

// newElectedScheduler stands for election until ctx ends.
func newElectedScheduler(ctx context.Context, client *redlock.Client, address string) (gocron.Scheduler, error) {
	elector := new(cronElector)
	go func() {
		err := lead(ctx, client, "cron", address, func(term context.Context, lock *redlock.Lock) {
			elector.lock.Store(lock)
			<-term.Done()
		})
		log.Printf("no longer standing for leader: %v", err)
	}()
	return gocron.NewScheduler(gocron.WithDistributedElector(elector))
}
