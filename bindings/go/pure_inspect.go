//go:build !cgo || purego

package redlock

import (
	"context"
	"math"
)

// startOn is start for an export that takes a name.
func (m *machine) startOn(name string, begin func() float64, read reader) call {
	return m.start(func() (float64, error) {
		if err := m.fits(nameSize, len(name)); err != nil {
			return 0, err
		}
		m.push(name)
		return begin(), nil
	}, read)
}

func (c pureClient) inspect(_ context.Context, name string) call {
	return c.startOn(name, c.core.Xinspect, func(call *pureCall, _ float64) { readInfos(call, 1) })
}

// readInfos takes a negative count for the end of a list.
func readInfos(call *pureCall, count float64) {
	call.listEnded = count < 0
	for range int(count) {
		call.infos = append(call.infos, call.machine.values.info())
	}
}

func (v *values) info() Info {
	info := Info{
		Name: v.text(), Kind: Kind(v.count()), TTL: v.span(), Limit: v.count(), Permits: v.count(), Waiters: v.count(),
	}
	for range v.count() {
		info.Holders = append(info.Holders, Holder{
			Host: v.text(), PID: v.count(), Label: v.text(), TTL: v.span(), Held: ifKnown(v.span()),
			Permits: v.count(), State: HolderState(v.count()),
		})
	}
	for range v.count() {
		info.Queue = append(info.Queue, Waiter{
			Host: v.text(), PID: v.count(), Label: v.text(), Mode: Kind(v.count()), Waited: ifKnown(v.span()),
		})
	}
	return info
}

func (c pureClient) forceRelease(_ context.Context, name string, foreign bool) call {
	return c.startOn(name, func() float64 { return c.core.Xforce_release(flag(foreign), math.NaN()) }, readWasHeld)
}

func (c pureClient) forceReleaseHolder(_ context.Context, name, host string, pid uint32) call {
	return c.startOn(name, func() float64 {
		c.push(host)
		return c.core.Xforce_release(flag(false), float64(pid))
	}, readWasHeld)
}

func readWasHeld(call *pureCall, held float64) { call.wasHeld = held != 0 }

type pureList struct {
	*machine
	id float64
}

func (c pureClient) list(prefix string, foreign bool) (cursor, error) {
	l := &pureList{machine: c.machine}
	return l, c.do(func() {
		c.push(prefix)
		l.id = c.core.Xlist_new(flag(foreign))
	})
}

func (l *pureList) next(context.Context) call {
	return l.start(func() (float64, error) { return l.core.Xlist_next(l.id), nil }, readInfos)
}

func (l *pureList) free() { _ = l.do(func() { l.core.Xlist_free(l.id) }) }
