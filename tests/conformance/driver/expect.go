package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A reply is what a step gave.
type reply struct {
	status string
	fields map[string]string
	from   *actor // nil unless a runner gave it
}

func done(fields map[string]string) reply { return reply{status: "ok", fields: fields} }

func (r reply) field(name string) (string, error) {
	value, present := r.fields[name]
	if !present {
		return "", fmt.Errorf("there is no field %s", name)
	}
	return value, nil
}

func (r reply) String() string {
	text := r.status
	for _, name := range slices.Sorted(maps.Keys(r.fields)) {
		if value := r.fields[name]; value != "0" || !strings.HasSuffix(name, ".count") {
			text += fmt.Sprintf(" %s=%.300q", name, value)
		}
	}
	return fmt.Sprintf("%.2000s", text)
}

// An expectation is the statuses that a step may give, and checks of its fields.
type expectation struct {
	statuses []string
	checks   []check
}

type check struct{ field, operator, value string }

var (
	statuses   = []string{"ok", "busy", "lost", "unavailable", "invalid", "internal", "cancelled"}
	comparison = regexp.MustCompile(`(?s)^([\w.]+)(!=|!~|<=|>=|[=~<>])(.*)$`)
)

func parseExpectation(words []string) (expectation, error) {
	e := expectation{statuses: []string{"ok"}}
	if len(words) > 0 && !comparison.MatchString(words[0]) {
		e.statuses, words = strings.Split(words[0], "|"), words[1:]
	}
	for _, status := range e.statuses {
		if !slices.Contains(statuses, status) {
			return e, fmt.Errorf("%q is not a status", status)
		}
	}
	for _, word := range words {
		parts := comparison.FindStringSubmatch(word)
		if parts == nil {
			return e, fmt.Errorf("%q is not a check, such as kind=shared or ttl>1m", word)
		}
		e.checks = append(e.checks, check{parts[1], parts[2], parts[3]})
	}
	return e, nil
}

// judge says how the reply differs. expand resolves the references in a check's value.
func (e expectation) judge(r reply, expand func(string) (string, error)) error {
	if !slices.Contains(e.statuses, r.status) {
		return fmt.Errorf("expected %s\n    got %v", strings.Join(e.statuses, " or "), r)
	}
	for _, c := range e.checks {
		var err error
		if c.value, err = expand(c.value); err != nil {
			return err
		}
		if holds, err := c.holds(r); err != nil {
			return fmt.Errorf("%s: %w\n    got %v", c.field, err, r)
		} else if !holds {
			return fmt.Errorf("expected %s%s%.300q\n    got %v", c.field, c.operator, c.value, r)
		}
	}
	return nil
}

func (c check) holds(r reply) (bool, error) {
	got, err := r.field(c.field)
	if err != nil {
		return false, err
	}
	switch c.operator {
	case "=", "!=":
		return (got == c.value) == (c.operator == "="), nil
	case "~", "!~":
		return strings.Contains(got, c.value) == (c.operator == "~"), nil
	}
	left, err := amount(got)
	if err != nil {
		return false, err
	}
	right, err := amount(c.value)
	return map[string]bool{"<": left < right, "<=": left <= right, ">": left > right, ">=": left >= right}[c.operator], err
}
