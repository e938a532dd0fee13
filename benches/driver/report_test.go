package main

import (
	"os"
	"strings"
	"testing"
)

func TestThePageGetsEveryResultOnceAndKeepsItsProse(t *testing.T) {
	t.Chdir(t.TempDir())
	check(os.MkdirAll(built, 0o755))
	check(os.Mkdir("docs", 0o755))
	check(os.WriteFile(page, []byte("before\n"+beginMark+"stale\n"+endMark+"after\n"), 0o644))
	for _, scenario := range scenarios {
		if publish() == nil {
			t.Fatal("published without", scenario.name)
		}
		s := section{title: scenario.title}
		s.target("typical", under(5), 1, 2, 9)
		s.promise("worst", under(5), 1, 2, 9)
		result{Title: s.title, Markdown: s.markdown(), Targets: s.targets}.save(scenario.name)
	}
	check(publish())
	check(publish())
	text := string(must(os.ReadFile(page)))
	if !strings.HasPrefix(text, "before\n") || !strings.HasSuffix(text, "after\n") || strings.Contains(text, "stale") ||
		strings.Count(text, "| typical | 2 (1–9) | < 5        | met ") != len(scenarios) ||
		strings.Count(text, "| worst   | 2 (1–9) | always < 5 | **missed** |") != len(scenarios) {
		t.Error(text)
	}
}
