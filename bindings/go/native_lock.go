//go:build cgo && !purego

package redlock

/*
#include "native_call.h"

// The numbers of Go's type operation.
enum { RELEASE, CHECK, EXTEND, UPGRADE, DOWNGRADE };

static outcome start_operation(redlock_lock *lock, int what, int64_t span_ms, int64_t drive_ms) {
	outcome out = {0};
	switch (what) {
	case RELEASE: out.status = redlock_release_start(lock, &out.call, &out.error); break;
	case CHECK: out.status = redlock_check_start(lock, &out.call, &out.error); break;
	case EXTEND: out.status = redlock_extend_start(lock, span_ms, &out.call, &out.error); break;
	case UPGRADE: out.status = redlock_upgrade_start(lock, span_ms, &out.call, &out.error); break;
	case DOWNGRADE: out.status = redlock_downgrade_start(lock, &out.call, &out.error); break;
	}
	return advance(out, drive_ms);
}
*/
import "C"

import (
	"context"
	"sync"
	"time"
)

type nativeLock struct {
	token  string
	fenced bool

	mu     sync.Mutex // keeps a report of loss apart from free
	native *C.redlock_lock
	tag    C.uint64_t // of the watch, or 0
}

func newNativeLock(out C.outcome) *nativeLock {
	return &nativeLock{native: out.lock, token: C.GoStringN(out.token, C.int(out.token_len)), fenced: out.fence != 0}
}

func (l *nativeLock) identity() (string, int64) {
	if !l.fenced {
		return l.token, 0
	}
	holding.enter()
	defer holding.leave()
	return l.token, int64(C.redlock_lock_fence(l.native))
}

func (l *nativeLock) keys() (keys []Key) {
	holding.enter()
	defer holding.leave()
	size := new(C.size_t)
	for i := range C.redlock_lock_keys(l.native) {
		key := copyText(C.redlock_lock_key(l.native, i, size), size)
		keys = append(keys, Key{key, int64(C.redlock_lock_key_fence(l.native, i))})
	}
	return keys
}

func (l *nativeLock) kind() Kind {
	holding.enter()
	defer holding.leave()
	return Kind(C.redlock_lock_kind(l.native))
}

func (l *nativeLock) start(ctx context.Context, what operation, span time.Duration) call {
	g := holding
	if what == upgrade {
		g = acquiring
	}
	return startCall(ctx, g, func(drive C.int64_t) C.outcome {
		return C.start_operation(l.native, C.int(what), millis(span), drive)
	})
}

func (l *nativeLock) remaining() time.Duration {
	holding.enter()
	defer holding.leave()
	return duration(C.redlock_lock_remaining_ms(l.native))
}

func (l *nativeLock) loss() error {
	holding.enter()
	defer holding.leave()
	return l.judge()
}

func (l *nativeLock) judge() error {
	var cause *C.redlock_error
	status := C.redlock_lock_valid(l.native, &cause)
	return takeError(status, cause)
}

func (l *nativeLock) watch(lost func(error)) (err error) {
	holding.enter()
	defer holding.leave()
	// The event reader passes no gate.
	l.tag, err = events.expect(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.native != nil {
			lost(l.judge())
		}
	})
	if err != nil {
		return err
	}
	var cause *C.redlock_error
	status := C.redlock_lock_notify(l.native, events.native, l.tag, &cause)
	return takeError(status, cause)
}

func (l *nativeLock) detach() {
	holding.do(func() { C.redlock_lock_detach(l.native) })
}

func (l *nativeLock) free() {
	if l.tag != 0 {
		events.forget(l.tag)
	}
	l.mu.Lock()
	native := l.native
	l.native = nil
	l.mu.Unlock()
	holding.do(func() { C.redlock_lock_free(native) })
}
