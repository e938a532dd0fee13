package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

var errUnsupported = errors.New("the runner cannot express this; teach it to, or give the reason in skipped.txt")

type skip struct{ runner, title string }

// skips has the reason why a runner cannot express a scenario.
type skips map[skip]string

func readSkips(path string, scenarios []scenario) (skips, error) {
	lines, err := readLines(path)
	if err != nil {
		return nil, err
	}
	found := skips{}
	for _, line := range lines {
		cells := split(line.text, "|")
		if len(cells) != 3 || slices.Contains(cells, "") {
			return nil, line.wrong("write RUNNERS | SCENARIO | REASON")
		}
		if !slices.ContainsFunc(scenarios, func(s scenario) bool { return s.title == cells[1] }) {
			return nil, line.wrong("no scenario has this title")
		}
		for _, runner := range strings.Fields(cells[0]) {
			found[skip{runner, cells[1]}] = cells[2]
		}
	}
	return found, nil
}

// judge takes the outcome of a scenario. One that is listed was played too, so that
// an entry cannot hide a failure, nor outlive its reason.
func (s skips) judge(runner, title string, outcome error) (verdict, string) {
	reason, listed := s[skip{runner, title}]
	switch {
	case listed && errors.Is(outcome, errUnsupported):
		return skipped, reason
	case outcome != nil:
		return failed, outcome.Error()
	case listed:
		return failed, fmt.Sprintf("it passes, so take %s from its entry in skipped.txt", runner)
	}
	return passed, ""
}
