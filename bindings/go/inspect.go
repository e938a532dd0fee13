package redlock

// #include <redlock.h>
import "C"

import (
	"cmp"
	"context"
	"iter"
	"strconv"
	"sync"
	"time"
)

// A Kind says what is at a name.
type Kind int

// The kinds. A foreign key is one that this library did not write: another
// library's lock, or no lock at all.
const (
	KindFree Kind = iota
	KindExclusive
	KindShared
	KindForeign
)

// String returns "free", "exclusive", "shared" or "foreign".
func (k Kind) String() string {
	if k < KindFree || k > KindForeign {
		return "Kind(" + strconv.Itoa(int(k)) + ")"
	}
	return [...]string{"free", "exclusive", "shared", "foreign"}[k]
}

// Info is the state of a lock at one moment.
type Info struct {
	Name    string
	Kind    Kind
	TTL     time.Duration // the time left; negative if the lock is free or never expires
	Limit   int           // a semaphore's limit, or 0
	Waiters int           // the queue's length, with dead waiters that have not reached its front
	Holders []Holder      // none for a free or foreign lock
}

// A Holder is a process that holds a lock.
type Holder struct {
	Host string
	PID  int
	TTL  time.Duration // the time left on its own hold
}

// takeInfo converts and frees native.
func takeInfo(native *C.redlock_info) Info {
	defer C.redlock_info_free(native)
	var size C.size_t
	name := C.redlock_info_name(native, &size)
	info := Info{
		Name:    C.GoStringN(name, C.int(size)),
		Kind:    Kind(C.redlock_info_kind(native)),
		TTL:     duration(C.redlock_info_ttl_ms(native)),
		Limit:   int(C.redlock_info_limit(native)),
		Waiters: int(C.redlock_info_waiters(native)),
	}
	for i := range C.redlock_info_holders(native) {
		info.Holders = append(info.Holders, Holder{
			Host: C.GoString(C.redlock_info_holder_host(native, i)),
			PID:  int(C.redlock_info_holder_pid(native, i)),
			TTL:  duration(C.redlock_info_holder_ttl_ms(native, i)),
		})
	}
	return info
}

// Inspect says who holds a name, for how long, and how many wait for it.
func (c *Client) Inspect(ctx context.Context, name string) (Info, error) {
	return block(ctx, blocking, func() (info Info, err error) {
		err = c.use(func(client *C.redlock_client) error {
			var native *C.redlock_info
			var cause *C.redlock_error
			data, size := text(name)
			status := C.redlock_inspect(client, data, size, &native, &cause)
			if status == C.REDLOCK_OK {
				info = takeInfo(native)
			}
			return takeError(status, cause)
		})
		return info, err
	}, nil)
}

// ForceRelease frees a lock whoever holds it, wakes the next waiter, and says
// whether it was held. Its holder finds out only when it next asks Redis. A key
// that is not recognisably a lock gives [ErrInvalid], unless foreign allows
// deleting it. If ctx ends first, the lock may still be freed.
func (c *Client) ForceRelease(ctx context.Context, name string, foreign bool) (bool, error) {
	return block(ctx, blocking, func() (bool, error) {
		var wasHeld C.bool
		err := c.use(func(client *C.redlock_client) error {
			var cause *C.redlock_error
			data, size := text(name)
			status := C.redlock_force_release(client, data, size, C.bool(foreign), &wasHeld, &cause)
			return takeError(status, cause)
		})
		return bool(wasHeld), err
	}, nil)
}

// List streams the held locks whose names start with prefix, which may be
// empty. They come in no order, and now and then twice. Another library's lock
// is listed if it has waiters; foreign adds every string with a ttl. An error
// ends the sequence.
func (c *Client) List(ctx context.Context, prefix string, foreign bool) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		w := &walk{}
		defer func() { go w.free() }() // A cancelled request may still be using it.
		for last := false; !last; {
			got, err := block(ctx, listing, func() (batch, error) { return w.next(ctx, c, prefix, foreign), nil }, nil)
			for _, info := range got.infos {
				if ctx.Err() != nil {
					err = endedBy(ctx, nil)
					break
				}
				if !yield(info, nil) {
					return
				}
			}
			if err = cmp.Or(err, got.err); err != nil {
				yield(Info{}, err)
				return
			}
			last = got.last
		}
	}
}

// batchSize spreads the cost of a blocking request over many locks.
const batchSize = 128

type batch struct {
	infos []Info
	last  bool
	err   error
}

// walk owns a C list, which its first batch makes.
type walk struct {
	mu     sync.Mutex
	native *C.redlock_list
	freed  bool
}

func (w *walk) next(ctx context.Context, c *Client, prefix string, foreign bool) (got batch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var cause *C.redlock_error
	if w.native == nil && !w.freed {
		got.err = c.use(func(client *C.redlock_client) error {
			var native *C.redlock_list
			data, size := text(prefix)
			status := C.redlock_list_new(client, data, size, C.bool(foreign), &native, &cause)
			w.native = native
			return takeError(status, cause)
		})
	}
	for w.native != nil && !got.last && len(got.infos) < batchSize && ctx.Err() == nil {
		var native *C.redlock_info
		status := C.redlock_list_next(w.native, &native, &cause)
		got.err, got.last = takeError(status, cause), native == nil
		if native != nil {
			got.infos = append(got.infos, takeInfo(native))
		}
	}
	return got
}

func (w *walk) free() {
	w.mu.Lock()
	native := w.native
	w.native, w.freed = nil, true
	w.mu.Unlock()
	opening.do(func() { C.redlock_list_free(native) })
}
