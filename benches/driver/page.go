package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const chartFile = "docs/waits.svg"

// The pages show figures in regions, which `make bench-docs` rewrites. They show no verdicts.
var (
	pages  = []string{"docs/performance.md", "README.md"}
	region = regexp.MustCompile(`(?s)<!-- bench (\S+) -->\n.*?<!-- end -->\n`)
)

// headings has each table that a region can name. Any scenario may add rows to it.
var headings = map[string][]string{
	"headline": {"Work", "libredlock", "Peers"},
	"cycles":   {"Cycles per second", "libredlock", "Peers"},
	"requests": {"Time that a lock adds to a request, µs", "libredlock", "Peers"},
	"waits":    {"Library", "Acquisitions per second", "Median wait, ms", "p99 wait, ms", "Fairness"},
	"turns":    {"Acquisitions per second (p99 wait, ms)", "libredlock", "Peers"},
	"costs":    {"Measure", "Result"},
}

// A row is a line of one of those tables.
type row struct {
	Table string
	Cells []string
}

func (s *section) show(table string, cells ...string) { s.Rows = append(s.Rows, row{table, cells}) }

func (s *section) showCost(what string, values ...float64) {
	s.show("costs", what, figure(sample(values).median()))
}

// An entry is one library's figure. The highest score wins.
type entry struct {
	label, text string
	score       float64
}

func highest(label string, s sample) entry { return entry{label, figure(s.median()), s.median()} }
func lowest(label string, s sample) entry  { return entry{label, figure(s.median()), -s.median()} }

// beside shows our figure and the peers', with the best in bold. Ours with the URL option follows our own.
func (s *section) beside(table, work string, ours entry, others ...entry) {
	text := func(e entry) string {
		if ours.score > e.score || slices.ContainsFunc(others, func(other entry) bool { return other.score > e.score }) {
			return e.text
		}
		return "**" + e.text + "**"
	}
	own, theirs := text(ours), []string{}
	for _, other := range others {
		if strings.HasSuffix(other.label, withBackground) {
			own += "; " + withBackground + ": " + text(other)
		} else {
			theirs = append(theirs, other.label+": "+text(other))
		}
	}
	s.show(table, work, own, strings.Join(theirs, "; "))
}

// write puts a smoke run's pages beside its results, and not in the manual.
func write(file, text string) {
	check(os.WriteFile(sized(file, resultsFolder()+filepath.Base(file)), []byte(text), 0o644))
}

// publish rewrites the regions. One for which there is no result stays as it is.
func publish(results []section) {
	rows := map[string][][]string{}
	for _, r := range results {
		for _, row := range r.Rows {
			rows[row.Table] = append(rows[row.Table], row.Cells)
		}
		if r.Chart != "" {
			write(chartFile, r.Chart)
		}
	}
	for _, page := range pages {
		write(page, region.ReplaceAllStringFunc(string(must(os.ReadFile(page))), func(old string) string {
			name, text := region.FindStringSubmatch(old)[1], ""
			switch {
			case name == "machine":
				text = fmt.Sprintf("Measured on %s.\n\n%s\n", machine(), peers())
			case rows[name] == nil:
				fmt.Printf("%s: the table %q has no results, and stays as it was.\n", page, name)
				return old
			default:
				text = table(slices.Insert(slices.Clone(rows[name]), 0, headings[name]), false)
			}
			return fmt.Sprintf("<!-- bench %s -->\n\n%s\n<!-- end -->\n", name, text)
		}))
	}
}
