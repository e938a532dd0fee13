// Command driver runs libredlock's benchmarks and writes their report.
// docs/performance.md describes the method.
package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
)

var (
	quick       = flag.Bool("quick", false, "a smoke run: short rounds, small sizes and no verdicts")
	docs        = flag.Bool("docs", false, "run nothing, and put the latest results into the manual")
	commandPath = flag.String("command", "build/out/redlock", "the redlock command")
)

type scenario struct {
	name, title string
	run         func(*bench)
}

var scenarios = slices.Concat(parts["contended"], parts["uncontended"], parts["faults"], parts["scale"])

var parts = map[string][]scenario{
	"uncontended": {
		{"c", "C, one caller", cOneCaller},
		{"c-redis8", "C, one caller, on Redis 8.8", cOnRedis8},
		{"c-threads", "C, 64 threads with a name each", cThreads},
		{"go", "Go, one goroutine", goOneCaller},
		{"go-many", "Go, 64 goroutines with a name each", goManyCallers},
		{"purego", "Go without cgo", pureGo},
		{"php", "PHP, in a loop", phpLoop},
		{"adapters", "Symfony and Laravel, in a loop", adapters},
		{"fpm", "Yii under php-fpm", fpm},
		{"rust", "Async Rust", asyncRust},
		{"js", "JavaScript", javaScript},
		{"python", "Python", python},
		{"far", "One caller, 1 ms from Redis", farAway},
		{"trips", "Round trips and first use", trips},
		{"fences", "The table of fences", fenceTable},
	},
	"contended": {
		{"contention", "16 processes on one name, 2 ms hold, 5 ms pause", contention},
		{"crowd", "160 processes on one name, 2 ms hold, 5 ms pause", crowd},
		{"no-hold", "16 processes on one name, no hold, no pause", noHold},
		{"handover", "Handing a lock over", handOver},
		{"turn-cost", "What a turn costs Redis", turnCost},
		{"redisson", "Beside Redisson", besideRedisson},
		{"python-wait", "Python: 16 processes on one name, 2 ms hold, 5 ms pause", pythonContention},
		{"mixed", "A mixed fleet", mixedFleet},
	},
	"faults": {
		{"delay", "16 processes on one name, 2 ms hold, 5 ms pause, 1 ms from Redis", delayed},
		{"dead", "Dead waiters", deadWaiters},
		{"notice", "Waiting with no message from the holder", unannounced},
		{"signals", "Signals during a PHP wait", signals},
		{"quorum", "A quorum with one server frozen", quorum},
		{"sentinel", "Sentinel failover", sentinel},
	},
	"scale": {
		{"queue", "Thousands of waiting clients", longQueues},
		{"readers", "10,000 readers behind a writer", manyReaders},
		{"goroutines", "Many waiting goroutines", goroutines},
		{"command", "The redlock command", redlockCommand},
		{"million", "A million cycles, beside many renewed locks", million},
	},
}

// A bench is one scenario's run: what it has started, and what it has found.
// A step that fails panics, which ends that scenario only.
type bench struct {
	section
	cleanups []func()
}

// A skip is the panic of a scenario that lacks something optional.
type skip string

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// sized picks the value for a full run or for a quick one.
func sized[T any](full, small T) T {
	if *quick {
		return small
	}
	return full
}

func eventually(what string, holds func() bool) {
	for deadline := time.Now().Add(patience); !holds(); sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			panic("gave up waiting for " + what)
		}
	}
}

// scoped runs a step, and then stops whatever it started.
func (b *bench) scoped(step func()) {
	mark := len(b.cleanups)
	defer func() {
		for _, cleanup := range slices.Backward(b.cleanups[mark:]) {
			cleanup()
		}
		b.cleanups = b.cleanups[:mark]
	}()
	step()
}

// perform runs a scenario and keeps its result, however it ends.
func perform(s scenario) (result section) {
	b := bench{section: section{Title: s.title, Began: time.Now()}}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case skip:
			b.skipped("The run", string(cause))
		default:
			b.judged("The run", strings.Join(strings.Fields(fmt.Sprint(cause)), " "), "", failed)
		}
		if ctx.Err() != nil {
			os.Exit(1)
		}
		b.Took = time.Since(b.Began)
		b.save(s.name)
		result = b.section
	}()
	b.scoped(func() { s.run(&b) })
	return
}

// selected takes the names of scenarios and of parts.
func selected(names []string) (chosen []scenario) {
	if len(names) == 0 {
		return scenarios
	}
	for _, name := range names {
		if part := parts[name]; part != nil {
			chosen = append(chosen, part...)
		} else if at := slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == name }); at >= 0 {
			chosen = append(chosen, scenarios[at])
		} else {
			fmt.Fprintf(os.Stderr, "There is no scenario or part %q. Choose from:\n", name)
			for _, part := range slices.Sorted(maps.Keys(parts)) {
				fmt.Fprintln(os.Stderr, part)
				for _, s := range parts[part] {
					fmt.Fprintf(os.Stderr, "  %-12s%s\n", s.name, s.title)
				}
			}
			os.Exit(2)
		}
	}
	return chosen
}

func main() {
	flag.Parse()
	// The proxy sleeps in system calls, which must not hold up its other connections.
	runtime.GOMAXPROCS(64)
	status := 0
	if !*docs {
		for _, s := range selected(flag.Args()) {
			r := perform(s)
			if fmt.Printf("%s(%s took %.0f s)\n\n", r.markdown(), s.name, r.Took.Seconds()); r.failed() {
				status = 1
			}
		}
	}
	results, missing := latest()
	if *docs && results != nil {
		publish(results)
	}
	fmt.Print(summary(results))
	if missing != nil {
		fmt.Printf("\nNot run yet: make bench ONLY=%q\n", strings.Join(missing, " "))
	}
	os.Exit(status)
}
