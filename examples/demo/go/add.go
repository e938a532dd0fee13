// Usage: add URL FILE TIMES locked|unlocked. Adds 1 to the number in FILE, TIMES times.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	redlock "github.com/libredlock/libredlock/bindings/go"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func addOne(path string) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	must(err)
	defer file.Close()
	var count int
	_, err = fmt.Fscan(file, &count)
	must(err)
	time.Sleep(time.Millisecond)
	_, err = file.WriteAt(fmt.Appendf(nil, "%9d", count+1), 0)
	must(err)
}

func main() {
	url, path, mode := os.Args[1], os.Args[2], os.Args[4]
	times, err := strconv.Atoi(os.Args[3])
	must(err)
	client, err := redlock.Open(url)
	must(err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	for range times {
		if mode != "locked" {
			addOne(path)
			continue
		}
		lock, err := client.Acquire(ctx, "counter", 10*time.Second)
		must(err)
		addOne(path)
		must(lock.Release(ctx))
	}
}
