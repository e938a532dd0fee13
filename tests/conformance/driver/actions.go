package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// An action is a step that the driver takes itself.
type action struct {
	words int // the fewest that it takes
	do    func(*play, step) (reply, error)
}

var actions map[string]action

// The actions refer back to this table, so it cannot be its variable's initial value.
func init() {
	actions = map[string]action{
		"await":       {1, (*play).await},
		"cancel":      {1, (*play).cancel},
		"race":        {1, (*play).race},
		"pause":       {1, pause},
		"trust":       {1, (*play).trust},
		"freeze":      {0, onActor(func(a *actor) error { return a.signal(syscall.SIGSTOP) })},
		"thaw":        {0, onActor(func(a *actor) error { return a.signal(syscall.SIGCONT) })},
		"kill":        {0, onActor(func(a *actor) error { a.kill(); return nil })},
		"leave":       {0, onActor(func(a *actor) error { return a.input.Close() })},
		"server":      {0, (*play).addServer},
		"nowhere":     {0, (*play).nowhere},
		"redis":       {1, (*play).redis},
		"stop":        {0, onServer(func(s *server) error { s.kill(); return nil })},
		"start":       {0, onServer((*server).start)},
		"cut":         {0, onRelay(gates{requests: true, replies: true})},
		"mute":        {0, onRelay(gates{replies: true})},
		"heal":        {0, onRelay(gates{})},
		"file":        {2, (*play).file},
		"certificate": {0, (*play).certificate},
	}
}

func onActor(act func(*actor) error) func(*play, step) (reply, error) {
	return func(p *play, s step) (reply, error) {
		actor, started := p.actors[cmp.Or(s.who, "me")]
		if !started {
			return reply{}, fmt.Errorf("no such process has been asked anything")
		}
		return done(nil), act(actor)
	}
}

func onServer(act func(*server) error) func(*play, step) (reply, error) {
	return func(p *play, s step) (reply, error) {
		server, err := p.server(s.who)
		if err != nil {
			return reply{}, err
		}
		return done(nil), act(server)
	}
}

func onRelay(closed gates) func(*play, step) (reply, error) {
	return onServer(func(s *server) error {
		s.relay.hold(closed)
		return nil
	})
}

func (p *play) caller(name string) (*actor, error) {
	call, err := p.lookUp(name)
	if err == nil && call.from == nil {
		err = fmt.Errorf("%s is not a call", name)
	}
	return call.from, err
}

// await gives the reply of a call in the background, which takes over the call's name.
func (p *play) await(s step) (reply, error) {
	actor, err := p.caller(s.words[0])
	if err != nil {
		return reply{}, err
	}
	got, err := actor.answer()
	p.named[s.words[0]] = got
	return got, err
}

func (p *play) cancel(s step) (reply, error) {
	actor, err := p.caller(s.words[0])
	if err != nil {
		return reply{}, err
	}
	return done(nil), actor.signal(syscall.SIGUSR2)
}

func pause(_ *play, s step) (reply, error) {
	duration, err := time.ParseDuration(s.words[0])
	time.Sleep(duration)
	return done(nil), err
}

// trust starts a process whose system trusts the authorities in a file.
func (p *play) trust(s step) (reply, error) {
	_, err := p.actor(s.who, "SSL_CERT_FILE="+s.words[0], "NODE_EXTRA_CA_CERTS="+s.words[0])
	return done(nil), err
}

func (p *play) addServer(s step) (reply, error) {
	server, err := newServer(p.folder, s.words)
	if err != nil {
		return reply{}, err
	}
	p.closers = append(p.closers, server.close)
	p.servers[s.name] = server
	_, port, _ := strings.Cut(server.address, ":")
	url := server.scheme + server.address + "?timeout=2m" // No stall of a busy machine reaches that.
	p.named[s.name] = done(row{"url": url, "address": server.address, "port": port, "socket": server.socket})
	return p.named[s.name], nil
}

// nowhere is a port that refuses connections, and that nobody else can take.
func (p *play) nowhere(step) (reply, error) {
	address, release, err := reservePort()
	if err != nil {
		return reply{}, err
	}
	p.closers = append(p.closers, release)
	return done(row{"address": address}), nil
}

func (p *play) redis(s step) (reply, error) {
	server, err := p.server(s.who)
	if err != nil {
		return reply{}, err
	}
	value, err := server.query(s.words...)
	return done(row{"value": value}), err
}

// file writes the other words to the file that the first names. A word @PATH is that file's content.
func (p *play) file(s step) (reply, error) {
	var content []byte
	for _, word := range s.words[1:] {
		part := []byte(word)
		if path, included := strings.CutPrefix(word, "@"); included {
			var err error
			if part, err = os.ReadFile(path); err != nil {
				return reply{}, err
			}
		}
		content = append(content, part...)
	}
	path := filepath.Join(p.folder, s.words[0])
	return done(row{"path": path}), os.WriteFile(path, content, 0o600)
}
