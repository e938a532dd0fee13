package redlock

// #include <redlock.h>
import "C"

import (
	"runtime"
	"strings"
	"sync/atomic"
	"time"
)

// A Client is the way to one Redis deployment. Make one with [Open] and share it.
type Client struct{ core *clientCore }

// clientCore is apart from Client so that it can be freed once that is unreachable.
type clientCore struct {
	native *C.redlock_client
	users  users
	final  atomic.Pointer[Counters]
}

// Open checks the URL and makes a client. It connects on first use, and again
// whenever it must.
//
//	redis://[user:password@]host[:port][/db], unix:///path or host:port
//	redis+sentinel://host:port,host:port/master-name[/db]
//	redis+cluster://host:port,host:port
//	redis+quorum://host:port,host:port,host:port
//
// The scheme rediss means TLS. Settings are query options, such as timeout=500ms.
func Open(url string) (*Client, error) {
	if strings.Contains(url, "\x00") {
		return nil, fail(ErrInvalid, "the URL contains a NUL byte; write it as %%00")
	}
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
	client := &Client{&clientCore{native: native}}
	// Closing may wait, and the program's other cleanups must not.
	runtime.AddCleanup(client, func(core *clientCore) { go core.close() }, client.core)
	return client, nil
}

// Close refuses new calls with [ErrInvalid]. Locks, and acquires that are
// already waiting, go on working; the connections close after the last of them.
// If cancelled acquires are still being cleaned up, Close waits for that, half a
// second at most. It may be repeated, and its error is always nil.
func (c *Client) Close() error {
	if c.core != nil {
		c.core.close()
	}
	runtime.KeepAlive(c)
	return nil
}

func (c *clientCore) close() {
	if !c.users.join() {
		return
	}
	final := c.counters()
	c.final.Store(&final)
	c.users.close()
	if c.users.leave() {
		c.free()
	}
}

func (c *clientCore) free() {
	opening.do(func() { C.redlock_client_free(c.native) })
}

// use keeps the C client alive while work runs.
func (c *Client) use(work func(*C.redlock_client) error) error {
	core := c.core
	if core == nil {
		return fail(ErrInvalid, "the client is not open; make it with Open")
	}
	if !core.users.join() {
		return fail(ErrInvalid, "the client is closed")
	}
	runtime.KeepAlive(c)
	defer func() {
		if core.users.leave() {
			go core.free() // This goroutine may be behind a gate.
		}
	}()
	return work(core.native)
}

// Counters are a client's totals, for the program's own metrics.
type Counters struct {
	Acquired uint64        // acquires that succeeded
	Busy     uint64        // acquires that ended as busy
	Lost     uint64        // names found lost while they should have been held
	Renewed  uint64        // automatic renewals that succeeded
	Errors   uint64        // calls and renewals that found Redis unavailable
	Waited   time.Duration // time that acquires spent waiting for busy locks
}

// Counters returns the totals so far; after [Client.Close], those at that moment.
func (c *Client) Counters() (counters Counters) {
	err := c.use(func(*C.redlock_client) error {
		counters = c.core.counters()
		return nil
	})
	if err != nil && c.core != nil {
		return *c.core.final.Load()
	}
	return counters
}

func (c *clientCore) counters() Counters {
	holding.enter()
	defer holding.leave()
	read := func(counter C.int) uint64 { return uint64(C.redlock_client_counter(c.native, counter)) }
	return Counters{
		Acquired: read(C.REDLOCK_COUNTER_ACQUIRED),
		Busy:     read(C.REDLOCK_COUNTER_BUSY),
		Lost:     read(C.REDLOCK_COUNTER_LOST),
		Renewed:  read(C.REDLOCK_COUNTER_RENEWED),
		Errors:   read(C.REDLOCK_COUNTER_ERRORS),
		Waited:   duration(C.int64_t(read(C.REDLOCK_COUNTER_WAITED_MS))),
	}
}
