package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// pool starts php-fpm with one worker, and gives a way to send it a request,
// which gives the time from just before the lock to the request's end, and the worker's pid.
func (b *bench) pool(mutex, url string, declarations bool) func() (micros float64, pid int) {
	dir := b.scratch()
	socket, config := filepath.Join(dir, "fpm.sock"), filepath.Join(dir, "fpm.conf")
	check(os.WriteFile(config, fmt.Appendf(nil, "[global]\nerror_log=%s/log\n[bench]\nlisten=%s\n"+
		"pm=static\npm.max_children=1\nclear_env=no\n", dir, socket), 0o600))
	program := must(filepath.Glob(setting("PHP_FPM", "/usr/sbin/php-fpm*")))
	if len(program) == 0 {
		panic(skip("install php-fpm, or set PHP_FPM to its path"))
	}
	words := []string{program[0], "--nodaemonize", "--allow-to-run-as-root", "--fpm-config", config,
		"-d", "opcache.enable=1", "-d", "opcache.file_update_protection=0", "-d", "display_errors=1"}
	if mutex == "libredlock" {
		words = append(words, "-d", "opcache.preload="+must(filepath.Abs("bindings/php/preload.php")),
			"-d", "opcache.preload_user="+must(user.Current()).Username)
	}
	if declarations {
		words = append([]string{"env", "-u", "REDLOCK_LIBRARY", "LD_LIBRARY_PATH=" + filepath.Dir(os.Getenv("REDLOCK_LIBRARY"))},
			append(words, "-d", "ffi.preload="+must(filepath.Abs("bindings/php/redlock.h")))...)
	}
	b.start(command(words...))
	awaitListener("unix", socket)
	script := must(filepath.Abs("benches/php/request.php"))
	return func() (micros float64, pid int) {
		body := fastCGI(socket, "REQUEST_METHOD", "GET", "SCRIPT_FILENAME", script, "SCRIPT_NAME", "/request.php",
			"BENCH_MUTEX", mutex, "BENCH_URL", url)
		ended, began := now(), time.Duration(0)
		if _, err := fmt.Sscan(body, &began, &pid); err != nil {
			panic("php-fpm answered: " + body)
		}
		return 1000 * ms(ended-began), pid
	}
}

// fastCGI sends one request with these names and values, and gives the body of a short answer.
// php-fpm closes the connection only after the request's end, when its streams have been closed.
func fastCGI(socket string, variables ...string) string {
	const begin, parameters, input = 1, 4, 5
	record := func(kind byte, body ...byte) []byte {
		return append([]byte{1, kind, 0, 1, byte(len(body) >> 8), byte(len(body)), 0, 0}, body...)
	}
	var pairs []byte
	for pair := range slices.Chunk(variables, 2) {
		for _, text := range pair {
			pairs = binary.BigEndian.AppendUint32(pairs, 1<<31|uint32(len(text)))
		}
		pairs = append(pairs, pair[0]+pair[1]...)
	}
	conn := must(net.Dial("unix", socket))
	defer conn.Close()
	check(conn.SetDeadline(time.Now().Add(patience)))
	must(conn.Write(slices.Concat(record(begin, 0, 1, 0, 0, 0, 0, 0, 0), record(parameters, pairs...), record(parameters), record(input))))
	_, body, _ := strings.Cut(string(must(io.ReadAll(conn))), "\r\n\r\n")
	return body
}

// fpm takes off the time of a request with no lock, which leaves what locking adds, to its end too.
func fpm(b *bench) {
	if !haveYii() {
		panic(skip(noYii))
	}
	const ours, option, undeclared, theirs, none = 0, 1, 2, 3, 4
	s, memoryKB := b.redis(), map[int]float64{}
	measure := func(url string) (added []sample) {
		b.scoped(func() {
			pools := []func() (float64, int){
				ours:       b.pool("libredlock", url, true),
				option:     b.pool("libredlock", ourPHP.inBackground().url(url), true),
				undeclared: b.pool("libredlock", url, false),
				theirs:     b.pool("yii2-redis", url, false),
				none:       b.pool("none", url, false),
			}
			medians := interleave(7, len(pools), func(i int) float64 {
				var times sample
				for range sized(100, 20) {
					micros, _ := pools[i]()
					times = append(times, micros)
				}
				_, pid := pools[i]()
				memoryKB[i] = usageOf(pid).memoryKB
				return times.median()
			})
			for _, times := range medians {
				added = append(added, sample(times).minus(medians[none]))
			}
		})
		return added
	}
	near, far := measure(s.url), measure(b.proxy(s, time.Millisecond).url)
	labels := []string{ours: ourPHP.label, option: ourPHP.inBackground().label,
		undeclared: ourPHP.label + ", without `ffi.preload`", theirs: yii.label}
	rows := [][]string{{"Mutex", headings["requests"][0], "1 ms from Redis"}}
	for i, label := range labels {
		rows = append(rows, []string{label, near[i].String(), far[i].String()})
	}
	b.table(rows)
	show := func(work string, times []sample, pools ...int) {
		var entries []entry
		for _, i := range pools {
			entries = append(entries, lowest(labels[i], times[i]))
		}
		b.beside("requests", work, entries[0], entries[1:]...)
	}
	show("Yii under php-fpm", near, ours, option, theirs)
	show("The same, 1 ms from Redis", far, ours, option, theirs)
	show("On loopback, without `ffi.preload`", near, undeclared, theirs)
	added := (max(memoryKB[ours], memoryKB[undeclared]) - memoryKB[none]) / 1024
	b.target("Private memory added to a worker, MB", atMost(3), added)
	b.showCost("Private memory added to a php-fpm worker, MB", added)
}

func redlockCommand(b *bench) {
	program, url := *commandPath, b.redis().url
	commands := [][]string{{program, "run", "--url", url, "job", "--", "true"}, {"true"}}
	times := interleave(101, len(commands), func(i int) float64 {
		start := now()
		check(command(commands[i]...).Run())
		return ms(now() - start)
	})
	added := sample(times[0]).minus(times[1])
	b.showCost("Time that `redlock run` adds to a command, ms", added...)
	b.target("Time that `redlock run` adds to `true`, ms", under(10), added...)

	// A child of the driver would report the driver's peak as its own; a child of time(1) does not.
	filler, filled, report := b.worker(ourC, url), 0, filepath.Join(b.scratch(), "peak")
	peakKB := func(locks int) float64 {
		filler.ask("fill", filled, locks)
		filled = locks
		listing := must(command("time", "-f", "%M", "-o", report, program, "list", "--url", url).Output())
		if listed := bytes.Count(listing, []byte("held:")); listed < locks {
			panic(fmt.Sprintf("`redlock list` showed %d of %d locks", listed, locks))
		}
		return must(strconv.ParseFloat(strings.TrimSpace(string(must(os.ReadFile(report)))), 64))
	}
	locks := sized(100_000, 2000)
	tenth, full := peakKB(locks/10), peakKB(locks)
	b.note("`redlock list` peaks at %s KB for %s locks.", figure(full), figure(float64(locks)))
	b.target("Growth of that peak from a tenth as many, KB", flatMemoryKB, full-tenth)
}
