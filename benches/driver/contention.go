package main

import "time"

func standardLoad() load {
	return load{16, 2 * time.Millisecond, 5 * time.Millisecond, sized(3*time.Second, 300*time.Millisecond)}
}

// team starts a load's processes, with their connections open and their scripts loaded.
func (b *bench) team(l load, of library, url string) []*worker {
	workers := b.workers(l.processes, of, url)
	l.span = 30 * time.Millisecond
	l.run(workers)
	return workers
}

// requestsPerTurn has a run of its own, since the proxy costs time.
func (b *bench) requestsPerTurn(l load, of library, s *server) (perTurn float64) {
	b.scoped(func() {
		p := b.proxy(s, 0)
		workers := b.team(l, of, p.url)
		var r round
		perTurn = p.during(func() { r = l.run(workers) }) / float64(len(r.waits))
	})
	return perTurn
}

func contention(b *bench) {
	s, l := b.redis(), standardLoad()
	workers := b.team(l, ourC(), s.url)
	ours := outcome(interleave(3, 1, func(int) round { return l.run(workers) })[0])
	b.note("Acquisitions per second: %s", ours.rate())
	b.target("Time held, %", atLeast(88), ours.held()...)
	b.target("p99 wait, ms", atMost(45), ours.wait(0.99)...)
	b.target("Jain fairness", atLeast(0.99), ours.fairness()...)
	b.target("Median hand-off, ms", under(1), ours.handOff()...)
	b.target("Round trips per acquisition", atMost(3), b.requestsPerTurn(l, ourC(), s))
}

func crowd(b *bench) {
	s, few, many := b.redis(), standardLoad(), standardLoad()
	many.processes = 160
	loads := []load{few, many}
	results := interleave(3, len(loads), func(i int) (r round) {
		b.scoped(func() { r = loads[i].run(b.team(loads[i], ourC(), s.url)) })
		return r
	})
	crowded := outcome(results[1])
	b.note("Acquisitions per second: %s. p99 wait: %s ms.", crowded.rate(), crowded.wait(0.99))
	b.target("Throughput against 16 processes", atLeast(0.9), crowded.rate().over(outcome(results[0]).rate())...)
	b.target("More round trips per acquisition than with 16", atMost(1),
		b.requestsPerTurn(many, ourC(), s)-b.requestsPerTurn(few, ourC(), s))
}
