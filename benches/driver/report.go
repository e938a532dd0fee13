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

func resultsFolder() string { return built + sized("results/", "quick/") }

func (s *section) save(scenario string) {
	check(os.MkdirAll(resultsFolder(), 0o755))
	check(os.WriteFile(resultsFolder()+scenario+".json", must(json.Marshal(s)), 0o644))
}

// latest gives each scenario's latest run, so that runs in parts add up, and names those with none.
func latest() (results []section, missing []string) {
	for _, s := range scenarios {
		var r section
		if saved, err := os.ReadFile(resultsFolder() + s.name + ".json"); err == nil && json.Unmarshal(saved, &r) == nil {
			results = append(results, r)
		} else {
			missing = append(missing, s.name)
		}
	}
	return results, missing
}

func summary(results []section) string {
	counts, list, took, since := map[string]int{}, "", time.Duration(0), time.Now()
	for _, r := range results {
		if took += r.Took; r.Began.Before(since) {
			since = r.Began
		}
		for _, target := range r.Targets {
			what, measured, goal, verdict := target[0], target[1], target[2], target[3]
			if goal != "" {
				measured += ", against " + goal
			}
			if counts[verdict]++; verdict != met && verdict != unjudged {
				list += fmt.Sprintf("- %s: %s. %s: %s.\n", verdict, r.Title, what, measured)
			}
		}
	}
	return fmt.Sprintf("The latest runs of %d scenarios, since %s, took %.1f minutes on %s.\n\n"+
		"Targets: %d met, %d missed, %d skipped, %d failed to run.\n\n%s",
		len(results), since.Format(time.DateTime), took.Minutes(), machine(),
		counts[met], counts[missed], counts[skipped], counts[failed], list)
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
	return fmt.Sprintf("%d cores of %s with %s GB of memory, under Linux %s, with Redis %s, Go %s, PHP %s, Python %s and Node.js %s",
		runtime.NumCPU(), found(`model name\s*: (.*)`)(os.ReadFile("/proc/cpuinfo")),
		found(`MemTotal:\s*(\d+)\d{6} kB`)(os.ReadFile("/proc/meminfo")),
		version("uname", "-r"), version(redisProgram(), "--version"),
		strings.TrimPrefix(runtime.Version(), "go"), version("php", "--version"),
		version("python3", "--version"), version("node", "--version"))
}

func peers() string {
	module := func(name string) string { return found(name + ` v(\S+)`)(os.ReadFile("benches/go.mod")) }
	return fmt.Sprintf("Peers: hiredis %s, redsync %s on go-redis %s, rueidislock %s, symfony/lock %s, Laravel %s, "+
		"yii2-redis %s, Redisson %s, node-redis %s, redis-py %s and rslock %s.",
		version("pkg-config", "--modversion", "hiredis"), module("redsync/v4"), module("go-redis/v9"), module("rueidis"),
		version("dpkg-query", "--show", "php-symfony-lock"), version("dpkg-query", "--show", "php-laravel-framework"),
		found(`(?m)^(\d+\.\d+\.\d+)`)(os.ReadFile(os.Getenv("YII2_REDIS_PATH")+"/CHANGELOG.md")),
		found(`redisson</artifactId>\s*<version>(.*)<`)(os.ReadFile("benches/java/pom.xml")),
		found(`"node_modules/redis": {\s*"version": "(.*)"`)(os.ReadFile("bindings/js/package-lock.json")),
		found(`(?m)^redis==(.*)`)(os.ReadFile("bindings/python/requirements.txt")),
		found(`rslock = { version = "=(.*?)"`)(os.ReadFile("benches/rust/Cargo.toml")))
}
