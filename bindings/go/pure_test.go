//go:build !cgo || purego

package redlock_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"testing"
)

func TestTheCarriedCoreIsMadeFromTodaysSource(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("../../scripts/go-core.sh"); errors.Is(err, fs.ErrNotExist) {
		t.Skip("the core's source is only in a checkout of the whole repository")
	}
	check := exec.Command("scripts/go-core.sh", "check")
	check.Dir = "../.."
	if output, err := check.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func TestAClosedClientLeavesNoGoroutine(t *testing.T) {
	client := open(t, startServer(t).url())
	lock := take(t, client, "a", long)
	waiter := queue(t.Context(), t, client, "a", 1)
	must(t, client.Close())
	equal(t, "reading a stream", isRunning("openStream"), true)
	must(t, lock.Release(t.Context()))
	must(t, receive(t, waiter).lock.Release(t.Context()))
	eventually(t, "the streams' goroutines ended", func() bool { return !isRunning("openStream") && !isRunning("(*socket)") })
}

func TestTheGuidesProgramNeedsNoToolAndRunsInAnEmptyRoot(t *testing.T) {
	p := newProject(t, "CGO_ENABLED=0", "CC=/none", "PKG_CONFIG=/none")
	p.useCheckout()
	p.run("go", "build", "-o", "root/app")
	equal(t, "the output", p.run("root/app"), "holding order:42\n")
	if output, err := p.try("unshare", "--map-root-user", "--root=/", "true"); err != nil {
		t.Skipf("the program ran, but unshare cannot change its root here: %v: %s", err, output)
	}
	equal(t, "the output", p.run("unshare", "--map-root-user", "--root=root", "/app"), "holding order:42\n")
}

func TestTheTagPuregoNeedsNoLibraryThoughCgoIsOn(t *testing.T) {
	p := newProject(t, "CGO_ENABLED=1", "PKG_CONFIG=/none")
	p.useCheckout()
	p.run("go", "build", "-race", "-tags", "purego", "-o", "app")
	equal(t, "the output", p.run("./app"), "holding order:42\n")
}
