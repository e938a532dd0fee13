// Command fences is the Go worker for the table of fences: fences DRIVER DSN URL.
// driver/fences.go has its protocol.
package main

import (
	"bufio"
	"context"
	"database/sql"
	"fmt"
	"os"
	"time"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/lib/pq"
	redlock "github.com/libredlock/libredlock/bindings/go"
	"github.com/libredlock/libredlock/bindings/go/fences"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func addOne(_ context.Context, tx *sql.Tx) error {
	var count int
	check(tx.QueryRow("SELECT total FROM counter").Scan(&count))
	_, err := tx.Exec(fmt.Sprint("UPDATE counter SET total = ", count+1))
	return err
}

func main() {
	ctx, db := context.Background(), must(sql.Open(os.Args[1], os.Args[2]))
	table := fences.New(db, map[string]fences.Dialect{"postgres": fences.PostgreSQL, "mysql": fences.MySQL}[os.Args[1]])
	check(table.Create(ctx))
	must(db.Exec("DROP TABLE IF EXISTS counter"))
	must(db.Exec("CREATE TABLE counter AS SELECT 0 AS total"))
	client := must(redlock.Open(os.Args[3]))

	fmt.Println()
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		var verb string
		var count int
		must(fmt.Sscan(input.Text(), &verb, &count))
		var took time.Duration
		for range count {
			lock := must(client.TryAcquire(ctx, "counter", time.Minute, redlock.Fence()))
			began := time.Now()
			if verb == "fenced" {
				check(table.Transaction(ctx, lock, addOne))
			} else {
				tx := must(db.Begin())
				check(addOne(ctx, tx))
				check(tx.Commit())
			}
			took += time.Since(began)
			check(lock.Release(ctx))
		}
		fmt.Println(took.Nanoseconds())
	}
}
