package main

import (
	"slices"
	"time"
)

func standardLoad() load {
	return load{16, 2 * time.Millisecond, 5 * time.Millisecond, sized(1500*time.Millisecond, 300*time.Millisecond)}
}

// team starts a load's processes, with their connections open and their scripts loaded.
func (b *bench) team(l load, of library, url string) []*worker {
	workers := b.workers(l.contenders, of, url)
	load{contenders: l.contenders, span: 30 * time.Millisecond}.run(workers)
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

// contest runs the libraries in turns under one load, and tabulates them.
func (b *bench) contest(l load, url string, libraries []library) map[string]outcome {
	var teams [][]*worker
	for _, of := range libraries {
		teams = append(teams, b.team(l, of, url))
	}
	outcomes := map[string]outcome{}
	rows := [][]string{{"Library", "Acquisitions per second", "Held, %", "Median wait, ms", "p99 wait, ms", "Fairness"}}
	for i, rounds := range interleave(3, len(teams), func(i int) round { return l.run(teams[i]) }) {
		o := outcome(rounds)
		outcomes[libraries[i].label] = o
		rows = append(rows, []string{libraries[i].label, o.rate().String(), figure(o.held().median()),
			figure(o.wait(0.5).median()), o.wait(0.99).String(), figure(o.fairness().median())})
	}
	if l.hold == 0 {
		for i := range rows {
			rows[i] = slices.Delete(rows[i], 2, 3)
		}
	}
	b.table(rows)
	return outcomes
}

func contention(b *bench) {
	s, l := b.redis(), standardLoad()
	peers := present(redsync, redsyncTuned, rueidis, rueidisTuned, symfony, symfonyTuned, yii, yiiTuned)
	var outcomes map[string]outcome
	all := append([]library{ourC, ourGo, ourPHP}, peers...)
	b.scoped(func() { outcomes = b.contest(l, s.url, all) })

	b.Chart = chart(append([]library{ourC}, peers...), outcomes)
	for _, of := range all {
		o := outcomes[of.label]
		b.show("waits", of.label, figure(o.rate().median()), figure(o.wait(0.5).median()),
			figure(o.wait(0.99).median()), figure(o.fairness().median()))
	}
	mine, theirs := outcomes[ourGo.label], outcomes[redsync.label]
	b.beside("headline", "16 processes on one name, 2 ms hold: p99 wait, ms",
		lowest(ourGo.label, mine.wait(0.99)), lowest(redsync.label, theirs.wait(0.99)))
	b.beside("headline", "The same: acquisitions per second", highest(ourGo.label, mine.rate()), highest(redsync.label, theirs.rate()))

	brief := l
	brief.span /= 3
	rows := [][]string{{"Peer", "Round trips per acquisition"}}
	for _, peer := range peers {
		rows = append(rows, []string{peer.label, figure(b.requestsPerTurn(brief, peer, s))})
	}
	b.table(rows)

	ours := outcomes[ourC.label]
	b.target("Time held, %", atLeast(88), ours.held()...)
	b.target("p99 wait, ms", atMost(45), ours.wait(0.99)...)
	b.target("Jain fairness", atLeast(0.99), ours.fairness()...)
	b.target("Median hand-off, ms", under(1), ours.handOff()...)
	perTurn := b.requestsPerTurn(l, ourC, s)
	b.target("Round trips per 1,000 acquisitions", atMost(3000), 1000*perTurn)
	for _, pair := range [][2]library{{ourGo, redsync}, {ourPHP, symfony}, {ourPHP, yii}} {
		ours, peer, name := outcomes[pair[0].label], outcomes[pair[1].label], pair[1].label
		if peer == nil {
			b.skipped("Against "+name, noYii)
			continue
		}
		b.target("Acquisitions against "+name, atLeast(1.6), ours.rate().over(peer.rate())...)
		b.target("p99 wait against "+name, atMost(0.1), ours.wait(0.99).over(peer.wait(0.99))...)
	}
}

func crowd(b *bench) {
	s, few, many := b.redis(), standardLoad(), standardLoad()
	many.contenders = 160
	loads := []load{few, many}
	results := interleave(3, len(loads), func(i int) (r round) {
		b.scoped(func() { r = loads[i].run(b.team(loads[i], ourC, s.url)) })
		return r
	})
	crowded := outcome(results[1])
	b.note("Acquisitions per second: %s. p99 wait: %s ms.", crowded.rate(), crowded.wait(0.99))
	b.target("Throughput against 16 processes", atLeast(0.9), crowded.rate().over(outcome(results[0]).rate())...)
	b.target("More round trips per acquisition than with 16", atMost(1),
		b.requestsPerTurn(many, ourC, s)-b.requestsPerTurn(few, ourC, s))
}

func (b *bench) contestInGo(work string, l load, url string) {
	var entries []entry
	libraries := []library{ourGo, redsync, redsyncTuned, rueidisTuned}
	outcomes := b.contest(l, url, libraries)
	for _, of := range libraries {
		entries = append(entries, outcomes[of.label].entry(of.label))
	}
	b.beside("turns", work, entries[0], entries[1:]...)
}

func noHold(b *bench) {
	b.contestInGo("Go: no hold, no pause", load{contenders: 16, span: standardLoad().span / 2}, b.redis().url)
}

func delayed(b *bench) {
	p := b.proxy(b.redis(), time.Millisecond)
	l := standardLoad()
	l.span = l.span * 2 / 3
	b.contestInGo("Go: 2 ms hold, 1 ms from Redis", l, p.url)
}
