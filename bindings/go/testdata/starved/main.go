// Starved holds a renewed lock for two ttls on one core, beside 50 busy goroutines.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime"
	"time"

	"github.com/libredlock/libredlock/bindings/go"
)

const ttl = 3 * time.Second

func main() {
	runtime.GOMAXPROCS(1)
	client, err := redlock.Open(os.Getenv("REDLOCK_URL"))
	if err != nil {
		log.Fatal(err)
	}
	lock, err := client.Acquire(context.Background(), "starved", ttl, redlock.Renew())
	if err != nil {
		log.Fatal(err)
	}
	end := time.Now().Add(2 * ttl)
	for range 50 {
		go func() {
			for time.Now().Before(end) {
			}
		}()
	}
	time.Sleep(time.Until(end))
	if err := lock.Release(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println("kept")
}
