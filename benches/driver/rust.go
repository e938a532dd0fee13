package main

import (
	"fmt"
	"os"
)

// asyncRust runs on each of tokio's runtimes, since they wake a task in different ways.
func asyncRust(b *bench) {
	const worker = built + "rust-worker"
	if _, err := os.Stat(worker); err != nil {
		panic(skip("benches/rust could not be built"))
	}
	url := b.redis().url
	for _, runtime := range []string{"multi-thread", "current-thread"} {
		b.note("On tokio's %s runtime:", runtime)
		ours := library{label: "libredlock, async Rust", command: []string{worker, "libredlock", runtime}}
		rslock := library{label: "rslock", command: []string{worker, "rslock", runtime}}
		for _, tasks := range []int{1, 64} {
			r, work := b.race(url, 11, tasks, ours, rslock), fmt.Sprintf("%s, %d at a time", runtime, tasks)
			b.target("Rate against rslock, "+work, atLeast(1), r.ratio(ours, rslock)...)
			b.showRace("cycles", "Async Rust, "+work, r, ours, rslock)
		}
	}
}
