package main

import (
	"fmt"
	"os"
	"time"
)

// A race is some libraries' uncontended cycles per second, round by round.
type race map[string]sample

func (r race) ratio(ours, peer library) sample { return r[ours.label].over(r[peer.label]) }

func (r race) entries(libraries ...library) (all []entry) {
	for _, l := range libraries {
		all = append(all, highest(l.label, r[l.label]))
	}
	return all
}

// race has many short rounds, which share the machine's drift more evenly than a few long ones.
func (b *bench) race(url string, rounds, callers int, libraries ...library) race {
	span, rates := sized(250*time.Millisecond, 100*time.Millisecond), race{}
	b.scoped(func() {
		var workers []*worker
		for _, l := range libraries {
			w := b.worker(l, url)
			w.rate(callers, span)
			if l.command[0] == "node" {
				w.rate(callers, 4*span) // It compiles as it runs.
			}
			workers = append(workers, w)
		}
		rows := [][]string{{"Library", fmt.Sprint("Cycles per second, ", callers, " at a time")}}
		for i, rate := range interleave(rounds, len(workers), func(i int) float64 { return workers[i].rate(callers, span) }) {
			rates[libraries[i].label] = rate
			rows = append(rows, []string{libraries[i].label, sample(rate).String()})
		}
		b.table(rows)
	})
	return rates
}

func (b *bench) showRace(table, work string, r race, ours library, others ...library) {
	b.beside(table, work, r.entries(ours)[0], r.entries(others...)...)
}

func (b *bench) besideHiredis(program string, rounds int) race {
	b.note("Redis %s and the client each have a core.", version(program, "--version"))
	r := b.race(b.serve(pinned(0, program)).url, rounds, 1, ourC.on(1), ourC.inBackground().on(1), hiredis.on(1))
	b.target("Rate against hiredis", atLeast(0.85), r.ratio(ourC, hiredis)...)
	b.target("Rate against hiredis, "+withBackground, atLeast(1), r.ratio(ourC.inBackground(), hiredis)...)
	return r
}

func cOneCaller(b *bench) {
	r := b.besideHiredis(redisProgram(), 21)
	b.showRace("cycles", "C, one caller", r, ourC, ourC.inBackground(), hiredis)
	b.showRace("headline", "C, one caller: cycles per second", r, ourC, ourC.inBackground(), hiredis)
}

func cOnRedis8(b *bench) {
	program := os.Getenv("REDIS_8_SERVER")
	if _, err := os.Stat(program); err != nil {
		panic(skip("set REDIS_8_SERVER to a redis-server 8.8, or install micromamba"))
	}
	b.besideHiredis(program, 11)
}

func cThreads(b *bench) {
	r := b.race(b.redis().url, 11, 64, ourC, hiredis)
	b.target("Rate against hiredis with a connection each", atLeast(2), r.ratio(ourC, hiredis)...)
	b.showRace("cycles", "C, 64 threads", r, ourC, hiredis)
}

func (b *bench) besideGoPeers(work string, callers int, g goal, floor ...library) race {
	r := b.race(b.redis().url, 11, callers, append([]library{ourGo, redsync, rueidis, rueidisTuned}, floor...)...)
	faster := redsync
	if r[rueidis.label].median() > r[redsync.label].median() {
		faster = rueidis
	}
	b.target("Rate against the faster peer on its defaults", g, r.ratio(ourGo, faster)...)
	b.showRace("cycles", work, r, ourGo, redsync, rueidis, rueidisTuned)
	return r
}

func goOneCaller(b *bench) {
	r := b.besideGoPeers("Go, one goroutine", 1, atLeast(1.1), hiredis)
	b.target("Rate against hiredis", atLeast(0.85), r.ratio(ourGo, hiredis)...)
}

func goManyCallers(b *bench) {
	r := b.besideGoPeers("Go, 64 goroutines", 64, atLeast(1.5))
	b.showRace("headline", "Go, 64 goroutines with a name each: cycles per second", r, ourGo, redsync)
}

func pureGo(b *bench) {
	url := b.redis().url
	for _, callers := range []int{1, 64} {
		r := b.race(url, 11, callers, ourPureGo, redsync)
		b.target(fmt.Sprint("Rate against redsync, ", callers, " at a time"), atLeast(1), r.ratio(ourPureGo, redsync)...)
		b.showRace("cycles", fmt.Sprint("Go without cgo, ", callers, " at a time"), r, ourPureGo, redsync)
	}
	first := b.trials(11, func() time.Duration {
		start := now()
		b.worker(ourPureGo, url).cycle(1)
		return now() - start
	})
	b.target("From the start of the process to its first lock and unlock, ms", atMost(100), first...)
	b.showCost("Go without cgo: from process start to the first lock, ms", first...)

	peakMB := func(l library) float64 {
		w := b.worker(l, url)
		w.rate(64, sized(time.Second, 100*time.Millisecond))
		return procField(w.Process.Pid, "status", "VmHWM") / 1024
	}
	more := peakMB(ourPureGo) - min(peakMB(ourGo), peakMB(redsync))
	b.target("Peak memory with 64 goroutines, above the lower of cgo's and redsync's, MB", atMost(20), more)
	b.showCost("Go without cgo: more memory, MB", more)
}

func phpLoop(b *bench) {
	others := present(ourPHP.inBackground(), symfony, yii)
	r := b.race(b.redis().url, 11, 1, append([]library{ourPHP, hiredis}, others...)...)
	b.target("Rate against symfony/lock", atLeast(2), r.ratio(ourPHP, symfony)...)
	if haveYii() {
		b.target("Rate against yii2-redis, "+withBackground, atLeast(1), r.ratio(ourPHP.inBackground(), yii)...)
	} else {
		b.skipped("Rate against yii2-redis", noYii)
	}
	b.showRace("cycles", "PHP", r, ourPHP, others...)
	b.showRace("headline", "PHP, one caller: cycles per second", r, ourPHP, others...)
}

func adapters(b *bench) {
	url := b.redis().url
	run := func(work string, ours, stock library, g goal) {
		r := b.race(url, 11, 1, ours, stock)
		b.target("Rate against "+stock.label, g, r.ratio(ours, stock)...)
		b.showRace("cycles", work, r, ours, stock)
	}
	run("Symfony's `LockFactory`", ourSymfony, symfony, atLeast(1))
	run("Laravel's `Cache::lock()`", ourLaravel, laravel, atLeast(0.6))
}

// farAway is where round trips decide the rate. The delay steadies it, so few rounds are enough.
func farAway(b *bench) {
	url := b.proxy(b.redis(), time.Millisecond).url
	run := func(work string, ours, peer library) {
		r := b.race(url, 5, 1, ours, ours.inBackground(), peer)
		b.target(work+": rate against "+peer.label+", "+withBackground, atLeast(1.8), r.ratio(ours.inBackground(), peer)...)
		b.showRace("cycles", work+", 1 ms from Redis", r, ours, ours.inBackground(), peer)
	}
	run("C", ourC, hiredis)
	if haveYii() {
		run("PHP", ourPHP, yii)
	} else {
		b.skipped("PHP: rate against yii2-redis", noYii)
	}
	run("Go", ourGo, redsync)
	run("JavaScript by URL", ourJS, nodeRedis)
	run("Python", ourPython, redisPy)
}

func javaScript(b *bench) {
	size := float64(must(os.Stat("bindings/js/redlock.wasm")).Size()) / 1000
	b.target("Size of the module, KB", atMost(1000), size)
	b.showCost("JavaScript: the module's size, KB", size)
	url := b.redis().url
	run := func(callers int, g goal) {
		r, many := b.race(url, 11, callers, ourJS, ourBorrowingJS, nodeRedis), fmt.Sprint(", ", callers, " at a time")
		// One caller's target is in farAway.
		if callers > 1 {
			b.target("By URL: rate against node-redis by hand"+many, g, r.ratio(ourJS, nodeRedis)...)
		}
		b.target("On node-redis: rate against it by hand"+many, g, r.ratio(ourBorrowingJS, nodeRedis)...)
		b.showRace("cycles", "JavaScript by URL"+many, r, ourJS, nodeRedis)
		b.showRace("cycles", "JavaScript on node-redis"+many, r, ourBorrowingJS, nodeRedis)
	}
	run(1, atLeast(0.9))
	run(64, atLeast(0.7))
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
