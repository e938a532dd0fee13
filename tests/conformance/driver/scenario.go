package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type scenario struct {
	file, title string
	steps       []step
}

// A step is written [if NAME=STATUS] [until] [NAME =] [WHO:] VERB WORD... [&] [-> EXPECTED...].
type step struct {
	line
	condition  string
	until      bool
	name, who  string
	verb       string
	words      []string
	background bool
	expected   expectation
}

type line struct {
	file   string
	number int
	text   string
}

func (l line) wrong(why string) error {
	return fmt.Errorf("%s:%d: %s: %s", l.file, l.number, l.text, why)
}

// readLines leaves out comments and blank lines.
func readLines(path string) ([]line, error) {
	content, err := os.ReadFile(path)
	var lines []line
	for i, text := range split(string(content), "\n") {
		if text != "" && text[0] != '#' {
			lines = append(lines, line{path, i + 1, text})
		}
	}
	return lines, err
}

func split(text, separator string) []string {
	parts := strings.Split(text, separator)
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	return parts
}

func readScenarios(folder string) ([]scenario, error) {
	files, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var scenarios []scenario
	for _, file := range files {
		lines, err := readLines(filepath.Join(folder, file.Name()))
		if err != nil {
			return nil, err
		}
		for len(lines) > 0 {
			end := 1
			for end < len(lines) && !strings.HasPrefix(lines[end].text, "==") {
				end++
			}
			title, titled := strings.CutPrefix(lines[0].text, "== ")
			if !titled || end == 1 || slices.ContainsFunc(scenarios, func(s scenario) bool { return s.title == title }) {
				return nil, lines[0].wrong("a scenario is == and a title of its own, and then its steps")
			}
			steps, err := parseSteps(lines[1:end])
			if err != nil {
				return nil, err
			}
			scenarios, lines = append(scenarios, scenario{file.Name(), title, steps}), lines[end:]
		}
	}
	return scenarios, nil
}

func parseSteps(lines []line) ([]step, error) {
	var steps []step
	for len(lines) > 0 {
		if strings.HasPrefix(lines[0].text, "for ") {
			unrolled, err := unroll(lines)
			if err != nil {
				return nil, err
			}
			lines = unrolled
			continue
		}
		step, err := parseStep(lines[0])
		if err != nil {
			return nil, lines[0].wrong(err.Error())
		}
		steps, lines = append(steps, step), lines[1:]
	}
	return steps, nil
}

// unroll replaces the loop at the start of lines with its body, once for each row.
func unroll(lines []line) ([]line, error) {
	columns, rows, start := parseTable(lines)
	end := start
	for depth := 1; end < len(lines); end++ {
		if strings.HasPrefix(lines[end].text, "for ") {
			depth++
		} else if lines[end].text == "end" {
			if depth--; depth == 0 {
				break
			}
		}
	}
	if len(rows) == 0 || end == start || end == len(lines) {
		return nil, lines[0].wrong("a loop needs values, steps and an end")
	}
	var unrolled []line
	for _, row := range rows {
		if len(row) != len(columns) {
			return nil, lines[0].wrong(fmt.Sprintf("the row %q does not have %d cells", row, len(columns)))
		}
		for _, line := range lines[start:end] {
			for i, column := range columns {
				line.text = strings.ReplaceAll(line.text, "{"+column+"}", strings.TrimPrefix(row[i], "(none)"))
			}
			unrolled = append(unrolled, line)
		}
	}
	return append(unrolled, lines[end+1:]...), nil
}

// parseTable reads `for NAME in A, B, 1..9`, or `for | NAME | NAME |` and the rows below it.
func parseTable(lines []line) (columns []string, rows [][]string, length int) {
	cells := func(row string) []string { return split(strings.Trim(row, "| "), "|") }
	head := strings.TrimPrefix(lines[0].text, "for ")
	if column, values, listed := strings.Cut(head, " in "); listed {
		for _, value := range split(values, ", ") {
			for _, value := range numbers(value) {
				rows = append(rows, []string{value})
			}
		}
		return []string{column}, rows, 1
	}
	for length = 1; length < len(lines) && lines[length].text[0] == '|'; length++ {
		rows = append(rows, cells(lines[length].text))
	}
	return cells(head), rows, length
}

func parseStep(source line) (step, error) {
	s := step{line: source}
	words, err := splitWords(source.text)
	if err != nil {
		return s, err
	}
	var expected []string
	if arrow := slices.Index(words, "->"); arrow >= 0 {
		words, expected = words[:arrow], words[arrow+1:]
	}
	if s.expected, err = parseExpectation(expected); err != nil {
		return s, err
	}
	if len(words) > 2 && words[0] == "if" {
		s.condition, words = words[1], words[2:]
	}
	if len(words) > 1 && words[0] == "until" {
		s.until, words = true, words[1:]
	}
	if len(words) > 2 && words[1] == "=" {
		s.name, words = words[0], words[2:]
	}
	if len(words) > 1 && strings.HasSuffix(words[0], ":") {
		s.who, words = strings.TrimSuffix(words[0], ":"), words[1:]
	}
	if len(words) > 1 && words[len(words)-1] == "&" {
		s.background, words = true, words[:len(words)-1]
	}
	if len(words) == 0 {
		return s, fmt.Errorf("there is no verb")
	}
	s.verb, s.words = words[0], words[1:]

	subject, isCommand := commands[s.verb]
	action, isAction := actions[s.verb]
	switch {
	case !isCommand && !isAction:
		return s, fmt.Errorf("%q is neither a runner's command nor a step of the driver's", s.verb)
	case len(s.words) < action.words || subject != "" && len(s.words) == 0:
		return s, fmt.Errorf("%s needs more words", s.verb)
	case s.background && (!isCommand || s.name == "" || s.until || len(expected) > 0):
		return s, fmt.Errorf("write NAME = COMMAND &, and expect its reply with `await NAME`")
	}
	return s, nil
}
