package redlock_test

import (
	"fmt"
	"testing"

	"github.com/libredlock/libredlock/bindings/go"
)

func TestALockHasKeysAndAKindUntilItIsReleased(t *testing.T) {
	t.Parallel()
	client := open(t, startServer(t).url()+"?prefix=app:")
	lock := take(t, client, "b", long, redlock.Also("a"), redlock.Fence())
	equal(t, "the keys", fmt.Sprint(lock.Keys()), fmt.Sprintf("[{app:a %d} {app:b %[1]d}]", lock.Fence()))
	equal(t, "the kind", lock.Kind(), redlock.KindExclusive)
	must(t, lock.Release(t.Context()))
	equal(t, "having no keys", lock.Keys() == nil, true)
	equal(t, "the kind", lock.Kind(), redlock.KindFree)
}
