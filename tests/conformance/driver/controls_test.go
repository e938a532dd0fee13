package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// playOn returns the verdict and report of the scenarios in folder that match only.
// The runner is the one in $RUNNER, behind sed scripts for its commands and its replies.
func playOn(t *testing.T, folder, only, commands, replies string) (bool, string) {
	t.Helper()
	program := os.Getenv("RUNNER")
	if program == "" {
		t.Fatal("RUNNER is not set; run `make conformance-controls`")
	}
	s, err := load(folder)
	if err != nil {
		return false, err.Error()
	}
	s.keep(regexp.MustCompile(regexp.QuoteMeta(only)))
	s.jobs = 1
	// With exec the runner is the driver's own child, which it signals and knows by pid.
	s.runners = []runner{{"c", []string{"bash", "-c", `exec "$0" < <(sed -uE "$1") > >(sed -uE "$2")`, program, commands, replies}}}
	var report strings.Builder
	return s.run(&report), report.String()
}

func TestABindingWithADefectFailsTheScenarioThatPromisesOtherwise(t *testing.T) {
	for _, defect := range []struct{ name, commands, replies, scenario string }{
		{"loses renew", `s/ renew=1//`, ``, "Every kind is renewed"},
		{"loses max_hold", `s/ max_hold=[0-9]+//`, ``, "Max hold renews"},
		{"loses at_least", `s/ at_least=[0-9]+//`, ``, "At least keeps the name"},
		{"loses fence", `s/ fence=1//`, ``, "Fences rise"},
		{"loses shared", `s/ shared=1//`, ``, "Readers share"},
		{"loses limit", `s/ limit=[0-9]+/ shared=1/`, ``, "A semaphore admits"},
		{"loses permits", `s/ permits=[0-9]+//`, ``, "Permits are all or none"},
		{"loses flexible_limit", `s/ flexible_limit=1//`, ``, "While holders disagree"},
		{"loses token", `s/ token=[^ ]+//`, ``, "A token of the caller's"},
		{"loses owner", `s/ owner=[^ ]+//`, ``, "A re-entered lock"},
		{"loses label", `s/ label=[^ ]*//`, ``, "An empty label"},
		{"loses also", `s/ also=[^ ]+//g`, ``, "Several names are taken"},
		{"loses foreign", `s/ foreign=1//`, ``, "List takes its prefix"},
		{"loses the holder to force", `s/ host=[^ ]+//`, ``, "Forcing one holder"},
		{"rounds the ttl", `s/ttl=60250/ttl=60000/`, ``, "exactly the ttl"},
		{"cuts names at a NUL", `s/%00[^ ]*//g`, ``, "are any bytes"},
		{"does not ask Redis in a check", `s/^check/valid/`, ``, "whose key is gone"},
		{"only detaches in a release", `s/^release/detach/`, ``, "its token at its name"},
		{"trusts any certificate", `s/tls_ca%3D[^ ]*/tls_insecure%3D1/`, ``, "An intermediate authority"},
		{"calls an outage busy", ``, `s/^unavailable/busy/`, "A server that refuses"},
		{"leaves out a field", ``, `s/ fence=//`, "its token at its name"},
		{"swaps two counters", ``, `s/ busy=(.*) errors=/ errors=\1 busy=/`, "Counters count"},
		{"prints a warning", ``, `1w /dev/stderr`, "A semaphore admits"},
	} {
		t.Run(defect.name, func(t *testing.T) {
			t.Parallel()
			if ok, report := playOn(t, "..", defect.scenario, ``, ``); !ok || !strings.HasPrefix(report, "1 passed") {
				t.Fatalf("without the defect:\n%s", report)
			}
			if ok, report := playOn(t, "..", defect.scenario, defect.commands, defect.replies); ok || !strings.HasSuffix(report, "0 passed, 1 failed, 0 skipped\n") {
				t.Errorf("with the defect:\n%s", report)
			}
		})
	}
}

func TestNothingIsPassedOverSilently(t *testing.T) {
	for _, c := range []struct {
		name, steps, skipped string
		ok                   bool
		report               string
	}{
		{"a listed scenario", "acquire a colour=red", "c | It | No colours.", true, "No colours.\n0 passed, 0 failed, 1 skipped"},
		{"an unknown option", "acquire a colour=red", "go | It | No colours.", false, "cannot express"},
		{"one in the background", "x = acquire a colour=red &\nuntil redis GET a -> value=1", "", false, "cannot express"},
		{"an entry for what passes", "acquire a", "c | It | No locks.", false, "it passes"},
		{"an entry for what fails", "acquire a -> busy", "c | It | No locks.", false, "expected busy"},
		{"an entry for no scenario", "acquire a", "c | Gone | No locks.", false, "no scenario has this title"},
		{"an entry without a reason", "acquire a", "c | It |", false, "REASON"},
		{"an unknown verb", "steal a", "", false, `"steal" is neither`},
		{"an unknown status", "acquire a -> fine", "", false, `"fine" is not a status`},
		{"an unknown field", "acquire a -> colour!=red", "", false, "no field colour"},
		{"an unknown name", "acquire $x.name", "", false, "nothing is named x"},
		{"an empty loop", "for n in 2..1\nacquire a\nend", "", false, "a loop needs values"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			folder := folderWith(t, "== It\n"+c.steps, c.skipped)
			if ok, report := playOn(t, folder, "", ``, ``); ok != c.ok || !strings.Contains(report, c.report) {
				t.Errorf("got %t, and:\n%s", ok, report)
			}
		})
	}
}

func TestTheManualsScenarioPasses(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/conformance.md")
	if err != nil {
		t.Fatal(err)
	}
	if ok, report := playOn(t, folderWith(t, strings.Split(string(manual), "```")[1], ""), "", ``, ``); !ok || !strings.HasPrefix(report, "1 passed") {
		t.Error(report)
	}
}

func folderWith(t *testing.T, scenario, skipped string) string {
	folder := t.TempDir()
	write(t, filepath.Join(folder, "scenarios", "it.txt"), scenario)
	write(t, filepath.Join(folder, "skipped.txt"), skipped)
	return folder
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}
