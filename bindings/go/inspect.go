package redlock

import (
	"context"
	"iter"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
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
	return nameOf("Kind", k, KindFree, "free", "exclusive", "shared", "foreign")
}

// nameOf takes the names of an enumeration's values, from its first on.
func nameOf[T ~int](enumeration string, value, first T, names ...string) string {
	if value < first || int(value-first) >= len(names) {
		return enumeration + "(" + strconv.Itoa(int(value)) + ")"
	}
	return names[value-first]
}

// Info is the state of a lock at one moment.
type Info struct {
	Name    string
	Kind    Kind
	TTL     time.Duration // the time left; negative if the lock is free or never expires
	Limit   int           // a semaphore's limit, or 0
	Waiters int           // the queue's length, with dead waiters that have not reached its front
	Holders []Holder      // none for a free or foreign lock
	Permits int           // how many its shared holders have together
	Queue   []Waiter      // the first 100 waiters, in order
}

// A Holder is a process that holds a lock, or for which it is kept.
type Holder struct {
	Host    string
	PID     int
	TTL     time.Duration // the time left on its own hold
	Label   string
	Held    time.Duration // for how long it has held the lock; 0 if that is not known, as without a [Label]
	Permits int           // how many of a semaphore's permits it has; otherwise 1
	State   HolderState
}

// A HolderState says why a name is kept for a [Holder]. Later releases may add more.
type HolderState int

// The states.
const (
	HolderHolding    HolderState = iota // its process has the lock
	HolderReserved                      // its turn has come, and it has yet to take the lock
	HolderUnattended                    // no process keeps the lock, as after `redlock acquire`
	HolderAtLeast                       // the lock is over, and only [AtLeast] keeps the name taken
)

// String returns "holding", "reserved", "unattended" or "at-least".
func (s HolderState) String() string {
	return nameOf("HolderState", s, HolderHolding, "holding", "reserved", "unattended", "at-least")
}

// A Waiter is a caller in a lock's queue.
type Waiter struct {
	Host   string
	PID    int
	Label  string
	Mode   Kind          // what it waits for: KindExclusive or KindShared
	Waited time.Duration // for how long it has waited; 0 if that is not known
}

// ifKnown leaves 0 to the time that is not known, which the core gives as negative.
func ifKnown(span time.Duration) time.Duration {
	if span < 0 {
		return 0
	}
	return max(span, time.Millisecond)
}

// Inspect says who holds a name, for how long, and how many wait for it.
func (c *Client) Inspect(ctx context.Context, name string) (Info, error) {
	found, err := c.ask(ctx, func(e engine) call { return e.inspect(ctx, name) })
	if err != nil {
		return Info{}, err
	}
	return found.infos[0], nil
}

// ForceRelease frees a lock whoever holds it, wakes the next waiter, and says
// whether it was held. Its holder finds out only when it next asks Redis. A key
// that is not recognisably a lock gives [ErrInvalid], unless foreign allows
// deleting it. If ctx ends first, the lock may still be freed.
func (c *Client) ForceRelease(ctx context.Context, name string, foreign bool) (bool, error) {
	freed, err := c.ask(ctx, func(e engine) call { return e.forceRelease(ctx, name, foreign) })
	return freed.wasHeld, err
}

// ForceReleaseHolder is like [Client.ForceRelease], but frees only what the process
// with that holder's Host and PID has. If it has nothing, nothing changes.
func (c *Client) ForceReleaseHolder(ctx context.Context, name string, holder Holder) (bool, error) {
	pid := uint32(holder.PID)
	if int(pid) != holder.PID || strings.Contains(holder.Host, "\x00") || !utf8.ValidString(holder.Host) {
		return false, fail(ErrInvalid, "no holder is process %d on %.120q", holder.PID, holder.Host)
	}
	freed, err := c.ask(ctx, func(e engine) call { return e.forceReleaseHolder(ctx, name, holder.Host, pid) })
	return freed.wasHeld, err
}

// List streams the held locks whose names start with prefix, which may be
// empty. They come in no order, and now and then twice. Another library's lock
// is listed if it has waiters; foreign adds every string with a ttl. An error
// ends the sequence.
func (c *Client) List(ctx context.Context, prefix string, foreign bool) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		if err := c.list(ctx, prefix, foreign, func(info Info) bool { return yield(info, nil) }); err != nil {
			yield(Info{}, err)
		}
	}
}

func (c *Client) list(ctx context.Context, prefix string, foreign bool, yield func(Info) bool) error {
	walk, err := use(ctx, c, func(e engine) (cursor, error) { return e.list(prefix, foreign) })
	if err != nil {
		return err
	}
	defer walk.free()
	for ctx.Err() == nil {
		step := walk.next(ctx)
		if err := step.finish(ctx); err != nil || step.listEnded {
			return err
		}
		for _, info := range step.infos {
			if ctx.Err() != nil {
				break
			}
			if !yield(info) {
				return nil
			}
		}
	}
	return endedBy(ctx, nil)
}
