package fencetests

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"

	redlock "github.com/libredlock/libredlock/bindings/go"
	"github.com/libredlock/libredlock/bindings/go/fences"
)

type work = func(context.Context, *sql.Tx) error

func (s *shop) inBackground(lock *redlock.Lock, w work, options ...fences.Option) <-chan error {
	done := make(chan error, 1)
	go func() { done <- s.table.Transaction(s.t.Context(), lock, w, options...) }()
	return done
}

func (s *shop) awaitRaising(key string, sessions int64) {
	s.t.Helper()
	eventually(s.t, "holders wait for the row of "+key, func() bool { return s.raising(key) == sessions })
}

func TestTheNextHolderWaitsAndThenReadsWhatWasCommitted(t *testing.T) {
	onEach(t, servers, func(t *testing.T, s *shop) {
		for _, level := range []sql.IsolationLevel{sql.LevelDefault, sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable} {
			before, name := s.quantity(), level.String()
			var next <-chan error
			must(t, s.table.Transaction(t.Context(), s.lock(name), func(ctx context.Context, tx *sql.Tx) error {
				s.redis.flush(t)
				next = s.inBackground(s.lock(name), addOne, fences.Isolation(level))
				s.awaitRaising(name, 1)
				return addOne(ctx, tx)
			}, fences.Isolation(level)))
			must(t, <-next)
			equal(t, "the quantity at "+name, s.quantity(), before+2)
		}
	})
}

func TestAContextEndsTheWaitForAFrozenHolder(t *testing.T) {
	onEach(t, servers, func(t *testing.T, s *shop) {
		lock, done := s.lock("a"), make(chan error, 1)
		must(t, s.table.Transaction(t.Context(), lock, func(context.Context, *sql.Tx) error {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go func() { done <- s.table.Transaction(ctx, lock, s.noWork) }()
			s.awaitRaising("a", 1)
			cancel()
			fails(t, <-done, context.Canceled, "raising the fence")
			return nil
		}))
	})
}

func TestTheWorkRunsAtTheChosenLevel(t *testing.T) {
	onEach(t, []string{postgres}, func(t *testing.T, s *shop) {
		var level string
		must(t, s.table.Transaction(t.Context(), s.lock("a"), func(ctx context.Context, tx *sql.Tx) error {
			return tx.QueryRowContext(ctx, "SHOW transaction_isolation").Scan(&level)
		}, fences.Isolation(sql.LevelSerializable)))
		equal(t, "the level", level, "serializable")
	})
}

func TestGoroutinesThatShareALockLoseNoUpdate(t *testing.T) {
	onEach(t, allDrivers, func(t *testing.T, s *shop) {
		lock := s.lock("a")
		var all []<-chan error
		for range 8 {
			all = append(all, s.inBackground(lock, addOne))
		}
		for _, done := range all {
			must(t, <-done)
		}
		equal(t, "the quantity", s.quantity(), 9)
	})
}

// A holder that took rows in the order given would have "c" while it waits for "a".
func TestRowsAreLockedInTheOrderOfTheirKeys(t *testing.T) {
	onEach(t, servers, func(t *testing.T, s *shop) {
		var next <-chan error
		first, last := s.lock("a"), s.lock("c")
		must(t, s.table.Transaction(t.Context(), first, func(ctx context.Context, _ *sql.Tx) error {
			s.redis.flush(t)
			next = s.inBackground(s.lock("c", redlock.Also("b", "a")), addOne)
			s.awaitRaising("a", 1)
			limited, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			return s.table.Transaction(limited, last, addOne)
		}))
		must(t, <-next)
		equal(t, "the quantity", s.quantity(), 3)
	})
}

// InnoDB makes a deadlock of those that wait for a new row, when that is rolled back.
func TestWaitersOutlastARollbackOfTheFirstRaise(t *testing.T) {
	onEach(t, servers, func(t *testing.T, s *shop) {
		lock, declined := s.lock("a"), errors.New("declined")
		var waiters []<-chan error
		equal(t, "the error", s.table.Transaction(t.Context(), lock, func(context.Context, *sql.Tx) error {
			for range 3 {
				waiters = append(waiters, s.inBackground(lock, addOne))
			}
			s.awaitRaising("a", 3)
			return declined
		}), declined)
		for _, done := range waiters {
			must(t, <-done)
		}
		equal(t, "the quantity", s.quantity(), 4)
	})
}

func TestALockThatIsLostDuringTheRaiseStartsNoWork(t *testing.T) {
	onEach(t, servers, func(t *testing.T, s *shop) {
		var next <-chan error
		first := s.lock("a")
		must(t, s.table.Transaction(t.Context(), first, func(ctx context.Context, _ *sql.Tx) error {
			s.redis.flush(t)
			waiter := s.lock("a")
			next = s.inBackground(waiter, s.noWork)
			s.awaitRaising("a", 1)
			s.redis.flush(t)
			fails(t, waiter.Check(ctx), redlock.ErrLost, "")
			return nil
		}))
		fails(t, <-next, redlock.ErrLost, "")
		equal(t, "the row's fence", s.fenceOf("a"), first.Fence())
	})
}

func TestWorkThatDoesNotEndWellIsRolledBackWithItsFence(t *testing.T) {
	onEach(t, allDrivers, func(t *testing.T, s *shop) {
		lock, declined := s.lock("a"), errors.New("declined")
		run := func(end func(tx *sql.Tx, cancel func()) error) (err error) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			defer func() {
				if cause := recover(); cause != nil {
					err = fmt.Errorf("panic: %w", cause.(error))
				}
			}()
			return s.table.Transaction(ctx, lock, func(ctx context.Context, tx *sql.Tx) error {
				must(t, addOne(ctx, tx))
				return end(tx, cancel)
			})
		}
		equal(t, "the error", run(func(*sql.Tx, func()) error { return declined }), declined)
		fails(t, run(func(*sql.Tx, func()) error { panic(declined) }), declined, "panic")
		fails(t, run(func(_ *sql.Tx, cancel func()) error { cancel(); return nil }), context.Canceled, "")
		fails(t, run(func(tx *sql.Tx, _ func()) error { return tx.Rollback() }), redlock.ErrInvalid, "the work ended")
		equal(t, "the quantity", s.quantity(), 1)
		equal(t, "the row's fence", s.fenceOf("a"), 0)
		fails(t, run(func(tx *sql.Tx, _ func()) error { return tx.Commit() }), redlock.ErrInvalid, "the work ended")
		s.admits(lock)
	})
}

func TestACallInsideAnothersWorkIsToldTheCure(t *testing.T) {
	onEach(t, allDrivers, func(t *testing.T, s *shop) {
		lock, elsewhere := s.lock("a"), fences.New(newDatabase(t, sqlite).DB, fences.SQLite)
		must(t, elsewhere.Create(t.Context()))
		var kept context.Context
		must(t, s.table.Transaction(t.Context(), lock, func(ctx context.Context, _ *sql.Tx) error {
			kept = ctx
			again := fences.New(s.DB, dialects[s.driver])
			fails(t, again.Transaction(ctx, lock, s.noWork), redlock.ErrInvalid, "already open")
			return elsewhere.Transaction(ctx, lock, func(context.Context, *sql.Tx) error { return nil })
		}))
		must(t, s.table.Transaction(kept, lock, addOne))
	})
}
