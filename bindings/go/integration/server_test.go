package integration

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/libredlock/libredlock/bindings/go"
)

// startRedis makes the test parallel and gives it a real server. Each call of connect
// gives a client of its own, as another host would have.
func startRedis(t *testing.T) (connect func() *redlock.Client) {
	t.Parallel()
	folder, err := os.MkdirTemp("", "redlock") // The test's own may be too long for a socket.
	is(t, err, nil)
	socket := filepath.Join(folder, "socket")
	server := exec.CommandContext(t.Context(), cmp.Or(os.Getenv("REDIS_SERVER"), "redis-server"),
		"--port", "0", "--unixsocket", socket, "--dir", folder, "--save", "")
	is(t, server.Start(), nil)
	t.Cleanup(func() {
		_ = server.Wait()
		os.RemoveAll(folder)
	})
	connect = func() *redlock.Client {
		client, err := redlock.Open("unix://" + socket + "?timeout=20s")
		is(t, err, nil)
		t.Cleanup(func() { client.Close() })
		return client
	}
	probe := connect()
	until(t, "Redis answered", func() bool {
		_, err := probe.Inspect(t.Context(), "a")
		return err == nil
	})
	return connect
}
