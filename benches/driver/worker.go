package main

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A worker runs one library on the driver's orders. It prints an empty line when
// it is ready, then answers each line of input with one line of integers. Times
// are nanoseconds, and moments are on the monotonic clock. Most workers know:
//
//	cycles CALLERS SPAN LIMIT      each caller locks and unlocks a name of its own
//	                               for SPAN or LIMIT times; gives cycles and time.
//	                               With release=background in the URL, the time
//	                               runs until Redis says that the name is free.
//	contend START END HOLD PAUSE CALLERS
//	                               each caller takes turns on the name "contended", and
//	                               gives a line with the moments asked, got and done of
//	                               each turn. Only Go and Java have more than one caller.
//
// Commands that only one worker knows are described there.
type worker struct {
	process
	in      io.Writer
	out     *os.File
	answers *bufio.Reader
}

func (b *bench) workers(count int, l library, url string) []*worker {
	all := make([]*worker, count)
	for i := range all {
		p := command(append(slices.Clone(l.command), l.url(url))...)
		in, out := must(p.StdinPipe()), must(p.StdoutPipe())
		all[i] = &worker{b.start(p), in, out.(*os.File), bufio.NewReader(out)}
	}
	for _, w := range all {
		w.answer()
	}
	return all
}

func (b *bench) worker(l library, url string) *worker { return b.workers(1, l, url)[0] }

func (w *worker) tell(verb string, arguments ...any) {
	for _, argument := range arguments {
		verb += fmt.Sprintf(" %d", argument)
	}
	must(fmt.Fprintln(w.in, verb))
}

func (w *worker) answer() (numbers []time.Duration) {
	check(w.out.SetReadDeadline(time.Now().Add(3 * patience)))
	line, err := w.answers.ReadString('\n')
	if err != nil {
		panic(fmt.Errorf("no answer from %s: %w", w.Cmd, err))
	}
	for word := range strings.FieldsSeq(line) {
		numbers = append(numbers, time.Duration(must(strconv.ParseInt(word, 10, 64))))
	}
	return numbers
}

func (w *worker) ask(verb string, arguments ...any) []time.Duration {
	w.tell(verb, arguments...)
	return w.answer()
}

// rate gives cycles per second.
func (w *worker) rate(callers int, span time.Duration) float64 {
	answer := w.ask("cycles", callers, span, math.MaxInt32)
	return float64(answer[0]) / answer[1].Seconds()
}

// repeat starts so many cycles in all.
func (w *worker) repeat(callers, cycles int) { w.tell("cycles", callers, time.Hour, cycles/callers) }

// cycle runs so many cycles with one caller, and gives the time they took.
func (w *worker) cycle(cycles int) time.Duration {
	w.repeat(1, cycles)
	return w.answer()[1]
}

// take acquires "contended", waiting if it must, and gives the moment it got it.
func (w *worker) take(ttl time.Duration) time.Duration { return w.ask("take", ttl)[0] }

// give releases it, and gives the moments at which that began and succeeded.
func (w *worker) give() (began, ended time.Duration) {
	answer := w.ask("give")
	return answer[0], answer[1]
}

// awaitWaiters watches the length of its queue.
func (w *worker) awaitWaiters(count int) {
	eventually(fmt.Sprint(count, " waiters"), func() bool { return int(w.ask("waiters")[0]) == count })
}
