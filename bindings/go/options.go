package redlock

import (
	"cmp"
	"slices"
	"time"
)

// An Option is a choice for one acquire, which reports a bad value. With none,
// the hold is exclusive and ends at its ttl. The zero Option chooses nothing.
type Option struct{ set func(*choices) }

// choices are the options of one call, which the core checks. Nil is not chosen.
type choices struct {
	renew, fence, shared, flexibleLimit bool
	maxHold, atLeast                    *time.Duration
	limit, permits                      *int
	token, owner, label                 *string
	also                                []string
}

// noChoices spares the commonest call an allocation. It never changes.
var noChoices = new(choices)

// choose refuses only the times that would not reach the core as they were given.
func choose(options []Option) (*choices, error) {
	if len(options) == 0 {
		return noChoices, nil
	}
	chosen := new(choices)
	for _, option := range options {
		if option.set != nil {
			option.set(chosen)
		}
	}
	return chosen, cmp.Or(checkSpan("the max hold", chosen.maxHold), checkSpan("the at-least time", chosen.atLeast))
}

// Renew renews the lease in the background, a third of the way through each
// ttl, until the lock is released, lost, detached or garbage-collected.
func Renew() Option {
	return Option{func(c *choices) { c.renew = true }}
}

// MaxHold renews like [Renew], but for no longer than this, which must be at least the ttl.
func MaxHold(maxHold time.Duration) Option {
	return Option{func(c *choices) { c.maxHold = &maxHold }}
}

// AtLeast keeps the name taken for this long from the acquire, even if its holder
// releases it sooner or dies. The Lock is still valid only for its ttl.
func AtLeast(atLeast time.Duration) Option {
	return Option{func(c *choices) { c.atLeast = &atLeast }}
}

// Label shows up to 256 bytes, and the time held, to whoever inspects the lock,
// and goes into its events. An empty label shows only the time.
func Label(label string) Option {
	return Option{func(c *choices) { c.label = &label }}
}

// Fence gives the lock a fence: a number that rises with each holder of the name.
func Fence() Option {
	return Option{func(c *choices) { c.fence = true }}
}

// Shared shares the lock with other shared holders, as readers do.
func Shared() Option {
	return Option{func(c *choices) { c.shared = true }}
}

// Limit shares the lock among at most limit holders, 1 to 1,000,000: a semaphore.
func Limit(limit int) Option {
	return Option{func(c *choices) { c.limit = &limit }}
}

// Permits takes this many of a semaphore's permits, all or none: 1 to 1,000, and
// at most its [Limit].
func Permits(permits int) Option {
	return Option{func(c *choices) { c.permits = &permits }}
}

// FlexibleLimit lets this hold's [Limit] differ from that of the present holders,
// as during a deploy that changes it. While they disagree, the lowest limit applies.
func FlexibleLimit() Option {
	return Option{func(c *choices) { c.flexibleLimit = true }}
}

// Token stores this token instead of a random one. Exclusive holds only.
func Token(token string) Option {
	return Option{func(c *choices) { c.token = &token }}
}

// Owner allows re-entry: if this owner already holds the name through this
// client, the acquire succeeds at once, and the last release frees it.
func Owner(owner string) Option {
	return Option{func(c *choices) { c.owner = &owner }}
}

// Also adds names, up to 1,000 in all. The acquire takes all of its names or
// none, and callers cannot deadlock whatever order they give.
func Also(names ...string) Option {
	names = slices.Clone(names)
	return Option{func(c *choices) { c.also = append(c.also, names...) }}
}
