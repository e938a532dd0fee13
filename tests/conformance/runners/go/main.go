// The conformance suite's runner for Go, with cgo and without. docs/conformance.md has the protocol.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/libredlock/libredlock/bindings/go"
)

var errUnsupported = errors.New("unsupported")

type command struct {
	verb, url, name, token string
	ttl, wait              time.Duration
	forever, foreign       bool
	cancellable            bool
	holder                 redlock.Holder
	lock                   *redlock.Lock
	options                []redlock.Option
}

// fields are keys and values in turn.
type fields []any

type runner struct {
	client *redlock.Client
	locks  []*redlock.Lock
	mutex  sync.Mutex
	events []redlock.Event
}

func main() {
	var r runner
	input := bufio.NewScanner(os.Stdin)
	input.Buffer(nil, 16<<20)
	// With a listener of its own, the signal is harmless between calls.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR2)
	for input.Scan() {
		if reply, err := r.answer(input.Text()); err == nil {
			put("ok", reply)
		} else {
			put(status(err), fields{"message", err})
		}
	}
	// Go has no hook for a normal exit.
	if r.client != nil {
		r.client.Close()
	}
}

func put(first string, all fields) {
	for i := 0; i < len(all); i += 2 {
		value := all[i+1]
		if span, isTime := value.(time.Duration); isTime {
			value = span.Milliseconds()
		}
		first += fmt.Sprintf(" %s=%s", all[i], url.PathEscape(fmt.Sprint(value)))
	}
	fmt.Println(first)
}

func status(err error) string {
	for kind, word := range map[error]string{
		redlock.ErrBusy: "busy", redlock.ErrLost: "lost", redlock.ErrUnavailable: "unavailable", redlock.ErrInvalid: "invalid",
		redlock.ErrInternal: "internal", context.Canceled: "cancelled", errUnsupported: "unsupported",
	} {
		if errors.Is(err, kind) {
			return word
		}
	}
	return "unknown"
}

// optional is empty for the value by which the API says that there is none.
func optional(value any, present bool) any {
	if present {
		return value
	}
	return ""
}

func (r *runner) answer(line string) (fields, error) {
	words := strings.Split(line, " ")
	c := command{verb: words[0]}
	for _, word := range words[1:] {
		key, escaped, _ := strings.Cut(word, "=")
		value, err := url.PathUnescape(escaped)
		if err != nil || !r.take(&c, key, value) {
			return nil, errUnsupported
		}
	}
	ctx, stop := context.Background(), func() {}
	if c.cancellable {
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGUSR2)
	}
	defer stop()
	if c.wait != 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, c.wait)
		defer cancel()
	}
	if c.lock != nil {
		return obeyLock(ctx, c)
	}
	return r.obey(ctx, c)
}

func (r *runner) take(c *command, key, value string) (understood bool) {
	number, _ := strconv.Atoi(value)
	millis := time.Duration(number) * time.Millisecond
	switch key {
	case "url":
		c.url = value
	case "name", "prefix":
		c.name = value
	case "lock":
		c.lock = r.locks[number]
	case "ttl":
		c.ttl = millis
	case "wait":
		c.wait, c.forever = millis, value == "forever"
	case "cancellable":
		c.cancellable = true
	case "foreign":
		c.foreign = true
	case "host":
		c.holder.Host = value
	case "pid":
		c.holder.PID = number
	default:
		if key == "token" && c.verb == "adopt" {
			c.token = value
			return true
		}
		option, known := map[string]redlock.Option{
			"token": redlock.Token(value), "owner": redlock.Owner(value), "label": redlock.Label(value), "also": redlock.Also(value),
			"renew": redlock.Renew(), "fence": redlock.Fence(), "shared": redlock.Shared(), "flexible_limit": redlock.FlexibleLimit(),
			"max_hold": redlock.MaxHold(millis), "at_least": redlock.AtLeast(millis),
			"limit": redlock.Limit(number), "permits": redlock.Permits(number),
		}[key]
		c.options = append(c.options, option)
		return known
	}
	return true
}

func (c command) waits() bool { return c.forever || c.wait != 0 }

func (r *runner) obey(ctx context.Context, c command) (_ fields, err error) {
	switch c.verb {
	case "open":
		r.client, err = redlock.Open(c.url)
		return nil, err
	case "acquire":
		if c.waits() {
			return r.keep(r.client.Acquire(ctx, c.name, c.ttl, c.options...))
		}
		return r.keep(r.client.TryAcquire(ctx, c.name, c.ttl, c.options...))
	case "adopt":
		return r.keep(r.client.Adopt(ctx, c.name, c.token, c.options...))
	case "inspect":
		info, err := r.client.Inspect(ctx, c.name)
		putPeople(info)
		return summary(info), err
	case "list":
		for info, err := range r.client.List(ctx, c.name, c.foreign) {
			if err != nil {
				return nil, err
			}
			put("found", summary(info))
		}
		return nil, nil
	case "force":
		if c.holder.Host != "" {
			return freed(r.client.ForceReleaseHolder(ctx, c.name, c.holder))
		}
		return freed(r.client.ForceRelease(ctx, c.name, c.foreign))
	case "counters":
		n := r.client.Counters()
		return fields{"acquired", n.Acquired, "busy", n.Busy, "lost", n.Lost, "renewed", n.Renewed, "errors", n.Errors, "waited", n.Waited}, nil
	case "observe":
		_, err = r.client.Observe(r.note)
		return nil, err
	case "events":
		r.putEvents()
		return nil, nil
	}
	return nil, errUnsupported
}

func obeyLock(ctx context.Context, c command) (fields, error) {
	switch c.verb {
	case "describe":
		return describe(c.lock), nil
	case "valid":
		return nil, c.lock.Valid()
	case "check":
		return nil, c.lock.Check(ctx)
	case "extend":
		return nil, c.lock.Extend(ctx, c.ttl)
	case "watch":
		<-c.lock.Context().Done()
		return nil, context.Cause(c.lock.Context())
	case "upgrade":
		if c.waits() {
			return nil, c.lock.Upgrade(ctx)
		}
		return nil, c.lock.TryUpgrade(ctx)
	case "downgrade":
		return nil, c.lock.Downgrade(ctx)
	case "detach":
		c.lock.Detach()
		return nil, nil
	case "release":
		return nil, c.lock.Release(ctx)
	}
	return nil, errUnsupported
}

func (r *runner) keep(lock *redlock.Lock, err error) (fields, error) {
	if err != nil {
		return nil, err
	}
	r.locks = append(r.locks, lock)
	return append(describe(lock), "lock", len(r.locks)-1), nil
}

func describe(lock *redlock.Lock) fields {
	for _, key := range lock.Keys() {
		put("key", fields{"key", key.Key, "fence", optional(key.Fence, key.Fence != 0)})
	}
	return fields{
		"name", lock.Name(), "token", lock.Token(), "fence", optional(lock.Fence(), lock.Fence() != 0),
		"remaining", lock.Remaining(), "kind", lock.Kind(),
	}
}

func freed(wasHeld bool, err error) (fields, error) {
	if wasHeld {
		return fields{"freed", 1}, err
	}
	return fields{"freed", 0}, err
}

func summary(info redlock.Info) fields {
	return fields{
		"name", info.Name, "kind", info.Kind, "ttl", optional(info.TTL, info.TTL >= 0),
		"limit", optional(info.Limit, info.Limit != 0), "permits", info.Permits, "waiters", info.Waiters,
	}
}

func putPeople(info redlock.Info) {
	for _, h := range info.Holders {
		put("holder", fields{
			"host", h.Host, "pid", h.PID, "ttl", h.TTL, "label", h.Label,
			"held", optional(h.Held, h.Held != 0), "permits", h.Permits, "state", h.State,
		})
	}
	for _, w := range info.Queue {
		put("waiter", fields{"host", w.Host, "pid", w.PID, "label", w.Label, "mode", w.Mode, "waited", optional(w.Waited, w.Waited != 0)})
	}
}

func (r *runner) note(event redlock.Event) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.events = append(r.events, event)
}

func (r *runner) putEvents() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, e := range r.events {
		put("event", fields{"kind", e.Kind, "name", e.Name, "label", e.Label, "duration", e.Duration, "reason", e.Reason, "missed", e.Missed})
	}
	r.events = nil
}
