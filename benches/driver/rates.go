package main

import (
	"os"
	"time"
)

// rates measures uncontended cycles per second. The first library is ours.
func (b *bench) rates(url string, rounds, callers int, libraries ...library) []sample {
	span := sized(500*time.Millisecond, 100*time.Millisecond)
	var workers []*worker
	for _, l := range libraries {
		w := b.worker(l, url)
		w.rate(callers, span/2)
		workers = append(workers, w)
	}
	var rates []sample
	rows := [][]string{{"Library", "Cycles per second"}}
	for i, rate := range interleave(rounds, len(workers), func(i int) float64 { return workers[i].rate(callers, span) }) {
		rates = append(rates, rate)
		rows = append(rows, []string{libraries[i].label, sample(rate).String()})
	}
	b.table(rows)
	return rates
}

func hiredis() library { return inC("hiredis", "hiredis") }

func (b *bench) besideHiredis(program string, g goal) {
	onCore := func(l library) library { return library{l.label, pinned(1, l.command...)} }
	b.note("Redis %s and the client each have a core.", version(program, "--version"))
	rates := b.rates(b.serve(pinned(0, program)).url, 11, 1, onCore(ourC()), onCore(hiredis()))
	b.target("Rate against hiredis", g, rates[0].over(rates[1])...)
}

func cOneCaller(b *bench) { b.besideHiredis(redisProgram(), atLeast(0.9)) }

func cOnRedis8(b *bench) {
	program := os.Getenv("REDIS_8_SERVER")
	if _, err := os.Stat(program); err != nil {
		panic(skip("set REDIS_8_SERVER to a redis-server 8.8, or install micromamba"))
	}
	b.besideHiredis(program, atLeast(1))
}

func cThreads(b *bench) {
	rates := b.rates(b.redis().url, 11, 64, ourC(), hiredis())
	b.target("Rate against hiredis with a connection each", atLeast(1.3), rates[0].over(rates[1])...)
}
