package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// total adds up the numbers that follow a pattern in a part of INFO.
func (s *server) total(part, pattern string) (sum float64) {
	text := must(s.admin.Info(ctx, part).Result())
	for _, match := range regexp.MustCompile(pattern+`([\d.]+)`).FindAllStringSubmatch(text, -1) {
		sum += must(strconv.ParseFloat(match[1], 64))
	}
	return sum
}

func (s *server) scripts() float64 { return s.total("commandstats", `cmdstat_eval\w*:calls=`) }

func (s *server) scriptMicros() float64 {
	return s.total("commandstats", `cmdstat_eval\w*:calls=\d+,usec=`)
}

func (s *server) processorSeconds() float64 { return s.total("cpu", `used_cpu_(?:sys|user):`) }

// longestScript gives the milliseconds of the longest one that runs during a step, or else 0.1.
func (s *server) longestScript(step func()) float64 {
	longest := 100 * time.Microsecond
	check(s.admin.ConfigSet(ctx, "slowlog-log-slower-than", fmt.Sprint(longest.Microseconds())).Err())
	check(s.admin.ConfigSet(ctx, "slowlog-max-len", "1000000").Err())
	check(s.admin.Do(ctx, "slowlog", "reset").Err())
	step()
	for _, entry := range must(s.admin.SlowLogGet(ctx, 1_000_000).Result()) {
		if strings.HasPrefix(strings.ToLower(entry.Args[0]), "eval") {
			longest = max(longest, entry.Duration)
		}
	}
	return ms(longest)
}

// apart starts a Redis with a core to itself, and gives the library on another. Redis times
// its scripts by the clock, so a client that took its core would seem to make them slow.
func (b *bench) apart() (*server, library) { return b.serve(pinned(0, redisProgram())), ourC.on(1) }

// scriptsPerTurn counts and times them while the queue is at its full length.
func (b *bench) scriptsPerTurn(clients int, span time.Duration) (perTurn, micros float64) {
	b.scoped(func() {
		s, ours := b.apart()
		l := load{contenders: clients, hold: 5 * time.Millisecond, span: span}
		team := b.team(l, ours, s.url)
		start := l.begin(team)
		sleep(start + span/3 - now())
		check(s.admin.ConfigResetStat(ctx).Err())
		from := now()
		sleep(start + span - now())
		scripts, to, count := s.scripts(), now(), 0.0
		micros = s.scriptMicros() / scripts
		turns := l.finish(team, start)
		must(analyse(turns, clients, start, to))
		for _, t := range turns {
			if from <= t.got && t.got < to {
				count++
			}
		}
		perTurn = scripts / count
	})
	return perTurn, micros
}

func (s *server) commands() float64 { return s.total("commandstats", `:calls=`) }

// idlePercent is the share of a core that Redis spends on clients that only wait:
// for one name, or each for a name of its own.
func (b *bench) idlePercent(processes, each int, ownNames bool) (percent float64) {
	b.scoped(func() {
		s, span, count := b.redis(), sized(5*time.Second, time.Second), processes*each
		holder, workers := b.worker(ourC, s.url), b.workers(processes, ourC, s.url)
		park := func(w *worker, _ int) { w.ask("park", 1, 1) }
		waiting := func() int { return int(holder.ask("waiters")[0]) }
		if ownNames {
			holder.ask("fill", 0, count)
			park = func(w *worker, number int) { w.ask("park-at", number) }
			waiting = func() int { return len(must(s.admin.Keys(ctx, "*:redlock:queue:*").Result())) }
		} else {
			holder.take(time.Hour)
		}
		// One at a time from each process, so that a process's requests do not come in a batch.
		for number := range count {
			park(workers[number%processes], number)
		}
		eventually("all to wait", func() bool { return waiting() == count })
		sleep(span * 2 / 5)
		before, from := s.processorSeconds(), now()
		sleep(span)
		percent = 100 * (s.processorSeconds() - before) / (now() - from).Seconds()
		if left := waiting(); left != count {
			panic(fmt.Sprint("only ", left, " still wait"))
		}
	})
	return percent
}

func longQueues(b *bench) {
	clients, span := sized(1000, 100), sized(6*time.Second, time.Second)
	few, fewMicros := b.scriptsPerTurn(clients/10, span/2)
	many, manyMicros := b.scriptsPerTurn(clients, span)
	what := fmt.Sprintf("Scripts per acquisition, with %s waiting clients and a 5 ms hold", figure(float64(clients)))
	b.note("%s: %s. With a tenth as many: %s.", what, figure(many), figure(few))
	b.showCost(what, many)
	b.target("A script's mean time, against a tenth as many", linear, manyMicros/fewMicros)

	processes := sized(100, 10)
	for _, idle := range []struct {
		where    string
		ownNames bool
		limit    float64
	}{{"on one name", false, 15}, {"each on a name of its own", true, 25}} {
		what := fmt.Sprintf("Redis's core used by %s idle waiting clients, %s, %%", figure(float64(30*processes)), idle.where)
		percent := b.idlePercent(processes, 30, idle.ownNames)
		b.target(what, under(idle.limit), percent)
		b.showCost(what, percent)
	}
}

// readersEach is how many wait in each process.
const readersEach = 100

// A readerTrial is the longest script of each step, in ms, and the mean of all, in µs.
type readerTrial struct{ queueing, admitting, inspecting, leaving, mean float64 }

func (b *bench) queueReaders(s *server, ours library, processes int) (writer *worker, readers []*worker) {
	writer, readers = b.worker(ours, s.url), b.workers(processes, ours, s.url)
	writer.take(time.Hour)
	for _, w := range readers {
		w.ask("share")
		w.ask("park", readersEach)
	}
	writer.awaitWaiters(processes * readersEach)
	return writer, readers
}

func (b *bench) serveReaders(processes int) (t readerTrial) {
	b.scoped(func() {
		var (
			writer  *worker
			readers []*worker
		)
		all := func(verb string) {
			for _, w := range readers {
				w.tell(verb, readersEach)
			}
			for _, w := range readers {
				w.answer()
			}
		}
		s, ours := b.apart()
		t.queueing = s.longestScript(func() { writer, readers = b.queueReaders(s, ours, processes) })
		check(s.admin.ConfigResetStat(ctx).Err())
		t.admitting = s.longestScript(func() { writer.give(); all("admit") })
		t.inspecting = s.longestScript(func() { writer.ask("waiters") })
		t.leaving = s.longestScript(func() { all("leave") })
		t.mean = s.scriptMicros() / s.scripts()
	})
	return t
}

func manyReaders(b *bench) {
	processes, limit := sized(100, 10), atMost(5)
	trials := interleave(3, 2, func(i int) readerTrial { return b.serveReaders([]int{processes / 10, processes}[i]) })
	var queueing, served, inspecting, growth sample
	for i, t := range trials[1] {
		queueing, served = append(queueing, t.queueing), append(served, max(t.admitting, t.leaving))
		inspecting, growth = append(inspecting, t.inspecting), append(growth, t.mean/trials[0][i].mean)
	}
	b.target("Longest script while they queue, ms", limit, queueing...)
	b.target("Longest script while they are admitted and leave, ms", limit, served...)
	b.target("Longest script to inspect them while they hold, ms", limit, inspecting...)
	b.target("A script's mean time, against a tenth as many", linear, growth...)
	b.showCost("Longest script, with 10,000 readers behind a writer, ms", served...)

	s, ours := b.apart()
	writer, readers := b.queueReaders(s, ours, processes)
	live := b.queued(ours, s.url, writer, processes*readersEach+1)
	for _, w := range readers {
		w.kill()
	}
	b.target("Longest script if they were killed as they waited, ms", limit, s.longestScript(func() { writer.give(); live.answer() }))
}
