// The driver plays every scenario on every runner, and judges the replies.
// docs/conformance.md describes both.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"
)

// A runner is a program that makes one binding's calls.
type runner struct {
	name    string
	command []string
}

type suite struct {
	scenarios []scenario
	skips     skips
	runners   []runner
	jobs      int
	verbose   bool
}

type verdict string

const (
	passed  verdict = "ok"
	failed  verdict = "FAILED"
	skipped verdict = "SKIPPED"
)

func main() {
	s, err := configure()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	if !s.run(os.Stdout) {
		os.Exit(1)
	}
}

func configure() (suite, error) {
	folder := flag.String("in", "tests/conformance", "the `folder` of scenarios/ and skipped.txt")
	only := flag.String("only", "", "play the scenarios whose file or title matches this `pattern`")
	jobs := flag.Int("jobs", 12, "how many scenarios to play side by side; they mostly wait")
	verbose := flag.Bool("v", false, "print the scenarios that pass too, with their times")
	flag.Parse()

	s, err := load(*folder)
	if err != nil {
		return s, err
	}
	pattern, err := regexp.Compile(*only)
	if err != nil {
		return s, err
	}
	s.keep(pattern)
	s.jobs, s.verbose = max(*jobs, 1), *verbose
	for _, argument := range flag.Args() {
		name, command, _ := strings.Cut(argument, "=")
		if strings.TrimSpace(command) == "" {
			return s, fmt.Errorf("%q is not a runner; write NAME=COMMAND", argument)
		}
		s.runners = append(s.runners, runner{name, strings.Fields(command)})
	}
	if len(s.runners) == 0 || len(s.scenarios) == 0 {
		return s, errors.New("there is nothing to play; give each runner as NAME=COMMAND, and an -only that matches")
	}
	return s, nil
}

func load(folder string) (s suite, err error) {
	if s.scenarios, err = readScenarios(folder + "/scenarios"); err == nil {
		s.skips, err = readSkips(folder+"/skipped.txt", s.scenarios)
	}
	return s, err
}

func (s *suite) keep(pattern *regexp.Regexp) {
	var kept []scenario
	for _, scenario := range s.scenarios {
		if pattern.MatchString(scenario.file) || pattern.MatchString(scenario.title) {
			kept = append(kept, scenario)
		}
	}
	s.scenarios = kept
}

// run says whether nothing failed.
func (s suite) run(out io.Writer) bool {
	var (
		printing sync.Mutex
		playing  sync.WaitGroup
		counts   = map[verdict]int{}
		slots    = make(chan struct{}, s.jobs)
	)
	for _, scenario := range s.scenarios {
		for _, runner := range s.runners {
			slots <- struct{}{}
			playing.Add(1)
			go func() {
				defer playing.Done()
				started := time.Now()
				verdict, why := s.skips.judge(runner.name, scenario.title, perform(scenario, runner))
				<-slots
				printing.Lock()
				defer printing.Unlock()
				counts[verdict]++
				if verdict != passed {
					fmt.Fprintf(out, "%s %s: %s\n    %s\n", verdict, runner.name, scenario.title, why)
				} else if s.verbose {
					fmt.Fprintf(out, "%s %s: %s (%.1f s)\n", verdict, runner.name, scenario.title, time.Since(started).Seconds())
				}
			}()
		}
	}
	playing.Wait()
	fmt.Fprintf(out, "%d passed, %d failed, %d skipped\n", counts[passed], counts[failed], counts[skipped])
	return counts[failed] == 0
}
