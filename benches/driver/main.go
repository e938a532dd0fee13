// Command driver runs libredlock's benchmarks and writes their report.
// docs/performance.md describes the method.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
)

var (
	quick       = flag.Bool("quick", false, "a smoke run: short rounds, small sizes and no verdicts")
	docs        = flag.Bool("docs", false, "run nothing, and put the latest results into "+page)
	commandPath = flag.String("command", "build/out/redlock", "the redlock command")
)

type scenario struct {
	name, title string
	run         func(*bench)
}

var scenarios = []scenario{
	{"c", "C, one caller", cOneCaller},
	{"c-redis8", "C, one caller, on Redis 8.8", cOnRedis8},
	{"c-threads", "C, 64 threads with a name each", cThreads},
	{"go", "Go, one goroutine", goOneCaller},
	{"go-many", "Go, 64 goroutines with a name each", goManyCallers},
	{"php", "PHP, in a loop", phpLoop},
	{"fpm", "Yii under php-fpm", fpm},
	{"js", "JavaScript", javaScript},
	{"trips", "Round trips and first use", trips},
	{"contention", "16 processes on one name, 2 ms hold, 5 ms pause", contention},
	{"crowd", "160 processes on one name, 2 ms hold, 5 ms pause", crowd},
	{"no-hold", "16 processes on one name, no hold, no pause", noHold},
	{"delay", "With 1 ms added to each round trip", delayed},
	{"dead", "Dead waiters", deadWaiters},
	{"notice", "Waiting with no message from the holder", unannounced},
	{"signals", "Signals during a PHP wait", signals},
	{"goroutines", "Many waiting goroutines", goroutines},
	{"renewal", "Many renewed locks", renewal},
	{"million", "A million cycles", million},
	{"quorum", "A quorum of five with one server frozen", quorum},
	{"sentinel", "Sentinel failover", sentinel},
	{"command", "The redlock command", redlockCommand},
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

func (b *bench) run(s scenario) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case skip:
			b.skipped("The run", string(cause))
		default:
			b.judged("The run", strings.NewReplacer("|", `\|`, "\n", " ", "\r", "").Replace(fmt.Sprint(cause)), "", failed)
		}
	}()
	b.scoped(func() { s.run(b) })
}

func selected(names []string) (chosen []scenario) {
	if len(names) == 0 {
		return scenarios
	}
	for _, name := range names {
		at := slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == name })
		if at < 0 {
			fmt.Fprintf(os.Stderr, "There is no scenario %q. Choose from:\n", name)
			for _, s := range scenarios {
				fmt.Fprintf(os.Stderr, "  %-12s%s\n", s.name, s.title)
			}
			os.Exit(2)
		}
		chosen = append(chosen, scenarios[at])
	}
	return chosen
}

func main() {
	flag.Parse()
	if *docs {
		if err := publish(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	// The proxy sleeps in system calls, which must not hold up its other connections.
	runtime.GOMAXPROCS(64)
	var results []result
	for _, s := range selected(flag.Args()) {
		b, start := bench{section: section{title: s.title}}, time.Now()
		if b.run(s); ctx.Err() != nil {
			os.Exit(1)
		}
		r := result{s.title, b.markdown(), b.chart, b.targets, time.Since(start)}
		fmt.Printf("%s(%s took %.0f s)\n\n", r.Markdown, s.name, r.Took.Seconds())
		r.save(s.name)
		results = append(results, r)
	}
	text, failures := summary(results)
	fmt.Print(text)
	if failures > 0 {
		os.Exit(1)
	}
}
