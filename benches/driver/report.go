package main

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
	"time"
)

const (
	page      = "docs/performance.md"
	chartFile = "waits.svg"
	beginMark = "<!-- `make bench-docs` writes from here -->\n"
	endMark   = "<!-- to here -->\n"
)

// A result is a finished section, as it is kept between runs.
type result struct {
	Title, Markdown, Chart string
	Targets                [][]string
	Took                   time.Duration
}

func resultFile(scenario string) string { return built + scenario + ".json" }

// save keeps all but a smoke run's figures for the page.
func (r result) save(scenario string) {
	if r.Chart != "" {
		check(os.WriteFile(built+chartFile, []byte(r.Chart), 0o644))
	}
	if !*quick {
		check(os.WriteFile(resultFile(scenario), must(json.Marshal(r)), 0o644))
	}
}

func summary(results []result) (text string, failures int) {
	counts, list, took := map[string]int{}, "", time.Duration(0)
	for _, r := range results {
		took += r.Took
		for _, row := range r.Targets {
			what, verdict := row[0], row[3]
			if counts[verdict]++; verdict != met && verdict != unjudged {
				list += fmt.Sprintf("- %s: %s. %s.\n", verdict, r.Title, what)
			}
		}
	}
	text = fmt.Sprintf("Measured in %.1f minutes on %s.\n\nTargets: %d met, %d missed, %d skipped, %d failed to run.\n\n%s",
		took.Minutes(), machine(), counts[met], counts[missed], counts[skipped], counts[failed], list)
	return strings.TrimSpace(text) + "\n\n", counts[failed]
}

// found gives the first group of a pattern in a text that may be unobtainable.
func found(pattern string) func([]byte, error) string {
	return func(text []byte, _ error) string {
		if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
			return string(match[1])
		}
		return "unknown"
	}
}

func version(words ...string) string { return found(`(\d+\.\d+\.\d+)`)(command(words...).Output()) }

func machine() string {
	return fmt.Sprintf("%d cores of %s with %s GB of memory, under Linux %s, with Redis %s, Go %s, PHP %s and Node.js %s",
		runtime.NumCPU(), found(`model name\s*: (.*)`)(os.ReadFile("/proc/cpuinfo")),
		found(`MemTotal:\s*(\d+)\d{6} kB`)(os.ReadFile("/proc/meminfo")),
		version("uname", "-r"), version(redisProgram(), "--version"),
		strings.TrimPrefix(runtime.Version(), "go"), version("php", "--version"), version("node", "--version"))
}

func peers() string {
	module := func(name string) string { return found(name + ` v(\S+)`)(os.ReadFile("benches/go.mod")) }
	return fmt.Sprintf("Peers: hiredis %s, redsync %s on go-redis %s, rueidislock %s, symfony/lock %s, "+
		"yii2-redis %s and node-redis %s.\n\n",
		version("pkg-config", "--modversion", "hiredis"), module("redsync/v4"), module("go-redis/v9"), module("rueidis"),
		version("dpkg-query", "--show", "php-symfony-lock"),
		found(`(?m)^(\d+\.\d+\.\d+)`)(os.ReadFile(os.Getenv("YII2_REDIS_PATH")+"/CHANGELOG.md")),
		found(`"version": "(.*)"`)(os.ReadFile("bindings/js/node_modules/redis/package.json")))
}

// publish rewrites the marked part of the page from each scenario's latest run.
func publish() error {
	var (
		results         []result
		missing         []string
		sections, chart string
	)
	for _, s := range scenarios {
		var r result
		if saved, err := os.ReadFile(resultFile(s.name)); err != nil || json.Unmarshal(saved, &r) != nil {
			missing = append(missing, s.name)
		}
		results, sections, chart = append(results, r), sections+r.Markdown, chart+r.Chart
	}
	if missing != nil {
		return fmt.Errorf("some scenarios have no result; run make bench ONLY=%q", strings.Join(missing, " "))
	}
	text, failures := summary(results)
	if failures > 0 {
		return fmt.Errorf("run the failed scenarios again first:\n%s", text)
	}
	before, rest, _ := strings.Cut(string(must(os.ReadFile(page))), beginMark)
	_, after, marked := strings.Cut(rest, endMark)
	if !marked {
		return fmt.Errorf("%s lacks these lines:\n%s%s", page, beginMark, endMark)
	}
	check(os.WriteFile("docs/"+chartFile, []byte(chart), 0o644))
	return os.WriteFile(page, []byte(before+beginMark+"\n"+text+peers()+sections+endMark+after), 0o644)
}
