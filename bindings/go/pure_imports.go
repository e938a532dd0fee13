//go:build !cgo || purego

package redlock

import "fmt"

//lint:file-ignore ST1003 The core names its imports.

// imports are what the core calls, with the machine locked. None re-enters it.
type imports struct{ *machine }

func (m imports) Xclock() float64 { return m.now }

func (m imports) Xfill_random(start, size int32) {
	if err := m.entropy(m.bytes(start, size)); err != nil {
		panic(noEntropy(err))
	}
}

func noEntropy(err error) error { return fmt.Errorf("the system gave no random bytes: %w", err) }

func (m imports) Xread_file(id float64, limit int32) {
	readLater(fileRequest{m.values.text(), int(limit)}, func(content []byte, err error) {
		if err != nil {
			content = []byte(err.Error())
		}
		_ = m.do(func() {
			m.push(string(content))
			m.core.Xfile_read(id, flag(err == nil))
		})
	})
}

func (m imports) Xput_bytes(start, size, _ int32) { m.values.texts.add(string(m.bytes(start, size))) }
func (m imports) Xput_number(number float64)      { m.values.numbers.add(number) }

func (m imports) Xdone(id float64, status int32, number float64) {
	call, err := m.calls[id], m.failure(status)
	if err == nil && call.read != nil {
		call.read(call, number)
	}
	call.end(err)
}

func (m imports) Xlost(hold float64) {
	reason := m.values.text()
	if lost := m.watches[hold]; lost != nil {
		lost(fail(ErrLost, "%s", reason))
	}
}

func (m imports) Xconnect(id float64, port, secure int32) {
	m.streams[id] = openStream(m.machine, id, m.values.text(), int(port), secure != 0)
}

func (m imports) Xwrite_bytes(id float64, start, size int32) {
	m.wrote = true
	m.streams[id].send(m.bytes(start, size), len(m.calls) <= 1)
}

func (m imports) Xclose(id float64) {
	m.streams[id].close()
	delete(m.streams, id)
}

// Only a client on JavaScript's own connections calls these.
func (imports) Xsend(float64, int32)      { panic("no connection is borrowed") }
func (imports) Xwithdraw(float64)         { panic("no connection is borrowed") }
func (imports) Xsubscribe(float64, int32) { panic("no connection is borrowed") }
