package main

import (
	"fmt"
	"slices"
	"strings"
)

const (
	met      = "met"
	missed   = "**missed**"
	failed   = "**failed**"
	skipped  = "skipped"
	unjudged = "not judged"
)

// A section is one scenario's part of the report.
type section struct {
	title   string
	blocks  []string
	targets [][]string
	chart   string
}

// A goal is a target in words and as a test.
type goal struct {
	text  string
	holds func(float64) bool
}

func atLeast(n float64) goal {
	return goal{fmt.Sprint("≥ ", n), func(v float64) bool { return v >= n }}
}
func atMost(n float64) goal {
	return goal{fmt.Sprint("≤ ", n), func(v float64) bool { return v <= n }}
}
func under(n float64) goal { return goal{fmt.Sprint("< ", n), func(v float64) bool { return v < n }} }

// target judges the median.
func (s *section) target(what string, g goal, values ...float64) {
	s.judge(what, g, values, sample(values).median())
}

// promise judges the highest value, as a bound must hold every time.
func (s *section) promise(what string, g goal, values ...float64) {
	s.judge(what, goal{"always " + g.text, g.holds}, values, slices.Max(values))
}

func (s *section) judge(what string, g goal, values sample, decisive float64) {
	verdict := missed
	if g.holds(decisive) {
		verdict = met
	}
	s.judged(what, values.String(), g.text, sized(verdict, unjudged))
}

func (s *section) skipped(what, reason string) { s.judged(what, reason, "", skipped) }

func (s *section) judged(what, measured, target, verdict string) {
	s.targets = append(s.targets, []string{what, measured, target, verdict})
}

func (s *section) note(format string, values ...any) {
	s.blocks = append(s.blocks, fmt.Sprintf(format, values...)+"\n")
}

func (s *section) table(rows [][]string) { s.blocks = append(s.blocks, table(rows)) }

// table pads its cells, so that it reads well in a terminal too.
func table(rows [][]string) string {
	widths, rule := make([]int, len(rows[0])), make([]string, len(rows[0]))
	for i := range widths {
		for _, row := range rows {
			widths[i] = max(widths[i], len([]rune(row[i])), 3)
		}
		rule[i] = strings.Repeat("-", widths[i])
	}
	var text strings.Builder
	for _, row := range slices.Insert(slices.Clone(rows), 1, rule) {
		for i, cell := range row {
			fmt.Fprintf(&text, "| %-*s ", widths[i], cell)
		}
		text.WriteString("|\n")
	}
	return text.String()
}

func (s *section) markdown() string {
	blocks := append([]string{"### " + s.title + "\n"}, s.blocks...)
	if len(s.targets) > 0 {
		blocks = append(blocks, table(append([][]string{{"Measure", "Result", "Target", "Verdict"}}, s.targets...)))
	}
	return strings.Join(blocks, "\n") + "\n"
}
