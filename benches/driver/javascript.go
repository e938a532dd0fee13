package main

import (
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"time"
)

// A script is a run of benches/js, which makes its own measurements.
type script struct {
	process
	lines *json.Decoder
	// watched gives its threads and sockets so far, and ends the watch.
	watched func() []usage
}

// A jsLine is one line of its output.
type jsLine struct {
	Bytes, Callers float64
	Libredlock     sample
	ByHand         sample `json:"by_hand"`
	Before, After  struct{ Wasm, Heap float64 }
}

func (b *bench) startJS(url string, arguments ...string) script {
	p := command(append([]string{"node", "--expose-gc", "benches/js/bench.js", url}, arguments...)...)
	out := must(p.StdoutPipe()).(*os.File)
	check(out.SetReadDeadline(time.Now().Add(10 * patience)))
	b.start(p)
	seen := make(chan []usage)
	go func() {
		for all := []usage(nil); ; {
			select {
			case seen <- all:
				return
			case <-time.After(100 * time.Millisecond):
				if u := threadsAndSockets(p.Process.Pid); u.sockets > 0 {
					all = append(all, u)
				}
			}
		}
	}()
	watched := sync.OnceValue(func() []usage { return <-seen })
	b.cleanups = append(b.cleanups, func() { watched() })
	return script{p, json.NewDecoder(out), watched}
}

func (s script) next() (line jsLine) {
	if err := s.lines.Decode(&line); err != nil {
		panic(fmt.Errorf("no answer from %s: %w", s.Cmd, err))
	}
	return line
}

// growth gives the usage early in a run of `memory`, and the most after that.
func (s script) growth() (early, late usage) {
	line, seen := s.next(), s.watched()
	seen = seen[len(seen)/10:]
	early = seen[0]
	for _, u := range seen {
		late.threads, late.sockets = max(late.threads, u.threads), max(late.sockets, u.sockets)
	}
	early.memoryKB = (line.Before.Wasm + line.Before.Heap) / 1024
	late.memoryKB = (line.After.Wasm + line.After.Heap) / 1024
	return early, late
}

func javaScript(b *bench) {
	s := b.startJS(b.redis().url, "size", "rate", "--rounds", sized("11", "1"), "--seconds", sized("0.3", "0.05"))
	b.target("Size of the module, KB", under(400), s.next().Bytes/1000)
	rows := [][]string{{"Callers", "libredlock, cycles per second", "node-redis by hand"}}
	for range 2 {
		line := s.next()
		rows = append(rows, []string{figure(line.Callers), line.Libredlock.String(), line.ByHand.String()})
		b.target(fmt.Sprintf("Rate against node-redis by hand, %.0f at a time", line.Callers), atLeast(0.8), line.Libredlock.over(line.ByHand)...)
	}
	b.table(rows)
}
