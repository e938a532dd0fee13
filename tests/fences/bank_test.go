package fencetests

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/libredlock/libredlock/bindings/go/fences"
)

const accounts = 6

var languages = []string{"PHP", "Go"}

// A bank has accounts that start at 0, and knows what they should hold by what its workers report.
type bank struct {
	*database
	redis *deployment
	owed  [accounts]atomic.Int64
}

func newBank(t *testing.T, driver string) *bank {
	b := &bank{database: newDatabase(t, driver), redis: deploy(t)}
	must(t, fences.New(b.DB, dialects[driver]).Create(t.Context()))
	b.exec("CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance BIGINT NOT NULL, fence BIGINT NOT NULL)")
	// An entry is numbered while its account's row is locked, and so in the order of that account's commits.
	b.exec("CREATE TABLE ledger (number SERIAL, account INTEGER NOT NULL, fence BIGINT NOT NULL)")
	for id := range accounts {
		b.exec("INSERT INTO accounts VALUES (%d, 0, 0)", id)
		// The control that raises blindly would not try again after a deadlock over a new row.
		b.exec("INSERT INTO redlock_fences VALUES ('%s', 0, 0)", digest(account(id)))
	}
	return b
}

// wrongBalances counts the accounts that have lost an update.
func (b *bank) wrongBalances() (count int) {
	for id := range accounts {
		if b.number("SELECT balance FROM accounts WHERE id = %d", id) != b.owed[id].Load() {
			count++
		}
	}
	return count
}

// fallenFences counts the entries whose fence is below that of their account's last commit.
func (b *bank) fallenFences() int64 {
	return b.number("SELECT count(*) FROM (SELECT fence, LAG(fence) OVER (PARTITION BY account ORDER BY number) AS earlier " +
		"FROM ledger) AS entries WHERE fence < earlier")
}

// A worker is a teller's process.
type worker struct {
	bank    *bank
	process *exec.Cmd
	input   io.Writer
	answers chan string
	commits atomic.Int64

	low, high, amount int
}

func (b *bank) hire(language string, m method, via *database) *worker {
	process := exec.Command(os.Args[0], "worker", b.redis.url, string(m), b.driver, via.goDSN())
	if language == "PHP" {
		process = exec.Command("php", "worker.php", b.redis.url, string(m), via.phpDSN())
	}
	input, err := process.StdinPipe()
	must(b.t, err)
	output, err := process.StdoutPipe()
	must(b.t, err)
	start(b.t, process)
	w := &worker{bank: b, process: process, input: input, answers: make(chan string, 16)}
	go func() {
		defer close(w.answers)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			w.answers <- lines.Text()
		}
	}()
	return w
}

func (w *worker) order(low, high, amount int, ttl time.Duration, pause string) {
	w.low, w.high, w.amount = low, high, amount
	fmt.Fprintln(w.input, low, high, amount, ttl.Milliseconds(), pause)
}

// answer books the transfer if it has committed.
func (w *worker) answer() string {
	select {
	case answer := <-w.answers:
		if answer == "committed" {
			w.bank.owed[w.low].Add(int64(-w.amount))
			w.bank.owed[w.high].Add(int64(w.amount))
			w.commits.Add(1)
		}
		return answer
	case <-time.After(patience):
		return "no answer"
	}
}

func (w *worker) ask(word string) string {
	fmt.Fprintln(w.input, word)
	return w.answer()
}

func (w *worker) signal(signal syscall.Signal) { check(w.process.Process.Signal(signal)) }

func TestTheTableAddsOneRoundTripOrTwoOnMySQL(t *testing.T) {
	t.Parallel()
	for driver, want := range map[string]int64{postgres: 1, mariadb: 2} {
		for _, language := range languages {
			t.Run(driver+"/"+language, func(t *testing.T) {
				b := newBank(t, driver)
				via := *b.database
				via.path = filepath.Join(socketFolder(t), filepath.Base(b.path))
				counter, _ := newRelay(t, "unix", via.path, b.path)
				roundTrips := func(m method) int64 {
					w := b.hire(language, m, &via)
					for range 2 { // The first also connects.
						counter.roundTrips.Store(0)
						w.order(0, 1, 1, time.Hour, "never")
						equal(t, "the outcome", w.answer(), "committed")
					}
					return counter.roundTrips.Load()
				}
				equal(t, "added round trips", roundTrips(withTable)-roundTrips(lockAlone), want)
			})
		}
	}
}
