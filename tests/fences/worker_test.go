package fencetests

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	redlock "github.com/libredlock/libredlock/bindings/go"
	"github.com/libredlock/libredlock/bindings/go/fences"
)

// A method is how a worker guards its transfers. All of them take the lock.
type method string

const (
	withTable    method = "table"
	lockAlone    method = "lock"
	fenceColumn  method = "where"
	noComparison method = "blind"
)

// A teller is the Go worker, and worker.php is its twin. For each line of input,
//
//	LOW HIGH AMOUNT TTL_MS PAUSE
//
// it moves AMOUNT from the account LOW to the account HIGH, and answers "committed", "refused"
// or "unavailable". At the step PAUSE, "acquired" or "read", it says "paused" and waits for
// "go". Until then it answers "shorten" by cutting its ttl to 100 ms.
type teller struct {
	method method
	driver string
	db     *sql.DB
	input  *bufio.Scanner

	accounts [2]int
	amount   int
	pause    string
	lock     *redlock.Lock
}

func serve(url string, m method, driver, dsn string) {
	client, err := redlock.Open(url)
	check(err)
	db, err := sql.Open(driver, dsn)
	check(err)
	ctx, w := context.Background(), teller{method: m, driver: driver, db: db, input: bufio.NewScanner(os.Stdin)}
	for w.input.Scan() {
		var ttl time.Duration
		_, err := fmt.Sscan(w.input.Text(), &w.accounts[0], &w.accounts[1], &w.amount, &ttl, &w.pause)
		check(err)
		w.lock, err = client.Acquire(ctx, account(w.accounts[1]), ttl*time.Millisecond,
			redlock.Also(account(w.accounts[0])), redlock.Fence(), redlock.Renew())
		if err != nil {
			fmt.Println("unavailable")
			continue
		}
		w.reach("acquired")
		err = w.guarded(ctx)
		_ = w.lock.Release(ctx) // It may well be lost.
		if errors.Is(err, redlock.ErrLost) {
			fmt.Println("refused")
		} else {
			check(err)
			fmt.Println("committed")
		}
	}
}

func account(id int) string { return fmt.Sprint("account:", id) }

func (w *teller) reach(step string) {
	for step == w.pause {
		if fmt.Println("paused"); !w.input.Scan() || w.input.Text() == "go" {
			return
		}
		_ = w.lock.Extend(context.Background(), 100*time.Millisecond) // To lose it is the aim.
	}
}

func (w *teller) guarded(ctx context.Context) error {
	if w.method == withTable {
		return fences.New(w.db, dialects[w.driver]).Transaction(ctx, w.lock, w.transfer)
	}
	tx, err := w.db.Begin()
	check(err)
	defer tx.Rollback()
	if w.method == noComparison {
		var rows []string
		for _, key := range w.lock.Keys() {
			rows = append(rows, fmt.Sprintf("('%s', %d, 0)", digest(key.Key), key.Fence))
		}
		_, err := tx.Exec("INSERT INTO redlock_fences VALUES " + strings.Join(rows, ", ") + map[string]string{
			postgres: " ON CONFLICT (digest) DO UPDATE SET fence = excluded.fence",
			mariadb:  " ON DUPLICATE KEY UPDATE fence = VALUES(fence)",
		}[w.driver])
		check(err)
	}
	if err := w.lock.Valid(); err != nil {
		return err
	}
	if err := w.transfer(ctx, tx); err != nil {
		return err
	}
	return tx.Commit()
}

func (w *teller) transfer(_ context.Context, tx *sql.Tx) error {
	var balances [2]int
	for i, id := range w.accounts {
		check(tx.QueryRow(fmt.Sprint("SELECT balance FROM accounts WHERE id = ", id)).Scan(&balances[i]))
	}
	w.reach("read")
	time.Sleep(2 * time.Millisecond)
	fence := w.lock.Fence()
	for i, balance := range []int{balances[0] - w.amount, balances[1] + w.amount} {
		update := fmt.Sprintf("UPDATE accounts SET balance = %d, fence = %d WHERE id = %d", balance, fence, w.accounts[i])
		if w.method == fenceColumn {
			update += fmt.Sprint(" AND fence <= ", fence)
		}
		result, err := tx.Exec(update)
		check(err)
		if changed, _ := result.RowsAffected(); changed == 0 {
			return redlock.ErrLost
		}
		_, err = tx.Exec(fmt.Sprintf("INSERT INTO ledger (account, fence) VALUES (%d, %d)", w.accounts[i], fence))
		check(err)
	}
	return nil
}
