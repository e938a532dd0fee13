package main

import (
	"fmt"
	"time"
)

// Our reading of "flat" and "linear", which leaves room for allocators and schedulers.
var (
	flatMemoryKB = atMost(2048)
	flatThreads  = atMost(2)
	linear       = atMost(1.5)
)

// spent gives a Go worker's bytes of native memory and its processor time.
func (w *worker) spent() (native float64, processor time.Duration) {
	answer := w.ask("spent")
	return float64(answer[0]), answer[1]
}

// A cost is what each waiter or lock takes.
type cost struct{ nativeKB, micros float64 }

func (b *bench) scaling(item, timing string, count int, tenth, full cost) {
	b.table([][]string{
		{"Number", "Native KB per " + item, timing + " per " + item + ", µs"},
		{figure(float64(count / 10)), figure(tenth.nativeKB), figure(tenth.micros)},
		{figure(float64(count)), figure(full.nativeKB), figure(full.micros)},
	})
	b.target(fmt.Sprintf("Memory per %s, against a tenth as many", item), linear, full.nativeKB/tenth.nativeKB)
	b.target(fmt.Sprintf("Time per %s, against a tenth as many", item), linear, full.micros/tenth.micros)
}

func goroutines(b *bench) {
	var threads float64
	wait := func(count int) (c cost) {
		b.scoped(func() {
			url := b.redis().url
			holder, w := b.worker(ourC, url), b.worker(ourGo, url)
			w.cycle(1)
			holder.take(time.Hour)
			before, _ := w.spent()
			start := now()
			w.ask("queue", count)
			holder.awaitWaiters(count)
			native, _ := w.spent()
			holder.give()
			w.ask("drain")
			c = cost{(native - before) / 1024 / float64(count), 1000 * ms(now()-start) / float64(count)}
			// Go keeps the threads that it starts, so this is the peak.
			threads = w.usage().threads
		})
		return c
	}
	count := sized(50_000, 1000)
	tenth, full := wait(count/10), wait(count)
	b.target("OS threads", atMost(32), threads)
	b.target("Native KB per waiter", atMost(4), full.nativeKB)
	b.scaling("waiter", "Time to queue and serve", count, tenth, full)
}

func renewal(b *bench) {
	count, span := sized(10_000, 500), sized(time.Minute, 1500*time.Millisecond)
	b.note("Go holds the locks for %.0f s with a ttl of 3 s.", span.Seconds())
	keep := func(count int) (finish func() (c cost, lost float64)) {
		w := b.worker(ourGo, b.redis().url)
		w.cycle(1)
		before, began := w.spent()
		w.ask("keep", count, 3*time.Second)
		return func() (cost, float64) {
			native, ended := w.spent()
			c := cost{(native - before) / 1024 / float64(count), 1000 * ms(ended-began) / float64(count)}
			return c, float64(w.ask("audit")[0])
		}
	}
	finishTenth, finishFull := keep(count/10), keep(count)
	sleep(span)
	tenth, lostOfTenth := finishTenth()
	full, lost := finishFull()
	b.target("Locks lost", atMost(0), lostOfTenth+lost)
	b.scaling("lock", "Processor time", count, tenth, full)
}

// million runs the languages side by side, since it judges no time.
func million(b *bench) {
	cycles, url := sized(1_000_000, 3200), b.redis().url
	libraries, callers := []library{ourC, ourGo, ourPHP}, []int{16, 16, 1}
	var workers []*worker
	for _, l := range libraries {
		workers = append(workers, b.worker(l, url))
	}
	script := b.startJS(url, "memory", "--cycles", fmt.Sprint(cycles))
	var early []usage
	for tenth := range 10 {
		for i, w := range workers {
			w.repeat(callers[i], cycles/10)
		}
		for _, w := range workers {
			if w.answer(); tenth == 0 {
				early = append(early, w.usage())
			}
		}
	}
	rows := [][]string{{"At the end", "Memory, KB", "Threads", "Sockets"}}
	flat := func(label string, early, late usage) {
		rows = append(rows, []string{label, figure(late.memoryKB), figure(late.threads), figure(late.sockets)})
		b.target(label+": growth of memory, KB", flatMemoryKB, late.memoryKB-early.memoryKB)
		b.target(label+": growth of threads", flatThreads, late.threads-early.threads)
		b.target(label+": growth of sockets", atMost(0), late.sockets-early.sockets)
	}
	for i, w := range workers {
		flat(libraries[i].label, early[i], w.usage())
	}
	before, after := script.growth()
	flat("libredlock, JavaScript", before, after)
	b.table(rows)
}
