//go:build cgo && !purego

package redlock

/*
#cgo noescape start_acquire
#cgo nocallback start_acquire
#include "native_call.h"

static outcome start_acquire(redlock_client *client, const char *name, size_t name_len, int64_t ttl_ms,
		int64_t wait_ms, redlock_options *options, int64_t drive_ms) {
	outcome out = {0};
	out.status = redlock_acquire_start(client, name, name_len, ttl_ms, wait_ms, options, &out.call, &out.error);
	return advance(out, drive_ms);
}
*/
import "C"

import (
	"context"
	"time"
)

// nativeClient is the engine on the library.
type nativeClient struct{ native *C.redlock_client }

func newEngine(url string) (engine, error) {
	opening.enter()
	defer opening.leave()
	if abi := C.redlock_abi_version(); abi < C.REDLOCK_ABI_VERSION {
		return nil, fail(ErrInternal, "the libredlock that was loaded has ABI version %d, "+
			"and this program needs %d; install a newer one", abi, C.REDLOCK_ABI_VERSION)
	}
	var native *C.redlock_client
	var cause *C.redlock_error
	terminated, _ := text(url + "\x00")
	if status := C.redlock_client_new(terminated, &native, &cause); status != C.REDLOCK_OK {
		return nil, takeError(status, cause)
	}
	return &nativeClient{native: native}, nil
}

func (c *nativeClient) free() {
	opening.do(func() { C.redlock_client_free(c.native) })
}

func (c *nativeClient) counters() Counters {
	holding.enter()
	defer holding.leave()
	return countersFrom(func(counter int) uint64 { return uint64(C.redlock_client_counter(c.native, C.int(counter))) })
}

func (c *nativeClient) acquire(ctx context.Context, name string, ttl, wait time.Duration, chosen *choices) call {
	return startCall(ctx, acquiring, func(drive C.int64_t) C.outcome {
		options := newOptions(chosen)
		defer freeOptions(options)
		data, size := text(name)
		return C.start_acquire(c.native, data, size, millis(ttl), millis(wait), options, drive)
	})
}

// ask is startCall for a request that is too rare to be worth a C function of its own.
func ask(ctx context.Context, begin func(**C.redlock_call, **C.redlock_error) C.redlock_status) call {
	return startCall(ctx, asking, func(drive C.int64_t) C.outcome {
		var out C.outcome
		out.status = begin(&out.call, &out.error)
		// One look at least, since most steps of a list are answered from its last page.
		return C.advance(out, max(drive, 0))
	})
}

func (c *nativeClient) adopt(ctx context.Context, name, token string, chosen *choices) call {
	return ask(ctx, func(started **C.redlock_call, cause **C.redlock_error) C.redlock_status {
		options := newOptions(chosen)
		defer freeOptions(options)
		nameData, nameSize := text(name)
		tokenData, tokenSize := text(token)
		return C.redlock_adopt_start(c.native, nameData, nameSize, tokenData, tokenSize, options, started, cause)
	})
}

func (c *nativeClient) inspect(ctx context.Context, name string) call {
	return ask(ctx, func(started **C.redlock_call, cause **C.redlock_error) C.redlock_status {
		data, size := text(name)
		return C.redlock_inspect_start(c.native, data, size, started, cause)
	})
}

func (c *nativeClient) forceRelease(ctx context.Context, name string, foreign bool) call {
	return ask(ctx, func(started **C.redlock_call, cause **C.redlock_error) C.redlock_status {
		data, size := text(name)
		return C.redlock_force_release_start(c.native, data, size, C.bool(foreign), started, cause)
	})
}

func (c *nativeClient) forceReleaseHolder(ctx context.Context, name, host string, pid uint32) call {
	return ask(ctx, func(started **C.redlock_call, cause **C.redlock_error) C.redlock_status {
		data, size := text(name)
		terminated, _ := text(host + "\x00")
		return C.redlock_force_release_holder_start(c.native, data, size, C.int64_t(pid), terminated, started, cause)
	})
}

func (c *nativeClient) list(prefix string, foreign bool) (cursor, error) {
	asking.enter()
	defer asking.leave()
	var native *C.redlock_list
	var cause *C.redlock_error
	data, size := text(prefix)
	status := C.redlock_list_new(c.native, data, size, C.bool(foreign), &native, &cause)
	return nativeList{native}, takeError(status, cause)
}

type nativeList struct{ native *C.redlock_list }

func (l nativeList) next(ctx context.Context) call {
	return ask(ctx, func(started **C.redlock_call, cause **C.redlock_error) C.redlock_status {
		return C.redlock_list_next_start(l.native, started, cause)
	})
}

// free may wait, if the list outlived its client, and the caller must not.
func (l nativeList) free() {
	go opening.do(func() { C.redlock_list_free(l.native) })
}
