// Package fold applies entity changes to a JSON document. Values are never
// decoded, so numbers keep their digits and fields their order.
package fold

import (
	"errors"
	"fmt"
	"strings"
)

// Document is a root's state.
type Document struct{ root entry }

// Open returns the document that AppendTo wrote as text, which it goes on
// using. With no text it is empty.
func Open(text []byte) *Document {
	if len(text) == 0 {
		text = []byte("{}")
	}
	return &Document{root: entry{text: text}}
}

// AppendTo appends the document as compact JSON.
func (d *Document) AppendTo(out []byte) []byte { return d.root.enter(nil).appendTo(out) }

// Apply makes a change that Parse accepted. If a part of its path is missing,
// the document stays as it was.
func (d *Document) Apply(change *Change) error {
	target := d.root.enter(change.steps)
	for i := 0; i < len(change.steps); i += 2 {
		name, id := change.steps[i], change.steps[i+1]
		final := i+2 == len(change.steps)
		create := final && !change.remove
		list, err := listOf(target, name, change.steps[i+1:], create)
		if err != nil {
			return fmt.Errorf("%q %w", pathOf(change.steps[:i+1]), err)
		}
		position := list.find(id)
		switch {
		case position == ambiguous:
			return fmt.Errorf("%q is the path of several elements", pathOf(change.steps[:i+2]))
		case position == absent && create:
			position = list.add(entry{name: []byte(id), text: fmt.Appendf(nil, `{"id":%s}`, quote(id))})
		case position == absent:
			return fmt.Errorf("%q does not exist", pathOf(change.steps[:i+2]))
		case final && change.remove:
			list.remove(position)
			return nil
		}
		target = list.entries[position].enter(change.steps[i+2:])
	}
	for key, value := range fields(change.data) {
		field := entry{name: unquote(key), key: key, text: value}
		switch position := target.find(string(field.name)); position {
		case absent:
			target.add(field)
		case ambiguous:
			return fmt.Errorf("%q has the field %q twice", change.Path, field.name)
		default:
			target.entries[position] = field
		}
	}
	return nil
}

// listOf returns the list in an object's field. One that is missing or null is empty.
func listOf(object *node, name string, steps []string, create bool) (*node, error) {
	position := object.find(name)
	switch {
	case position == ambiguous:
		return nil, errors.New("is the path of several fields")
	case position != absent && object.entries[position].text[0] == '[':
	case position != absent && string(object.entries[position].text) != "null":
		return nil, errors.New("is not a list")
	case !create:
		return &node{list: true}, nil
	case position == absent:
		position = object.add(entry{name: []byte(name), key: quote(name), text: []byte("[]")})
	default:
		object.entries[position].text = []byte("[]")
	}
	return object.entries[position].enter(steps), nil
}

func pathOf(steps []string) string { return "/" + strings.Join(steps, "/") }
