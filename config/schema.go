package config

import (
	"encoding"
	"reflect"
	"slices"
	"strings"
)

// field is one key of a section, as its struct tags describe it:
//
//	mapstructure:"name"     the key; ",squash" lifts an embedded struct's keys into this one
//	default:"10s"           the value when the key is left out, in YAML
//	config:"path"           a file or folder, relative to the configuration file
type field struct {
	key      string
	index    []int
	typ      reflect.Type
	fallback string
	isPath   bool
}

func fieldsOf(section reflect.Type) []field {
	var fields []field
	for declared := range section.Fields() {
		key, options, _ := strings.Cut(declared.Tag.Get("mapstructure"), ",")
		switch {
		case options == "squash":
			for _, inner := range fieldsOf(declared.Type) {
				inner.index = slices.Concat(declared.Index, inner.index)
				fields = append(fields, inner)
			}
		case key != "" && key != "-":
			fields = append(fields, field{
				key: key, index: declared.Index, typ: declared.Type,
				fallback: declared.Tag.Get("default"), isPath: declared.Tag.Get("config") == "path",
			})
		}
	}
	return fields
}

func keysOf(fields []field) []string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	return keys
}

// readsText reports whether a type parses a single value itself. A struct that
// does can be written either as that value or as its keys.
func readsText(typ reflect.Type) bool {
	return reflect.PointerTo(typ).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// isSingle reports whether a type is always written as one value.
func isSingle(typ reflect.Type) bool {
	switch typ.Kind() {
	case reflect.Pointer:
		return isSingle(typ.Elem())
	case reflect.Struct:
		return len(fieldsOf(typ)) == 0 && readsText(typ)
	case reflect.Map, reflect.Slice:
		return readsText(typ)
	default:
		return true
	}
}
