package redlock

// #include <redlock.h>
import "C"

import (
	"slices"
	"time"
)

// An Option is a choice for one acquire, which reports a bad value. With none,
// the hold is exclusive and ends at its ttl. The zero Option chooses nothing.
type Option struct{ set func(*C.redlock_options) }

// Renew renews the lease in the background, a third of the way through each
// ttl, until the lock is released, lost, detached or garbage-collected.
func Renew() Option {
	return Option{func(o *C.redlock_options) { C.redlock_options_renew(o) }}
}

// MaxHold renews like [Renew], but for no longer than this, which must be at least the ttl.
func MaxHold(maxHold time.Duration) Option {
	ms := C.int64_t(maxHold.Milliseconds())
	return Option{func(o *C.redlock_options) { C.redlock_options_max_hold(o, ms) }}
}

// Fence gives the lock a fence: a number that rises with each holder of the name.
func Fence() Option {
	return Option{func(o *C.redlock_options) { C.redlock_options_fence(o) }}
}

// Shared shares the lock with other shared holders, as readers do.
func Shared() Option {
	return Option{func(o *C.redlock_options) { C.redlock_options_shared(o) }}
}

// Limit shares the lock among at most limit holders, 1 to 1,000,000: a semaphore.
func Limit(limit int) Option {
	return Option{func(o *C.redlock_options) { C.redlock_options_limit(o, C.int64_t(limit)) }}
}

// Token stores this token instead of a random one. Exclusive holds only.
func Token(token string) Option {
	data, size := text(token)
	return Option{func(o *C.redlock_options) { C.redlock_options_token(o, data, size) }}
}

// Owner allows re-entry: if this owner already holds the name through this
// client, the acquire succeeds at once, and the last release frees it.
func Owner(owner string) Option {
	data, size := text(owner)
	return Option{func(o *C.redlock_options) { C.redlock_options_owner(o, data, size) }}
}

// Also adds names, up to 1,000 in all. The acquire takes all of its names or
// none, and callers cannot deadlock whatever order they give.
func Also(names ...string) Option {
	names = slices.Clone(names)
	return Option{func(o *C.redlock_options) {
		for _, name := range names {
			data, size := text(name)
			C.redlock_options_also(o, data, size)
		}
	}}
}

func withOptions(options []Option, use func(*C.redlock_options)) {
	if len(options) == 0 {
		use(nil)
		return
	}
	native := C.redlock_options_new()
	defer C.redlock_options_free(native)
	for _, option := range options {
		if option.set != nil {
			option.set(native)
		}
	}
	use(native)
}
