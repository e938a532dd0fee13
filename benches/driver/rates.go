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

func (b *bench) besideHiredis(program string, g goal) {
	onCore := func(l library) library { l.command = pinned(1, l.command...); return l }
	b.note("Redis %s and the client each have a core.", version(program, "--version"))
	rates := b.rates(b.serve(pinned(0, program)).url, 11, 1, onCore(ourC), onCore(hiredis))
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
	rates := b.rates(b.redis().url, 11, 64, ourC, hiredis)
	b.target("Rate against hiredis with a connection each", atLeast(1.3), rates[0].over(rates[1])...)
}

func (b *bench) besideGoPeers(callers int, g goal) {
	rates := b.rates(b.redis().url, 11, callers, ourGo, redsync, rueidis, rueidisTuned, hiredis)
	faster := rates[1]
	if rates[2].median() > faster.median() {
		faster = rates[2]
	}
	b.target("Rate against the faster peer on its defaults", g, rates[0].over(faster)...)
}

func goOneCaller(b *bench)   { b.besideGoPeers(1, atLeast(1.1)) }
func goManyCallers(b *bench) { b.besideGoPeers(64, atLeast(1.5)) }

func phpLoop(b *bench) {
	rates := b.rates(b.redis().url, 11, 1, present(ourPHP, symfony, yii, hiredis)...)
	b.target("Rate against symfony/lock", atLeast(2), rates[0].over(rates[1])...)
	if haveYii() {
		b.target("Rate against yii2-redis", atLeast(1), rates[0].over(rates[2])...)
	} else {
		b.skipped("Rate against yii2-redis", noYii)
	}
}

func trips(b *bench) {
	s := b.redis()
	p := b.proxy(s, 0)
	perCycle := func(w *worker) float64 {
		const cycles = 200
		w.cycle(1)
		return p.during(func() { w.cycle(cycles) }) / cycles
	}
	rows := [][]string{{"Peer", "Round trips per uncontended cycle"}}
	for _, l := range present(hiredis, redsync, rueidis, rueidisTuned, symfony, yii) {
		b.scoped(func() { rows = append(rows, []string{l.label, figure(perCycle(b.worker(l, p.url)))}) })
	}
	b.table(rows)
	for _, l := range []library{ourC, ourGo, ourPHP} {
		b.target("Round trips per uncontended cycle: "+l.label, atMost(2), perCycle(b.worker(l, p.url)))
	}
	reader := b.worker(ourC, p.url)
	reader.ask("share")
	b.target("Round trips per uncontended shared hold", atMost(2), perCycle(reader))
	b.firstUse(s, p)
}

// firstUse looks for what the other deployments need: certificates read from
// disk, discovery requests, more connections and a background thread.
func (b *bench) firstUse(s *server, p *proxy) {
	libraries := []library{ourC, hiredis}
	took := interleave(15, len(libraries), func(i int) (took float64) {
		b.scoped(func() { took = ms(b.worker(libraries[i], s.url).cycle(1)) })
		return took
	})
	b.note("A new process's first cycle, with connecting, takes %s ms, and %s ms with hiredis.", sample(took[0]), sample(took[1]))
	w := b.worker(ourC, p.url)
	read := func() float64 { return procField(w.Process.Pid, "io", "rchar") }
	before, readBefore := w.usage(), read()
	b.target("First use of a plain URL: round trips, with the greeting", atMost(3), p.during(func() { w.cycle(1) }))
	b.target("First use: KB read from files", under(1), (read()-readBefore)/1024)
	b.target("First use: sockets opened", atMost(1), w.usage().sockets-before.sockets)
	b.target("First use: threads started", atMost(0), w.usage().threads-before.threads)
}
