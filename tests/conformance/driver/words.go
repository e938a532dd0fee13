package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	quoted     = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	word       = regexp.MustCompile(`(?:[^\s"]|` + quoted.String() + `)+`)
	reference  = regexp.MustCompile(`\$([a-z]\w*)((?:\.\w+)+)`)
	repetition = regexp.MustCompile(`\$\((.+)\*(\d+)\)`)
	series     = regexp.MustCompile(`\$\((\d+\.\.\d+)\)`)
	span       = regexp.MustCompile(`^(\d+)\.\.(\d+)$`)
)

// splitWords splits at spaces, resolves quotes, and spells out $(x*9) and $(1..9).
func splitWords(text string) (words []string, err error) {
	if strings.Contains(quoted.ReplaceAllString(text, ""), `"`) {
		return nil, errors.New("a quote is not closed")
	}
	for _, word := range word.FindAllString(text, -1) {
		word = quoted.ReplaceAllStringFunc(word, func(part string) string {
			plain, failure := strconv.Unquote(part)
			err = errors.Join(err, failure)
			return plain
		})
		if found := repetition.FindStringSubmatch(word); found != nil {
			count, _ := strconv.Atoi(found[2])
			word = strings.Replace(word, found[0], strings.Repeat(found[1], count), 1)
		} else if found := series.FindStringSubmatch(word); found != nil {
			for _, number := range numbers(found[1]) {
				words = append(words, strings.Replace(word, found[0], number, 1))
			}
			continue
		}
		words = append(words, word)
	}
	return words, err
}

// numbers spells out 1..9, and leaves any other text as it is.
func numbers(text string) []string {
	found := span.FindStringSubmatch(text)
	if found == nil {
		return []string{text}
	}
	first, _ := strconv.Atoi(found[1])
	last, _ := strconv.Atoi(found[2])
	var all []string
	for number := first; number <= last; number++ {
		all = append(all, strconv.Itoa(number))
	}
	return all
}

// amount reads a number, or a sum of them. A time, such as 1m30s or 366d, becomes milliseconds.
func amount(text string) (float64, error) {
	if first, rest, isSum := strings.Cut(text, "+"); isSum {
		left, wrong := amount(first)
		right, err := amount(rest)
		return left + right, cmp.Or(wrong, err)
	}
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return number, nil
	}
	if days, err := strconv.Atoi(strings.TrimSuffix(text, "d")); err == nil {
		return float64(days) * 24 * 60 * 60 * 1000, nil
	}
	duration, err := time.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%q is neither a number nor a time", text)
	}
	return float64(duration) / float64(time.Millisecond), nil
}
