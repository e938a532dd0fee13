package redlock_test

import (
	"fmt"
	"testing"

	"github.com/libredlock/libredlock/bindings/go"
)

func TestALocksKeysAreTheCallersOwn(t *testing.T) {
	t.Parallel()
	client := open(t, startServer(t).url()+"?prefix=app:")
	lock := take(t, client, "b", long, redlock.Also("a"), redlock.Fence())
	must(t, lock.Release(t.Context()))
	clear(lock.Keys())
	equal(t, "the keys", fmt.Sprint(lock.Keys()), fmt.Sprintf("[{app:a %d} {app:b %[1]d}]", lock.Fence()))
}
