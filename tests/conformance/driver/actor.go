package main

import (
	"bufio"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// commands are the runners' verbs, each with the field that its first word fills.
var commands = map[string]string{
	"open": "url", "counters": "", "observe": "", "events": "",
	"acquire": "name", "adopt": "name", "inspect": "name", "force": "name", "list": "prefix",
	"describe": "lock", "valid": "lock", "check": "lock", "extend": "lock", "watch": "lock",
	"upgrade": "lock", "downgrade": "lock", "detach": "lock", "release": "lock",
}

// rowKinds are the first words of the lines that may come before a status.
var rowKinds = []string{"key", "holder", "waiter", "found", "event"}

const unsupported = "unsupported"

type row map[string]string

// An actor is one process of a runner. It answers one command at a time.
type actor struct {
	*process
	input, output *os.File
	lines         *bufio.Reader
	opened        bool      // it has been told to open a client
	asked         time.Time // zero unless it owes a reply
	events        []row     // all so far
}

func startActor(r runner, folder string, environment ...string) (*actor, error) {
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	output, stdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	command := exec.Command(r.command[0], r.command[1:]...)
	command.Stdin, command.Stdout = stdin, stdout
	// Node would spend a quarter of its start on parsing that file.
	command.Env = slices.Concat(os.Environ(), []string{"NODE_EXTRA_CA_CERTS="}, environment)
	started, err := spawn(command, folder)
	return &actor{process: started, input: input, output: output, lines: bufio.NewReader(output)}, err
}

// stop fails if the runner complained: no binding may print a warning.
func (a *actor) stop() error {
	a.kill()
	a.input.Close()
	a.output.Close()
	if complaint := a.printed(); complaint != "" {
		return fmt.Errorf("the runner printed: %s", complaint)
	}
	return nil
}

// ask takes each argument as KEY=VALUE, not yet escaped.
func (a *actor) ask(verb string, arguments ...string) error {
	if !a.asked.IsZero() {
		return fmt.Errorf("this process is still in a call; await that, or ask another")
	}
	words := []string{verb}
	for _, argument := range arguments {
		key, value, _ := strings.Cut(argument, "=")
		words = append(words, key+"="+strings.ReplaceAll(url.QueryEscape(value), "+", "%20"))
	}
	a.asked, a.opened = time.Now(), a.opened || verb == "open"
	if err := a.input.SetWriteDeadline(a.asked.Add(patience)); err != nil {
		return err
	}
	_, err := fmt.Fprintln(a.input, strings.Join(words, " "))
	return err
}

func (a *actor) answer() (reply, error) {
	if a.asked.IsZero() {
		return reply{}, fmt.Errorf("this process is not in a call")
	}
	if err := a.output.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return reply{}, err
	}
	rows := map[string][]row{"event": a.events}
	for {
		first, fields, err := a.readLine()
		switch {
		case err != nil:
			return reply{}, err
		case first == unsupported:
			return reply{}, errUnsupported
		case slices.Contains(rowKinds, first):
			rows[first] = append(rows[first], fields)
			continue
		}
		fields["took"] = strconv.FormatInt(time.Since(a.asked).Milliseconds(), 10)
		a.asked, a.events = time.Time{}, rows["event"]
		rows["found"] = distinct(rows["found"])
		for _, kind := range rowKinds {
			maps.Copy(fields, flatten(kind, rows[kind]))
		}
		return reply{first, fields, a}, nil
	}
}

// refusedCall says whether the reply to a call in the background is there, and is "unsupported".
func (a *actor) refusedCall() bool {
	if a.asked.IsZero() || a.output.SetReadDeadline(time.Now().Add(time.Millisecond)) != nil {
		return false
	}
	start, _ := a.lines.Peek(len(unsupported))
	return string(start) == unsupported
}

func (a *actor) readLine() (string, row, error) {
	text, err := a.lines.ReadString('\n')
	if err != nil {
		return "", nil, fmt.Errorf("the runner did not reply: %w", err)
	}
	words, fields := strings.Split(strings.TrimSuffix(text, "\n"), " "), row{}
	for _, word := range words[1:] {
		key, escaped, assigned := strings.Cut(word, "=")
		if fields[key], err = url.PathUnescape(escaped); err != nil || !assigned {
			return "", nil, fmt.Errorf("the runner's line is not WORD KEY=VALUE...: %.300q", text)
		}
	}
	return words[0], fields, nil
}

// distinct sorts a list, whose locks come in no order and now and then twice.
func distinct(found []row) []row {
	slices.SortFunc(found, func(a, b row) int { return strings.Compare(a["name"], b["name"]) })
	return slices.CompactFunc(found, func(a, b row) bool { return a["name"] == b["name"] })
}

// flatten makes fields such as holder.count, holder.1.pid, holder.pid for all of them,
// and event.busy.name for the last row of that kind.
func flatten(kind string, rows []row) row {
	fields, columns := row{kind + ".count": strconv.Itoa(len(rows))}, map[string][]string{}
	for i, row := range rows {
		for key, value := range row {
			fields[fmt.Sprintf("%s.%d.%s", kind, i+1, key)] = value
			if own, has := row["kind"]; has {
				fields[kind+"."+own+"."+key] = value
			}
			columns[key] = append(columns[key], value)
		}
	}
	for key, values := range columns {
		fields[kind+"."+key] = strings.Join(values, ",")
	}
	return fields
}
