// Package identity tells whether one mapping can give an event's items another
// GPART, VTREF or POSNR than an earlier mapping did. If so, FS-CD would not know
// a redelivered event for a duplicate, and it would be posted twice.
package identity

import (
	"fmt"
	"slices"
	"strings"
)

// Rules is all that identities depend on: those of one mapping, or of every mapping that a group has run.
type Rules struct {
	Routes []Route `json:"routes"`
	Tables []Table `json:"tables"`
}

// Route is the rules for one type of event.
type Route struct {
	Selector

	Name  string `json:"name"`
	Parts []Part `json:"parts"`
}

// Selector says which events a route takes. It, and not the name, is what a route is known by.
type Selector struct {
	Topic string `json:"topic"`
	// TypeRule and When are digests.
	TypeRule string `json:"typeRule"`
	Type     string `json:"type"`
	When     string `json:"when,omitempty"`
}

// Part is one rule behind an identity.
type Part struct {
	Name string `json:"name"`
	// Print is a digest of what the rule computes, and Text is for people.
	Print string `json:"print"`
	Text  string `json:"text"`
}

// Changes returns a sentence for each way in which next can give other identities than r.
func (r Rules) Changes(next Rules) []string {
	var changes []string
	for _, old := range r.Routes {
		for _, route := range next.Routes {
			if r.conflict(old, route, next) {
				changes = append(changes, describe(old, route)...)
			}
		}
	}
	for _, table := range next.Tables {
		if i := slices.IndexFunc(r.Tables, table.same); i >= 0 {
			changes = append(changes, r.Tables[i].changes(table)...)
		}
	}
	slices.Sort(changes)
	return slices.Compact(changes)
}

// Adopt returns next together with all of r that does not contradict it. What
// a mapping drops is remembered, so that it cannot come back with other rules.
func (r Rules) Adopt(next Rules) Rules {
	adopted := Rules{Routes: slices.Clone(next.Routes)}
	for _, old := range r.Routes {
		if !slices.ContainsFunc(next.Routes, func(route Route) bool { return route.same(old) || r.conflict(old, route, next) }) {
			adopted.Routes = append(adopted.Routes, old)
		}
	}
	for _, table := range next.Tables {
		if i := slices.IndexFunc(r.Tables, table.same); i >= 0 {
			table = r.Tables[i].adopt(table)
		}
		adopted.Tables = append(adopted.Tables, table)
	}
	for _, old := range r.Tables {
		if !slices.ContainsFunc(next.Tables, old.same) {
			adopted.Tables = append(adopted.Tables, old)
		}
	}
	return adopted
}

// conflict reports whether route, of next, may take an event that old has posted, and by other rules.
func (r Rules) conflict(old, route Route, next Rules) bool {
	stillThere := func() bool {
		return slices.ContainsFunc(next.Routes, func(other Route) bool { return other.Selector == old.Selector })
	}
	switch {
	case route.sameParts(old) || slices.ContainsFunc(r.Routes, route.same):
		return false
	case route.Selector == old.Selector:
		return true
	case stillThere():
		// An event that two routes take is a dead letter, so old's events stay with it.
		return false
	case route.Topic == old.Topic:
		return route.Type == old.Type || route.TypeRule != old.TypeRule
	default:
		// The topic was renamed, and may hold the same events.
		return route.Name == old.Name || route.Type == old.Type &&
			!slices.ContainsFunc(next.Routes, func(other Route) bool { return other.Topic == old.Topic })
	}
}

func (r Route) same(other Route) bool { return r.Selector == other.Selector && r.sameParts(other) }

func (r Route) sameParts(other Route) bool { return slices.EqualFunc(r.Parts, other.Parts, Part.same) }

func (p Part) same(other Part) bool { return p.Name == other.Name && p.Print == other.Print }

func describe(old, route Route) []string {
	subject := fmt.Sprintf("route %q (%s on %s)", route.Name, route.Type, route.Topic)
	if old.Name != route.Name {
		subject += fmt.Sprintf(", in place of %q", old.Name)
	}
	if len(old.Parts) != len(route.Parts) {
		return []string{subject + ": the number of entries under items has changed"}
	}
	var changes []string
	for i, part := range route.Parts {
		switch was := old.Parts[i]; {
		case part.same(was):
		case strings.TrimSpace(part.Text) == strings.TrimSpace(was.Text):
			changes = append(changes, fmt.Sprintf("%s: %s is still %s, but a named value or a table's date behind it has changed", subject, part.Name, part.Text))
		default:
			changes = append(changes, fmt.Sprintf("%s: %s was %s and is now %s", subject, part.Name, was.Text, part.Text))
		}
	}
	return changes
}
