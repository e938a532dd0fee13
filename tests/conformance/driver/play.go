package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// patience bounds every wait of the driver's. Only a failure reaches it.
const patience = 45 * time.Second

// defaults outlast every scenario, and do not wait.
var defaults = map[string][]string{"acquire": {"ttl=600000", "wait=0"}, "upgrade": {"wait=0"}}

var timeOptions = []string{"ttl", "wait", "max_hold", "at_least"}

// A play is one scenario on one runner, with processes and servers of its own.
type play struct {
	runner  runner
	folder  string
	named   map[string]reply
	actors  map[string]*actor
	servers map[string]*server
	closers []func()
	aim     time.Duration // how long after a reply the next race cancels
}

func perform(s scenario, r runner) (err error) {
	folder, err := os.MkdirTemp("", "conformance")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	p := &play{runner: r, folder: folder, named: map[string]reply{}, actors: map[string]*actor{}, servers: map[string]*server{}}
	defer func() { err = errors.Join(err, p.end()) }()
	for _, step := range s.steps {
		if err := p.take(step); err != nil {
			return fmt.Errorf("%s:%d: %s\n    %w", step.file, step.number, step.text, err)
		}
	}
	return nil
}

func (p *play) end() (err error) {
	for _, actor := range p.actors {
		err = errors.Join(err, actor.stop())
	}
	for _, closer := range p.closers {
		closer()
	}
	return err
}

func (p *play) take(s step) error {
	if s.condition != "" {
		name, status, _ := strings.Cut(s.condition, "=")
		if !slices.Contains(statuses, status) {
			return fmt.Errorf("%q is not a status", status)
		}
		if earlier, err := p.lookUp(name); err != nil || earlier.status != status {
			return err
		}
	}
	deadline := time.Now().Add(patience)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		got, err := p.do(s)
		if err != nil {
			return err
		}
		err = s.expected.judge(got, p.expand)
		if err == nil && s.name != "" {
			p.named[s.name] = got
		}
		if err == nil || !s.until || time.Now().After(deadline) {
			return err
		}
		// The step may be waiting for the effect of a call that never began.
		for _, actor := range p.actors {
			if actor.refusedCall() {
				return errUnsupported
			}
		}
		time.Sleep(pause)
	}
}

func (p *play) do(s step) (_ reply, err error) {
	s.words = slices.Clone(s.words)
	for i := range s.words {
		if s.words[i], err = p.expand(s.words[i]); err != nil {
			return reply{}, err
		}
	}
	if action, isAction := actions[s.verb]; isAction {
		return action.do(p, s)
	}
	actor, arguments, err := p.address(s)
	if err == nil {
		err = actor.ask(s.verb, arguments...)
	}
	if err != nil || s.background {
		return reply{status: "ok", from: actor}, err
	}
	return actor.answer()
}

// address says which process gets a command, and with which arguments.
func (p *play) address(s step) (*actor, []string, error) {
	subject, words := commands[s.verb], s.words
	if subject != "" {
		words = words[1:]
	}
	arguments, err := spell(s.verb, words)
	if err != nil {
		return nil, nil, err
	}
	if subject == "lock" {
		held, err := p.lookUp(s.words[0])
		if err != nil {
			return nil, nil, err
		}
		number, err := held.field("lock")
		return held.from, append([]string{"lock=" + number}, arguments...), err
	}
	if subject != "" {
		arguments = append([]string{subject + "=" + s.words[0]}, arguments...)
	}
	actor, err := p.actor(s.who)
	if err == nil && !actor.opened && s.verb != "open" {
		err = p.take(step{who: s.who, verb: "open", words: []string{"$server.url"}, expected: expectation{statuses: []string{"ok"}}})
	}
	return actor, arguments, err
}

// spell puts options as the protocol has them: a switch is KEY=1, and times are milliseconds.
func spell(verb string, words []string) ([]string, error) {
	var arguments, keys []string
	for _, word := range words {
		key, value, assigned := strings.Cut(word, "=")
		if !assigned {
			value = "1"
		} else if slices.Contains(timeOptions, key) && value != "forever" {
			millis, err := amount(value)
			if err != nil {
				return nil, err
			}
			value = strconv.FormatFloat(millis, 'f', -1, 64)
		}
		arguments, keys = append(arguments, key+"="+value), append(keys, key)
	}
	for _, argument := range defaults[verb] {
		if key, _, _ := strings.Cut(argument, "="); !slices.Contains(keys, key) {
			arguments = append(arguments, argument)
		}
	}
	return arguments, nil
}

// actor starts the process when it is first named.
func (p *play) actor(who string, environment ...string) (*actor, error) {
	who = cmp.Or(who, "me")
	if actor, started := p.actors[who]; started {
		return actor, nil
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	actor, err := startActor(p.runner, p.folder, environment...)
	if err != nil {
		return nil, err
	}
	p.actors[who] = actor
	p.named[who] = done(row{"host": host, "pid": strconv.Itoa(actor.command.Process.Pid)})
	return actor, nil
}

// lookUp starts the usual server when it is first named.
func (p *play) lookUp(name string) (reply, error) {
	found, known := p.named[name]
	if known {
		return found, nil
	}
	if name == "server" {
		return p.addServer(step{name: name})
	}
	return found, fmt.Errorf("nothing is named %s", name)
}

func (p *play) server(who string) (*server, error) {
	who = cmp.Or(who, "server")
	if _, err := p.lookUp(who); err != nil || p.servers[who] == nil {
		return nil, cmp.Or(err, fmt.Errorf("%s is not a server", who))
	}
	return p.servers[who], nil
}

// expand resolves each $NAME.FIELD.
func (p *play) expand(word string) (_ string, err error) {
	expanded := reference.ReplaceAllStringFunc(word, func(found string) string {
		name, field, _ := strings.Cut(found[1:], ".")
		named, unknown := p.lookUp(name)
		value, absent := named.field(field)
		err = cmp.Or(err, unknown, absent)
		return value
	})
	return expanded, err
}
