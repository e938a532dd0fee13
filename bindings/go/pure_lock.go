//go:build !cgo || purego

package redlock

import (
	"context"
	"sync/atomic"
	"time"
)

type pureLock struct {
	*machine
	id    float64
	token string
	fence atomic.Int64
}

func readLock(call *pureCall, fence float64) {
	m := call.machine
	lock := &pureLock{machine: m, id: call.id, token: m.values.text()}
	lock.fence.Store(int64(fence))
	call.lock = lock
}

func (l *pureLock) identity() (string, int64) { return l.token, l.fence.Load() }

func (l *pureLock) keys() (keys []Key) {
	_ = l.do(func() {
		for range int(l.core.Xkeys(l.id)) {
			keys = append(keys, Key{l.values.text(), int64(l.values.number())})
		}
	})
	return keys
}

func (l *pureLock) kind() (kind Kind) {
	_ = l.do(func() { kind = Kind(l.core.Xkind(l.id)) })
	return kind
}

func (l *pureLock) start(_ context.Context, what operation, span time.Duration) call {
	if what == upgrade {
		return l.machine.start(func() (float64, error) { return l.core.Xupgrade(l.id, patience(span)), nil },
			func(_ *pureCall, fence float64) { l.fence.Store(int64(fence)) })
	}
	return l.machine.start(func() (float64, error) {
		switch what {
		case check:
			return l.core.Xcheck(l.id), nil
		case downgrade:
			return l.core.Xdowngrade(l.id), nil
		case extend:
			return l.core.Xextend(l.id, millis(span)), nil
		}
		return l.core.Xrelease(l.id), nil
	}, nil)
}

func (l *pureLock) remaining() (left time.Duration) {
	_ = l.do(func() { left = fromMillis(int64(l.core.Xremaining(l.id))) })
	return left
}

func (l *pureLock) loss() (reason error) {
	if err := l.do(func() { reason = l.failure(l.core.Xvalid(l.id)) }); err != nil {
		return asLoss(err)
	}
	return reason
}

func (l *pureLock) watch(lost func(error)) error {
	return l.do(func() {
		l.watches[l.id] = lost
		l.core.Xwatch(l.id)
	})
}

func (l *pureLock) detach() { _ = l.do(func() { l.core.Xdetach(l.id) }) }

func (l *pureLock) free() {
	_ = l.do(func() {
		delete(l.watches, l.id)
		l.core.Xforget(l.id)
	})
}
