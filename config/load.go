package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxFileBytes = 1 << 20

// Load reads the file at path, if path is not empty, and the environment above it.
//
// Every key must be known and readable. Beyond that, only the sections that
// needs names are checked, so that all commands can share one file. "outbox"
// requires that section, and "outbox?" checks it if it is there.
//
// The error is Problems, unless the file cannot be opened. Beside Problems
// comes as much of the configuration as could be read.
func Load(path string, needs ...string) (*Config, error) {
	if path == "" {
		return load(nil, "", processEnvironment(), needs)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("configuration: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("configuration: %w", err)
	}
	return load(text, path, processEnvironment(), needs)
}

// Parse is Load for text in memory. It ignores the environment.
func Parse(text string, needs ...string) (*Config, error) {
	return load([]byte(text), "config.yaml", noEnvironment(), needs)
}

// Defaults returns a section, or the whole Config, as if all its keys were left out.
func Defaults[Section any]() Section {
	var section Section
	newDecoder("", noEnvironment()).section(reflect.ValueOf(&section).Elem(), "", written{})
	return section
}

func newDecoder(path string, env *environment) *decoder {
	d := &decoder{findings: &findings{file: path, origins: map[string]origin{}, unreadable: map[string]bool{}}, env: env}
	if dir := filepath.Dir(path); dir != "." {
		d.dir = dir
	}
	return d
}

func load(text []byte, path string, env *environment, needs []string) (*Config, error) {
	cfg := new(Config)
	root, err := parseDocument(text)
	if err != nil {
		return nil, Problems{syntaxProblem(path, err)}
	}
	d := newDecoder(path, env)
	d.section(reflect.ValueOf(cfg).Elem(), "", written{node: root, from: origin{source: path, line: 1}})
	env.reportUnknown(d.findings, text)

	sections := fieldsOf(reflect.TypeFor[Config]())
	for _, need := range needs {
		key, optional := strings.CutSuffix(need, "?")
		at := slices.Index(keysOf(sections), key)
		if at < 0 {
			return nil, fmt.Errorf("the configuration has no section %q", key)
		}
		section := reflect.ValueOf(cfg).Elem().FieldByIndex(sections[at].index)
		if section.Kind() == reflect.Pointer && section.IsNil() && !optional {
			report{findings: d.findings}.add(key, "is a section that this command requires; docs/configuration.md names the page with its keys")
		}
		checkAll(section, report{findings: d.findings, section: key})
	}
	return cfg, d.err()
}

func parseDocument(text []byte) (*yaml.Node, error) {
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("is larger than %s", Bytes(maxFileBytes))
	}
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, err
		case document.Content[0].Tag == "!!null":
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document begins here; the configuration is one", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

func syntaxProblem(path string, err error) Problem {
	problem := Problem{Source: path, Message: strings.TrimPrefix(err.Error(), "yaml: ")}
	if where, message, ok := strings.Cut(problem.Message, ": "); ok {
		if line, err := strconv.Atoi(strings.TrimPrefix(where, "line ")); err == nil {
			problem.Line, problem.Message = line, message
		}
	}
	switch {
	case strings.Contains(problem.Message, "cannot start any token"):
		problem.Message += ": indent with spaces, not tabs, and put a value that begins with `, @ or % in quotes"
	case strings.Contains(problem.Message, "expected ':'"):
		problem.Message += ": a colon and an ordinary space must follow each key"
	}
	return problem
}

// checkAll runs the check of every struct within value, inner ones first.
func checkAll(value reflect.Value, r report) {
	within := func(key string) report { return report{findings: r.findings, section: join(r.section, key)} }
	switch value.Kind() {
	case reflect.Pointer:
		if !value.IsNil() {
			checkAll(value.Elem(), r)
		}
		return
	case reflect.Struct:
		for declared, inner := range value.Fields() {
			if tag := declared.Tag.Get("mapstructure"); tag != "" && tag != "-" {
				key, _, _ := strings.Cut(tag, ",")
				checkAll(inner, within(key))
			}
		}
	case reflect.Slice:
		for i := range value.Len() {
			checkAll(value.Index(i), within(strconv.Itoa(i)))
		}
	case reflect.Map:
		names := value.MapKeys()
		slices.SortFunc(names, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, name := range names {
			// A check may fill in what follows from other keys, and map entries cannot be changed in place.
			entry := reflect.New(value.Type().Elem()).Elem()
			entry.Set(value.MapIndex(name))
			checkAll(entry, within(name.String()))
			value.SetMapIndex(name, entry)
		}
	default:
	}
	if section, ok := value.Addr().Interface().(checker); ok {
		section.check(r)
	}
}
