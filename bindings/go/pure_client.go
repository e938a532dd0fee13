//go:build !cgo || purego

package redlock

import (
	"cmp"
	"context"
	"math"
	"os"
	"time"
)

// pureClient is the engine on the core's WebAssembly.
type pureClient struct{ *machine }

func newEngine(url string) (engine, error) {
	hostname, _ := os.Hostname() // It only describes a holder.
	entropy, err := openEntropy()
	if err != nil {
		return nil, fail(ErrInternal, "%v", noEntropy(err))
	}
	m := newMachine(entropy)
	var refusal error
	err = m.do(func() {
		m.push(url, hostname)
		refusal = m.failure(m.core.Xopen_url(int32(os.Getpid())))
		if v := &m.values; len(v.texts.items) > 0 {
			m.tls = &tlsOptions{v.text(), v.text(), v.text(), v.text(), v.number() != 0}
		}
	})
	if err = cmp.Or(err, refusal); err == nil && m.tls != nil {
		if _, unusable := m.tls.config(""); unusable != nil {
			err = fail(ErrInvalid, "%v", unusable)
		}
	}
	return pureClient{m}, err
}

// settling is how long a client that is freed waits for its cleaning up.
const settling = 500 * time.Millisecond

func (c pureClient) free() {
	for c.says(c.core.Xis_releasing) {
		time.Sleep(time.Millisecond)
	}
	for end := time.Now().Add(settling); c.says(c.core.Xis_tidying) && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
	_ = c.do(c.core.Xforget_client)
}

func (c pureClient) says(question func() int32) (yes bool) {
	_ = c.do(func() { yes = question() != 0 })
	return yes
}

func (c pureClient) counters() (all Counters) {
	_ = c.do(func() { all = countersFrom(func(which int) uint64 { return uint64(c.core.Xcounter(int32(which))) }) })
	return all
}

func (c pureClient) acquire(_ context.Context, name string, ttl, wait time.Duration, chosen *choices) call {
	return c.start(func() (float64, error) {
		if err := c.allFit(name, chosen); err != nil {
			return 0, err
		}
		c.choose(chosen)
		c.push(name)
		return c.core.Xacquire(millis(ttl), patience(wait)), nil
	}, readLock)
}

func (c pureClient) adopt(_ context.Context, name, token string, chosen *choices) call {
	return c.start(func() (float64, error) {
		if err := cmp.Or(c.allFit(name, chosen), c.fits(tokenSize, len(token))); err != nil {
			return 0, err
		}
		c.choose(chosen)
		c.push(name, token)
		return c.core.Xadopt(), nil
	}, readLock)
}

// choose gives the core the options of its next acquire or adoption.
func (m *machine) choose(chosen *choices) {
	if chosen == noChoices {
		return
	}
	give := func(number float64, texts ...string) {
		m.push(texts...)
		m.core.Xchoose(number)
	}
	for name, set := range map[string]bool{
		"renew": chosen.renew, "fence": chosen.fence, "shared": chosen.shared, "flexibleLimit": chosen.flexibleLimit,
	} {
		if set {
			give(0, name)
		}
	}
	for name, span := range map[string]*time.Duration{"maxHold": chosen.maxHold, "atLeast": chosen.atLeast} {
		if span != nil {
			give(millis(*span), name)
		}
	}
	for name, count := range map[string]*int{"limit": chosen.limit, "permits": chosen.permits} {
		if count != nil {
			give(float64(*count), name)
		}
	}
	for name, text := range map[string]*string{"token": chosen.token, "owner": chosen.owner, "label": chosen.label} {
		if text != nil {
			give(0, *text, name)
		}
	}
	for _, other := range chosen.also {
		give(0, other, "also")
	}
}

func patience(wait time.Duration) float64 {
	if wait == forever {
		return math.Inf(1)
	}
	return millis(wait)
}
