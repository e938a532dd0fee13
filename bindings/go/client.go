package redlock

import (
	"context"
	"runtime"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"
)

// A Client is the way to one Redis deployment. Make one with [Open] and share it.
type Client struct{ core *clientCore }

// clientCore is apart from Client so that it can be freed once that is unreachable.
type clientCore struct {
	engine engine
	users  users
	final  atomic.Pointer[Counters]
	life   context.Context // ends the observers
	end    context.CancelFunc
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
	if err := refuseBubble(); err != nil {
		return nil, err
	}
	if strings.Contains(url, "\x00") {
		return nil, fail(ErrInvalid, "the URL contains a NUL byte; write it as %%00")
	}
	if !utf8.ValidString(url) {
		return nil, fail(ErrInvalid, "the URL is not UTF-8; write other bytes as %%XX")
	}
	opened, err := newEngine(url)
	if err != nil {
		return nil, err
	}
	client := &Client{&clientCore{engine: opened}}
	client.core.life, client.core.end = context.WithCancel(context.Background())
	// Closing may wait, and the program's other cleanups must not.
	runtime.AddCleanup(client, func(core *clientCore) { go core.close() }, client.core)
	return client, nil
}

// Close refuses new calls with [ErrInvalid]. Locks, and acquires that are
// already waiting, go on working; the connections close after the last of them.
// With release=background in the URL, Close waits for the releases that are under
// way. If cancelled acquires are still being cleaned up, it waits for that too, half
// a second at most. It may be repeated, and fails only inside testing/synctest.
func (c *Client) Close() error {
	if err := refuseBubble(); err != nil {
		return err
	}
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
	final := c.engine.counters()
	c.final.Store(&final)
	c.users.close()
	c.end()
	if c.users.leave() {
		c.engine.free()
	}
}

func (c *clientCore) leave() {
	if c.users.leave() {
		go c.engine.free() // It may wait, and this caller must not.
	}
}

// use keeps the client's engine alive while work runs, unless ctx has ended.
func use[T any](ctx context.Context, c *Client, work func(engine) (T, error)) (none T, _ error) {
	if err := refuseBubble(); err != nil {
		return none, err
	}
	core := c.core
	switch {
	case ctx.Err() != nil:
		return none, endedBy(ctx, nil)
	case core == nil:
		return none, fail(ErrInvalid, "the client is not open; make it with Open")
	case !core.users.join():
		return none, fail(ErrInvalid, "the client is closed")
	}
	runtime.KeepAlive(c)
	defer core.leave()
	return work(core.engine)
}

// ask makes a call, and waits for its result until ctx ends.
func (c *Client) ask(ctx context.Context, start func(engine) call) (result, error) {
	request, err := use(ctx, c, func(e engine) (call, error) { return start(e), nil })
	if err == nil {
		err = request.finish(ctx)
	}
	return request.result, err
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
func (c *Client) Counters() Counters {
	defer runtime.KeepAlive(c)
	switch core := c.core; {
	case core == nil:
		return Counters{}
	case !core.users.join():
		return *core.final.Load()
	default:
		defer core.leave()
		return core.engine.counters()
	}
}

// countersFrom reads each counter by its number in the C ABI.
func countersFrom(read func(int) uint64) Counters {
	return Counters{read(0), read(1), read(2), read(3), read(4), fromMillis(int64(read(5)))}
}
