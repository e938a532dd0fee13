package fencetests

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	redlock "github.com/libredlock/libredlock/bindings/go"
	"github.com/libredlock/libredlock/bindings/go/fences"
)

// A shop has a Redis, and a database with a table of fences and 1 of item 42 in stock.
type shop struct {
	*database
	redis  *deployment
	client *redlock.Client
	table  *fences.Table
}

func onEach(t *testing.T, drivers []string, test func(*testing.T, *shop)) {
	t.Parallel()
	for _, driver := range drivers {
		t.Run(driver, func(t *testing.T) {
			s := &shop{database: newDatabase(t, driver), redis: deploy(t)}
			s.client, s.table = s.open(""), fences.New(s.DB, dialects[driver])
			must(t, s.table.Create(t.Context()))
			s.exec("CREATE TABLE stock (id INTEGER PRIMARY KEY, quantity INTEGER NOT NULL)")
			s.exec("INSERT INTO stock VALUES (42, 1)")
			test(t, s)
		})
	}
}

func (s *shop) open(options string) *redlock.Client {
	client, err := redlock.Open(s.redis.url + options)
	must(s.t, err)
	s.t.Cleanup(func() { client.Close() })
	return client
}

func (s *shop) lock(name string, options ...redlock.Option) *redlock.Lock {
	s.t.Helper()
	lock, err := s.client.TryAcquire(s.t.Context(), name, time.Hour, append(options, redlock.Fence())...)
	must(s.t, err)
	return lock
}

func (s *shop) quantity() int64 { return s.number("SELECT quantity FROM stock") }

func addOne(ctx context.Context, tx *sql.Tx) error {
	var quantity int
	err := tx.QueryRowContext(ctx, "SELECT quantity FROM stock").Scan(&quantity)
	if err == nil {
		_, err = tx.ExecContext(ctx, fmt.Sprint("UPDATE stock SET quantity = ", quantity+1))
	}
	return err
}

func (s *shop) admits(lock *redlock.Lock, options ...fences.Option) {
	s.t.Helper()
	before := s.quantity()
	must(s.t, s.table.Transaction(s.t.Context(), lock, addOne, options...))
	equal(s.t, "the quantity", s.quantity(), before+1)
}

func (s *shop) noWork(context.Context, *sql.Tx) error {
	s.t.Error("the work ran")
	return nil
}

func (s *shop) rejects(kind error, text string, lock *redlock.Lock, options ...fences.Option) string {
	s.t.Helper()
	err := s.table.Transaction(s.t.Context(), lock, s.noWork, options...)
	fails(s.t, err, kind, text)
	equal(s.t, "connections in use", s.Stats().InUse, 0)
	return err.Error()
}

func (s *shop) refuses(lock *redlock.Lock, options ...fences.Option) string {
	s.t.Helper()
	return s.rejects(redlock.ErrLost, "a later holder has committed", lock, options...)
}

func TestAHolderIsRefusedOnceALaterOneHasCommitted(t *testing.T) {
	onEach(t, allDrivers, func(t *testing.T, s *shop) {
		stale := s.lock("a")
		s.admits(stale)
		s.admits(stale)
		s.redis.flush(t)
		later := s.lock("a")
		s.exec("UPDATE redlock_fences SET raised_at = 0")
		s.admits(later)
		must(t, s.table.Create(t.Context()))
		s.refuses(stale)
		must(t, stale.Valid())
		equal(t, "the row's fence", s.fenceOf("a"), later.Fence())
		age := time.Since(time.Unix(s.number("SELECT raised_at FROM redlock_fences"), 0))
		equal(t, "the row is new", age.Abs() < patience, true)
	})
}

func TestARefusalShowsThatTheClockWentBack(t *testing.T) {
	onEach(t, allDrivers, func(t *testing.T, s *shop) {
		s.exec("INSERT INTO redlock_fences VALUES ('%s', 4102444800000000, 0)", digest("a"))
		lock := s.lock("a")
		ours := time.UnixMicro(lock.Fence()).UTC().Format(time.DateTime)
		for _, part := range []string{ours, "4102444800000000 (2100-01-01 00:00:00 UTC)", "clock has gone back", digest("a")} {
			s.rejects(redlock.ErrLost, part, lock)
		}
	})
}

func TestARowBelongsToTheWholeKey(t *testing.T) {
	onEach(t, allDrivers, func(t *testing.T, s *shop) {
		stale, err := s.open("&prefix=shop:").TryAcquire(t.Context(), "order:42", time.Hour, redlock.Fence())
		must(t, err)
		s.redis.flush(t)
		s.admits(s.lock("order:42"))
		s.admits(stale)
		s.admits(s.lock("shop:order:42"))
		s.refuses(stale)
	})
}

func TestAnyNameHasARowOfItsOwn(t *testing.T) {
	onEach(t, allDrivers, func(t *testing.T, s *shop) {
		long := strings.Repeat("é", 500)
		for _, name := range []string{"'); DROP TABLE stock; --", "\x00\xff\n", "? $1 %s", "a", "A", "a ", long + "1", long + "2"} {
			stale := s.lock(name)
			s.redis.flush(t)
			later := s.lock(name)
			s.admits(later)
			text := s.refuses(stale)
			equal(t, "the error is short text", utf8.ValidString(text) && len(text) < 800 && !strings.ContainsFunc(text, unicode.IsControl), true)
			equal(t, "the row's fence", s.fenceOf(name), later.Fence())
		}
		equal(t, "rows", s.number("SELECT count(*) FROM redlock_fences"), 8)
	})
}

func TestSeveralNamesAreRaisedAllOrNone(t *testing.T) {
	onEach(t, allDrivers, func(t *testing.T, s *shop) {
		var others []string
		for n := range 999 {
			others = append(others, strconv.Itoa(n))
		}
		many := s.lock("many", redlock.Also(others...))
		s.admits(many)
		equal(t, "rows", s.number("SELECT count(*) FROM redlock_fences WHERE fence = %d", many.Fence()), 1000)

		stale := s.lock("c", redlock.Also("a", "b"))
		s.redis.flush(t)
		s.admits(s.lock("b"))
		s.rejects(redlock.ErrLost, `lock "b" is lost`, stale)
		equal(t, "the others' fences", s.fenceOf("a")+s.fenceOf("c"), 0)
	})
}

func TestAnOuterHandleWorksAfterAnInnerOneGotAHigherFence(t *testing.T) {
	onEach(t, allDrivers, func(t *testing.T, s *shop) {
		outer := s.lock("a", redlock.Owner("me"))
		first := outer.Fence()
		s.admits(outer)
		inner := s.lock("a", redlock.Owner("me"), redlock.Also("b"))
		equal(t, "the inner fence is higher", inner.Fence() > first, true)
		s.admits(inner)
		s.admits(outer)
		must(t, inner.Release(t.Context()))
		s.admits(outer)
	})
}

func TestAnAdoptedLockUsesTheFenceThatCameWithIt(t *testing.T) {
	onEach(t, allDrivers, func(t *testing.T, s *shop) {
		given := s.lock("a")
		given.Detach()
		adopted, err := s.client.Adopt(t.Context(), "a", given.Token())
		must(t, err)
		s.rejects(redlock.ErrInvalid, "use fences.Passed", adopted)
		s.rejects(redlock.ErrInvalid, "cannot have the fence 0", adopted, fences.Passed(0))
		s.rejects(redlock.ErrInvalid, "over a day ahead", adopted, fences.Passed(given.Fence()*1000))
		s.admits(adopted, fences.Passed(given.Fence()))
		s.redis.flush(t)
		s.admits(s.lock("a"))
		s.refuses(adopted, fences.Passed(given.Fence()))
	})
}

func TestALockThatCannotBeFencedIsToldTheCure(t *testing.T) {
	onEach(t, []string{sqlite}, func(t *testing.T, s *shop) {
		plain, err := s.client.TryAcquire(t.Context(), "plain", time.Hour)
		must(t, err)
		s.rejects(redlock.ErrInvalid, "acquire it with redlock.Fence", plain)
		s.rejects(redlock.ErrInvalid, "only for an adopted lock", s.lock("fenced"), fences.Passed(7))
		s.rejects(redlock.ErrInvalid, "upgrade it", s.lock("semaphore", redlock.Limit(2)))

		share := s.lock("share", redlock.Shared())
		s.rejects(redlock.ErrInvalid, "upgrade it", share)
		must(t, share.TryUpgrade(t.Context()))
		s.admits(share)
		must(t, share.Downgrade(t.Context()))
		s.rejects(redlock.ErrInvalid, "upgrade it", share)
		must(t, share.Release(t.Context()))
		s.rejects(redlock.ErrLost, "released", share)

		s.table = fences.New(s.DB, 0)
		s.rejects(redlock.ErrInvalid, "use fences.PostgreSQL", s.lock("a"))
		fails(t, s.table.Create(t.Context()), redlock.ErrInvalid, "no dialect 0")
	})
}

func TestAMissingTableIsToldTheCure(t *testing.T) {
	onEach(t, allDrivers, func(t *testing.T, s *shop) {
		s.exec("DROP TABLE redlock_fences")
		lock := s.lock("a")
		s.rejects(redlock.ErrInvalid, "call Table.Create", lock)
		must(t, s.table.Create(t.Context()))
		s.admits(lock)
	})
}

func manual(ctx context.Context, db *sql.DB, client *redlock.Client) {
	table := fences.New(db, fences.PostgreSQL) // or fences.MySQL, fences.SQLite
	check(table.Create(ctx))                   // once, as in a migration

	lock, err := client.Acquire(ctx, "stock:42", 10*time.Second, redlock.Fence())
	check(err)
	defer lock.Release(ctx)
	check(table.Transaction(ctx, lock, func(ctx context.Context, tx *sql.Tx) error {
		var left int // Read inside the work.
		err := tx.QueryRowContext(ctx, "SELECT quantity FROM stock WHERE id = 42").Scan(&left)
		if err == nil && left > 0 {
			_, err = tx.ExecContext(ctx, "UPDATE stock SET quantity = $1 WHERE id = 42", left-1)
		}
		return err
	}))
}

func TestTheManualsExampleSellsOnlyWhatIsInStock(t *testing.T) {
	onEach(t, []string{postgres}, func(t *testing.T, s *shop) {
		page, err := os.ReadFile("../../docs/fences.md")
		must(t, err)
		source, err := os.ReadFile("table_test.go")
		must(t, err)
		example := regexp.MustCompile("(?s)```go\n(.*?)```").FindSubmatch(page)[1]
		equal(t, "it is the example", strings.Contains(strings.ReplaceAll(string(source), "\n\t", "\n"), string(example)), true)
		manual(t.Context(), s.DB, s.client)
		manual(t.Context(), s.DB, s.client)
		equal(t, "the quantity", s.quantity(), 0)
	})
}
