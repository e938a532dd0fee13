//go:build !cgo || purego

package redlock

import (
	"math"
	"sync"
	"time"

	"github.com/libredlock/libredlock/bindings/go/internal/core"
)

// A machine is one instance of the core, and so one client. src/wasm describes
// its exports and imports. It has no goroutine: whoever has news for it runs it.
type machine struct {
	mu     sync.Mutex
	core   *core.Module
	memory *[]byte
	broken error // set by a trap, after which the core is never entered again

	entropy func([]byte) error

	clock clock
	now   float64 // in ms, read on entering
	alarm alarm
	due   float64 // when the alarm rings
	wrote bool    // a request may have left since the alarm last rang

	values    values // what the core has put
	calls     map[float64]*pureCall
	watches   map[float64]func(error)
	streams   map[float64]*stream
	observers map[float64]chan Event
	tls       *tlsOptions
}

// The longest that the alarm is set for, in ms.
const (
	// Go's timers do not count suspend, and the clock does.
	longestSleep = 1000
	// The reader of a reply may be kept waiting far longer.
	afterRequest = 25
)

// maxCatchUps bounds how often a timeout is put off.
const maxCatchUps = 3

func newMachine(entropy func([]byte) error) *machine {
	m := &machine{
		entropy:   entropy,
		due:       math.Inf(1),
		calls:     map[float64]*pureCall{},
		watches:   map[float64]func(error){},
		streams:   map[float64]*stream{},
		observers: map[float64]chan Event{},
	}
	m.core = core.New(imports{m})
	m.memory = m.core.Xmemory().Slice()
	m.alarm = newAlarm(m.ring)
	return m
}

// ring is the only place where a request times out, and it first takes the replies
// that have come. In a program that is short of CPU, a goroutine that the network
// wakes stands behind all the busy ones, while a timer's goes next.
func (m *machine) ring() {
	for tries, done := maxCatchUps, false; !done; tries-- {
		start := time.Now()
		m.catchUp()
		broken := m.do(func() {
			// If this goroutine has lost its turn meanwhile, more may have come.
			if done = tries == 1 || time.Since(start) < afterRequest*time.Millisecond; done {
				m.due = math.Inf(1)
				m.core.Xrun()
			}
		})
		done = done || broken != nil
	}
}

func (m *machine) catchUp() {
	var open []*stream
	m.mu.Lock()
	m.wrote = false
	for _, s := range m.streams {
		if s.socket != nil {
			open = append(open, s)
		}
	}
	m.mu.Unlock()
	for _, s := range open {
		s.catchUp()
	}
}

// do lets work call the core's exports, and then runs the core until it must
// wait. It fails only if the core is broken.
func (m *machine) do(work func()) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.broken != nil {
		return m.broken
	}
	defer func() {
		if trap := recover(); trap != nil {
			err = fail(ErrInternal, "a defect in libredlock stopped this client: %v", trap)
			m.abort(err)
		}
	}()
	m.now = m.clock.millis()
	work()
	next := m.core.Xrun_before_reading()
	if m.wrote {
		next = min(next, m.now+afterRequest)
	}
	// From inside testing/synctest, the alarm would be set by the wrong clock.
	if next < m.due && refuseBubble() == nil {
		m.due = min(next, m.now+longestSleep)
		m.alarm.set(time.Duration(math.Ceil((m.due - m.now) * 1e6)))
	}
	return nil
}

// abort tells everyone who waits, since nothing will be renewed or answered again.
func (m *machine) abort(cause error) {
	m.broken = cause
	for _, call := range m.calls {
		call.end(cause)
	}
	for _, lost := range m.watches {
		lost(asLoss(cause))
	}
	for _, s := range m.streams {
		s.close()
	}
}

func (m *machine) bytes(start, size int32) []byte {
	return (*m.memory)[uint32(start):][:uint32(size)]
}

// push adds arguments for the next export.
func (m *machine) push(texts ...string) {
	for _, text := range texts {
		size := int32(len(text))
		copy(m.bytes(m.core.Xpush_bytes(size), size), text)
	}
}

// failure converts a status, and takes its message.
func (m *machine) failure(status int32) error {
	if status == 0 {
		return nil
	}
	return fail(kindOf(int(status)), "%s", m.values.text())
}

// values are what the core has put. Their reader takes them all, in order.
type values struct {
	texts   queue[string]
	numbers queue[float64]
}

func (v *values) text() string    { return v.texts.take() }
func (v *values) number() float64 { return v.numbers.take() }

// count is 0 for a number that is not known.
func (v *values) count() int {
	if number := v.number(); !math.IsNaN(number) {
		return int(number)
	}
	return 0
}

// span is negative for a time that is not known.
func (v *values) span() time.Duration {
	if ms := v.number(); !math.IsNaN(ms) {
		return fromMillis(int64(ms))
	}
	return -time.Millisecond
}

type queue[T any] struct {
	items []T
	taken int
}

func (q *queue[T]) add(item T) { q.items = append(q.items, item) }

func (q *queue[T]) take() T {
	item := q.items[q.taken]
	if q.taken++; q.taken == len(q.items) {
		q.items, q.taken = q.items[:0], 0
	}
	return item
}

func flag(set bool) int32 {
	if set {
		return 1
	}
	return 0
}

func millis(span time.Duration) float64 { return float64(span.Milliseconds()) }
