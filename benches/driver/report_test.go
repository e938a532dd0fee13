package main

import (
	"os"
	"strings"
	"testing"
)

func inEmptyCheckout(t *testing.T) {
	t.Chdir(t.TempDir())
	check(os.Mkdir("docs", 0o755))
}

func TestRunsInPartsAddUpAndAFailureKeepsWhatWasMeasured(t *testing.T) {
	inEmptyCheckout(t)
	perform(scenario{"c", "first", func(b *bench) { b.target("fast", under(5), 1) }})
	perform(scenario{"go", "second", func(b *bench) { b.target("slow", under(5), 9); panic("no server") }})
	results, missing := latest()
	text := summary(results)
	for _, want := range []string{"1 met, 1 missed, 0 skipped, 1 failed", "second. slow: 9, against < 5", "no server"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in %s", want, text)
		}
	}
	if len(missing) != len(scenarios)-2 {
		t.Error(missing)
	}
}

func TestAPageGetsEveryScenariosRowsWithTheWinnerInBoldAndNoVerdict(t *testing.T) {
	inEmptyCheckout(t)
	marked := func(name, text string) string { return "<!-- bench " + name + " -->\n" + text + "<!-- end -->\n" }
	rest := "prose\n" + marked("costs", "old\n")
	for _, page := range pages {
		write(page, marked("headline", "stale\n")+rest)
	}
	var first, second section
	first.target("typical", under(5), 1)
	first.beside("headline", "rate", highest("ours", sample{1, 2, 9}), highest("a", sample{3}), highest("b", sample{1}))
	second.beside("headline", "wait", lowest("ours", sample{2}), lowest("a", sample{3}))
	second.beside("headline", "time", lowest("ours", sample{3}), lowest(ourC.inBackground().label, sample{1}), lowest("a", sample{2}))
	publish([]section{first, second})
	want := marked("headline", "\n| Work | libredlock | Peers |\n|---|---|---|\n"+
		"| rate | 2 | a: **3**; b: 1 |\n| wait | **2** | a: 3 |\n"+
		"| time | 3; with `release=background`: **1** | a: 2 |\n\n") + rest
	if text := string(must(os.ReadFile(pages[0]))); text != want {
		t.Error(text)
	}
}

func TestATargetIsJudgedOnTheMedianAndAPromiseOnTheWorst(t *testing.T) {
	var s section
	s.target("typical", under(5), 1, 2, 9)
	s.promise("worst", under(5), 1, 2, 9)
	if s.Targets[0][3] != met || s.Targets[1][3] != missed {
		t.Error(s.Targets)
	}
}
