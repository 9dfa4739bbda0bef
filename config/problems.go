package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Problem is one thing wrong with a configuration.
type Problem struct {
	// Source is the file or the environment variable that holds the value.
	Source string
	// Line is zero when the source has no line to point at.
	Line    int
	Key     string
	Message string
}

func (p Problem) String() string {
	text := strings.TrimSpace(p.Key + " " + p.Message)
	switch {
	case p.Line > 0:
		return p.Source + ":" + strconv.Itoa(p.Line) + ": " + text
	case p.Source != "":
		return p.Source + ": " + text
	}
	return text
}

// Problems is the error that lists everything wrong with a configuration.
type Problems []Problem

func (p Problems) Error() string {
	if len(p) == 1 {
		return p[0].String()
	}
	var text strings.Builder
	fmt.Fprintf(&text, "the configuration has %d problems:", len(p))
	for _, problem := range p {
		text.WriteString("\n  " + problem.String())
	}
	return text.String()
}

// origin is where a value was written.
type origin struct {
	source string
	line   int
}

// findings collects the problems of one load.
type findings struct {
	file     string
	origins  map[string]origin
	problems Problems
	// unreadable keys have their problem already; that they are then empty is no second one.
	unreadable map[string]bool
}

func (f *findings) add(from origin, key, message string) {
	problem := Problem{Source: from.source, Line: from.line, Key: key, Message: message}
	if !slices.Contains(f.problems, problem) {
		f.problems = append(f.problems, problem)
	}
}

func (f *findings) err() error {
	if len(f.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(f.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return f.problems
}

// checker is a section that can tell what is wrong with it. The loader calls
// check on every struct within the sections that a command needs, inner ones first.
type checker interface {
	check(r report)
}

// report takes the problems of one section. Keys are relative to it, and "" is the section itself.
type report struct {
	findings *findings
	section  string
}

// add reports a problem. The message follows the key: "must be rest or soap".
func (r report) add(key, format string, args ...any) {
	key = join(r.section, key)
	from := origin{source: r.findings.file}
	// A key that was left out has no line, so point at the nearest section that has one.
	for near, found := key, false; near != ""; near = near[:max(strings.LastIndexByte(near, '.'), 0)] {
		if r.findings.unreadable[near] {
			return
		}
		if at, ok := r.findings.origins[near]; ok && !found {
			from, found = at, true
		}
	}
	r.findings.add(from, key, fmt.Sprintf(format, args...))
}

// given reports whether the user wrote the key, as opposed to leaving it to its default.
func (r report) given(key string) bool {
	_, ok := r.findings.origins[join(r.section, key)]
	return ok
}

// required reports an empty value, and returns whether there is one.
func (r report) required(key, value string) bool {
	if value == "" {
		r.add(key, "is required")
	}
	return value != ""
}

func (r report) oneOf(key, value string, allowed ...string) {
	if !slices.Contains(allowed, value) {
		last := len(allowed) - 1
		r.add(key, "is %q, and must be %s or %s", value, strings.Join(allowed[:last], ", "), allowed[last])
	}
}

func (r report) between(key string, value, least, most int) {
	if value < least || value > most {
		r.add(key, "is %d, and must be between %d and %d", value, least, most)
	}
}

func (r report) atLeast(key string, value, least time.Duration) {
	if value < least {
		r.add(key, "is %s, and must be at least %s", value, least)
	}
}

func join(section, key string) string {
	if section == "" || key == "" {
		return section + key
	}
	return section + "." + key
}
