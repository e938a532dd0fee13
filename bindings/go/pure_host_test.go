//go:build !cgo || purego

package redlock_test

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/libredlock/libredlock/bindings/go"
)

// The tests that change or measure the whole process are not parallel.

// It is a program of its own, since the race detector shuffles the scheduler's queues.
func TestBusyGoroutinesOnOneCoreCostNoLock(t *testing.T) {
	program := exec.Command("go", "run", "./testdata/starved")
	program.Env = append(os.Environ(), "CGO_ENABLED=0", "REDLOCK_URL="+startServer(t).url()+"?timeout=20s")
	output, _ := program.CombinedOutput()
	equal(t, "the output", string(output), "kept\n")
}

type zeros struct{}

func (zeros) Read(bytes []byte) (int, error) {
	clear(bytes)
	return len(bytes), nil
}

func TestTokensDifferThoughTheProcessRepeatsItsRandomBytes(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("on Windows, crypto/rand is the way to the system's generator")
	}
	url, reader := startServer(t).url(), rand.Reader
	defer func() { rand.Reader = reader }()
	rand.Reader = zeros{}
	first, second := take(t, open(t, url), "a", long), take(t, open(t, url), "b", long)
	equal(t, "sharing a token", first.Token() == second.Token(), false)
}

func TestInputPastALimitIsRefusedBeforeAnyIsCopied(t *testing.T) {
	client := open(t, startServer(t).url())
	ctx, longest, huge := t.Context(), strings.Repeat("x", 64<<10), strings.Repeat("x", 16<<20)
	many := redlock.Also(slices.Repeat([]string{longest}, 998)...)
	acquire := func(name string, options ...redlock.Option) error {
		return errorOf(client.TryAcquire(ctx, name, long, options...))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for words, errs := range map[string][]error{
		"the name has 16777216 bytes": {
			acquire(huge, many), acquire("a", many, redlock.Also(huge)), errorOf(client.Adopt(ctx, huge, "token")),
			errorOf(client.Inspect(ctx, huge)), errorOf(client.ForceRelease(ctx, huge, false)),
		},
		"the token has 16777216 bytes": {acquire("a", many, redlock.Token(huge)), errorOf(client.Adopt(ctx, "a", huge))},
		"the owner has 16777216 bytes": {acquire("a", many, redlock.Owner(huge))},
		"the label has 16777216 bytes": {acquire("a", many, redlock.Label(huge))},
		"1997 names given":             {acquire("a", many, many)},
	} {
		for _, err := range errs {
			matches(t, err, redlock.ErrInvalid)
			mentions(t, err, words)
		}
	}
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > uint64(len(huge))/2 {
		t.Errorf("the refusals allocated %d bytes", allocated)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestAPasswordFileThatHangsFailsOnlyItsLoginsAndKeepsOneThread(t *testing.T) {
	s := startServer(t)
	s.do(t, "ACL", "SETUSER", "app", "on", ">secret", "~*", "&*", "+@all")
	// Opening a FIFO waits for its other end, as a mount that hangs does for its server.
	file := filepath.Join(t.TempDir(), "password")
	must(t, exec.Command("mkfifo", file).Run())
	url := s.url() + "?username=app&password_file=" + file
	boundThreads(t)
	together(64, func(int) {
		_, err := open(t, url+"&timeout=200ms").TryAcquire(t.Context(), "a", long)
		if err == nil {
			t.Error("it logged in with no password")
		}
	})

	otherEnd, err := os.OpenFile(file, os.O_WRONLY, 0)
	must(t, err)
	must(t, os.Remove(file))
	must(t, os.WriteFile(file, []byte("secret"), 0o600))
	must(t, otherEnd.Close())
	take(t, open(t, url), "a", long)
}

// resolveTo makes every host name have these IPv4 addresses, in order.
func resolveTo(t *testing.T, addresses ...net.IP) {
	answer := func(conn net.Conn) {
		defer conn.Close()
		var size uint16
		_ = binary.Read(conn, binary.BigEndian, &size)
		query := make([]byte, size)
		if _, err := io.ReadFull(conn, query); err != nil {
			return
		}
		const header, typeAndClass, typeA = 12, 4, 1
		question := query[header : header+slices.Index(query[header:], 0)+1+typeAndClass]
		var records []byte
		var count byte
		if question[len(question)-3] == typeA {
			for _, address := range addresses {
				// The question's name, A, IN, a ttl of 0, and four bytes.
				records = slices.Concat(records, []byte{0xc0, header, 0, typeA, 0, 1, 0, 0, 0, 0, 0, 4}, address.To4())
				count++
			}
		}
		reply := slices.Concat(query[:2], []byte{0x85, 0x80, 0, 1, 0, count, 0, 0, 0, 0}, question, records)
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	}
	usual := net.DefaultResolver
	t.Cleanup(func() { net.DefaultResolver = usual })
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go answer(far)
		return near, nil
	}}
}

func TestASilentAddressOfAHostNameIsPassedOver(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has more than one loopback address")
	}
	// A stopped server whose backlog is full answers no new connection.
	silent := startServer(t, "--tcp-backlog", "1")
	must(t, exec.Command("kill", "-STOP", strconv.Itoa(silent.process.Process.Pid)).Run())
	eventually(t, "the backlog was full", func() bool {
		conn, err := net.DialTimeout("tcp", silent.address(), 200*time.Millisecond)
		if err == nil {
			t.Cleanup(func() { conn.Close() })
		}
		return err != nil
	})
	live := &server{host: "127.0.0.2", port: silent.port, folder: t.TempDir()}
	must(t, live.start())
	t.Cleanup(live.stop)
	resolveTo(t, net.IPv4(127, 0, 0, 1), net.IPv4(127, 0, 0, 2))
	_, err := open(t, "redis://redis.test.:"+silent.port).TryAcquire(t.Context(), "a", long)
	must(t, err)
}
