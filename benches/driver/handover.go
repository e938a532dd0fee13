package main

import (
	"net/url"
	"os"
	"slices"
	"strconv"
	"time"
)

// A work is a load at some distance from Redis, and the share of the limit that we should reach, if any.
type work struct {
	label string
	load
	roundTrip time.Duration
	share     float64
}

func works() []work {
	span := sized(time.Second, 200*time.Millisecond)
	held := load{16, 2 * time.Millisecond, 5 * time.Millisecond, span}
	return []work{
		{"2 ms hold, 5 ms pause", held, 0, 0.93},
		{"2 ms hold, 1 ms from Redis", held, time.Millisecond, 0.93},
		{"no hold, no pause", load{contenders: 16, span: span / 2}, 0, 0},
	}
}

// site starts a server that has a baton, and gives its URL at the work's distance.
func (b *bench) site(w work) string {
	s := b.redis()
	check(s.admin.LPush(ctx, "baton", 1).Err())
	if w.roundTrip == 0 {
		return s.url
	}
	return b.proxy(s, w.roundTrip).url
}

// besideBaton gives the rounds of a team, and those of a bare baton between them.
func (b *bench) besideBaton(w work, rounds int, team func(url string) []*worker) (ours, limit outcome) {
	b.scoped(func() {
		url := b.site(w)
		teams := [][]*worker{team(url), b.team(w.load, baton, url)}
		results := interleave(rounds, len(teams), func(i int) round { return w.run(teams[i]) })
		ours, limit = results[0], results[1]
	})
	return ours, limit
}

func handOver(b *bench) {
	rows := [][]string{{"16 processes, acquisitions per second", ourC.label, "The limit: " + baton.label}}
	var fairness sample
	for _, w := range works() {
		ours, limit := b.besideBaton(w, 5, func(url string) []*worker { return b.team(w.load, ourC, url) })
		rows = append(rows, []string{w.label, ours.rate().String(), limit.rate().String()})
		if w.share > 0 {
			b.target(w.label+": share of the limit", atLeast(w.share), ours.rate().over(limit.rate())...)
		}
		b.showCost("Share of a bare baton's rate: "+w.label, ours.rate().over(limit.rate())...)
		fairness = append(fairness, ours.fairness().median())
	}
	b.table(rows)

	far := works()[1]
	ours, limit := b.besideBaton(far, 3, func(url string) []*worker {
		one := b.workers(1, ourGo, url)
		load{contenders: far.contenders, span: 30 * time.Millisecond}.run(one)
		return one
	})
	// The baton's hand-off is one round trip, and the target is nearer to one than to two.
	b.target("16 goroutines of one client, 1 ms from Redis: round trips in a hand-off", under(1.5),
		ours.handOff().over(limit.handOff())...)
	b.target("Lowest fairness of these", atLeast(0.99), min(slices.Min(fairness), ours.fairness().median()))
}

// turnCost counts what Redis does for each acquisition when nobody holds the lock for long.
func turnCost(b *bench) {
	s, l := b.redis(), works()[2].load
	ours := b.team(l, ourC, s.url)
	check(s.admin.ConfigResetStat(ctx).Err())
	start := l.begin(ours)
	turns := float64(len(l.finish(ours, start)))
	commands, what := s.commands()/turns, "Redis commands for each acquisition: 16 processes, no hold"
	b.note("Scripts for each acquisition: %s, which take %s µs.", figure(s.scripts()/turns), figure(s.scriptMicros()/turns))
	b.target(what, atMost(30), commands)
	b.showCost(what, commands)

	what = "Their rate, against release 1.0.0"
	if _, err := os.Stat(firstRelease); err != nil {
		b.skipped(what, "it needs the history of the checkout")
		return
	}
	teams := [][]*worker{ours, b.team(l, ourFirstC, s.url)}
	results := interleave(7, len(teams), func(i int) round { return l.run(teams[i]) })
	ratios := outcome(results[0]).rate().over(outcome(results[1]).rate())
	b.target(what, atLeast(1.2), ratios...)
	b.target("Fairness", atLeast(0.99), outcome(results[0]).fairness()...)
}

func besideRedisson(b *bench) {
	if _, err := os.Stat(built + "java/Worker.class"); err != nil {
		panic(skip("it needs Java 17 or later, with javac and mvn"))
	}
	jvm := b.workers(1, redisson, "")
	connect := func(to string) { jvm[0].ask("connect", must(strconv.Atoi(must(url.Parse(to)).Port())), 16) }
	inJava := func(l load, fair int) round {
		jvm[0].ask("fair", fair)
		return l.run(jvm)
	}
	connect(b.redis().url)
	for fair := range 2 {
		inJava(load{contenders: 16, span: sized(8*time.Second, 300*time.Millisecond)}, fair)
	}
	labels := []string{ourC.label, "Redisson, fair", "Redisson, plain"}
	rows := [][]string{append([]string{"16 clients: acquisitions per second (p99 wait, ms)"}, labels...)}
	for _, w := range works() {
		url := b.site(w)
		connect(url)
		inJava(load{contenders: 16, span: w.span / 4}, 1)
		team := b.team(w.load, ourC, url)
		rivals := []func() round{
			func() round { return w.run(team) },
			func() round { return inJava(w.load, 1) },
			func() round { return inJava(w.load, 0) },
		}
		var e []entry
		for i, rounds := range interleave(3, len(rivals), func(i int) round { return rivals[i]() }) {
			e = append(e, outcome(rounds).entry(labels[i]))
		}
		rows = append(rows, []string{w.label, e[0].text, e[1].text, e[2].text})
		b.beside("turns", "C: "+w.label, e[0], e[1:]...)
	}
	b.table(rows)
}

func mixedFleet(b *bench) {
	const ours, theirs = 3, 2
	url, l := b.redis().url, load{ours + theirs, 20 * time.Millisecond, 10 * time.Millisecond, sized(10*time.Second, time.Second)}
	fleet := append(b.workers(ours, ourC, url+"?mixed=true"), b.workers(theirs, redsync, url)...)
	start := l.begin(fleet)
	turns := l.finish(fleet, start)
	part := func(from, to int) round {
		own := slices.DeleteFunc(slices.Clone(turns), func(t turn) bool { return t.worker < from || t.worker >= to })
		return must(analyse(own, l.contenders, start, start+l.span))
	}
	part(0, l.contenders) // It fails on an overlap.
	old := part(ours, l.contenders)
	b.note("Three processes with `mixed=true` and two on redsync's defaults, with a 20 ms hold and a 10 ms pause. "+
		"The two held it for %s%% of the time, and waited for at most %s ms.", figure(old.heldPercent), figure(slices.Max(old.waits)))
	b.target("Time held by the three, %", atLeast(35), part(0, ours).heldPercent)
	b.target("Times that redsync ran out of its 32 tries", atMost(0),
		float64(fleet[ours].ask("exhausted")[0]+fleet[ours+1].ask("exhausted")[0]))
}
