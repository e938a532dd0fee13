package main

import (
	"cmp"
	"syscall"
	"time"
)

// aimStep is small beside a round trip, so that races close in on the moment of success.
const aimStep = 40 * time.Microsecond

// race lets a muted call's reply through, cancels the call at about the same moment, and
// awaits it. After a success the next race cancels sooner, and otherwise later. So the
// cancellations gather at the moment that the call succeeds, however quick the binding is.
func (p *play) race(s step) (reply, error) {
	actor, unknown := p.caller(s.words[0])
	server, absent := p.server(s.who)
	if err := cmp.Or(unknown, absent); err != nil {
		return reply{}, err
	}
	var err error
	first, second := func() { server.relay.hold(gates{}) }, func() { err = actor.signal(syscall.SIGUSR2) }
	if p.aim < 0 {
		first, second = second, first
	}
	first()
	// Unlike time.Sleep, this is not rounded up to a millisecond. An interruption only shifts the aim.
	delay := syscall.NsecToTimespec(int64(p.aim.Abs()))
	_ = syscall.Nanosleep(&delay, nil)
	second()
	if err != nil {
		return reply{}, err
	}
	got, err := p.await(s)
	if got.status == "ok" {
		p.aim -= aimStep
	} else {
		p.aim += aimStep
	}
	return got, err
}
