package main

import "time"

// inPython keeps bytecode, as an installed package has it.
func inPython(name string) []string {
	return []string{"env", "-u", "PYTHONDONTWRITEBYTECODE", "PYTHONPATH=bindings/python/src", "build/python/env/bin/python", "benches/python/worker.py", name}
}

var (
	ourPython        = library{label: "libredlock, Python", command: inPython("libredlock")}
	ourLoggingPython = library{label: "libredlock, Python with a log handler", command: inPython("libredlock-logging")}
	redisPy          = library{label: "redis-py with hiredis", command: inPython("redis-py")}
)

// python also runs with a log handler, since a client then collects its events.
func python(b *bench) {
	url := b.redis().url
	run := func(callers int, work string) {
		r := b.race(url, 11, callers, ourPython, ourLoggingPython, redisPy)
		b.target("Rate against redis-py, "+work, atLeast(2), r.ratio(ourPython, redisPy)...)
		b.target("The same with a log handler, "+work, atLeast(2), r.ratio(ourLoggingPython, redisPy)...)
		b.showRace("cycles", "Python, "+work, r, ourPython, redisPy)
	}
	run(1, "one caller")
	run(64, "64 asyncio tasks")

	w := b.worker(ourPython, url)
	importing := b.trials(11, func() time.Duration { return w.ask("importing")[0] })
	b.target("Importing the package, ms", under(30), importing...)
	b.showCost("Python: importing the package, ms", importing...)
}

func pythonContention(b *bench) {
	outcomes := b.contest(standardLoad(), b.redis().url, []library{ourPython, redisPy})
	ours, theirs := outcomes[ourPython.label], outcomes[redisPy.label]
	b.target("p99 wait against redis-py", atMost(0.1), ours.wait(0.99).over(theirs.wait(0.99))...)
	b.beside("turns", "Python: 2 ms hold, 5 ms pause", ours.entry(ourPython.label), theirs.entry(redisPy.label))
}
