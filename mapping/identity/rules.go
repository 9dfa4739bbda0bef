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
	// Subjects are the routes with steps, with a part for each subject. Under another
	// subject, a newer event's step would no longer stand in for an old one's.
	Subjects []Route `json:"subjects,omitempty"`
	// IDs are the rules for the ids of events, by which the ledger knows their copies.
	IDs []ID `json:"ids,omitempty"`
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
	changes := append(routes(r.Routes).changes(next.Routes, describe), routes(r.Subjects).changes(next.Subjects, lostSubjects)...)
	for _, table := range next.Tables {
		if i := slices.IndexFunc(r.Tables, table.same); i >= 0 {
			changes = append(changes, r.Tables[i].changes(table)...)
		}
	}
	for _, id := range next.IDs {
		if i := slices.IndexFunc(r.IDs, id.sameTopic); i >= 0 {
			changes = append(changes, r.IDs[i].changes(id)...)
		}
	}
	slices.Sort(changes)
	return slices.Compact(changes)
}

// Adopt returns next together with all of r that does not contradict it. What
// a mapping drops is remembered, so that it cannot come back with other rules.
func (r Rules) Adopt(next Rules) Rules {
	adopted := Rules{Routes: routes(r.Routes).adopt(next.Routes), Subjects: routes(r.Subjects).adopt(next.Subjects)}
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
	adopted.IDs = slices.Clone(next.IDs)
	for _, old := range r.IDs {
		if !slices.ContainsFunc(next.IDs, old.sameTopic) {
			adopted.IDs = append(adopted.IDs, old)
		}
	}
	return adopted
}

type routes []Route

func (r routes) changes(next routes, describe func(old, route Route) []string) (changes []string) {
	for _, old := range r {
		for _, route := range next {
			if r.conflict(old, route, next) {
				changes = append(changes, describe(old, route)...)
			}
		}
	}
	return changes
}

func (r routes) adopt(next routes) routes {
	adopted := slices.Clone(next)
	for _, old := range r {
		if !slices.ContainsFunc(next, func(route Route) bool { return route.same(old) || r.conflict(old, route, next) }) {
			adopted = append(adopted, old)
		}
	}
	return adopted
}

// conflict reports whether route, of next, may take an event that old has posted, and by other rules.
func (r routes) conflict(old, route Route, next routes) bool {
	stillThere := func() bool {
		return slices.ContainsFunc(next, func(other Route) bool { return other.Selector == old.Selector })
	}
	switch {
	case route.sameParts(old) || slices.ContainsFunc(r, route.same):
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
			!slices.ContainsFunc(next, func(other Route) bool { return other.Topic == old.Topic })
	}
}

func (r Route) same(other Route) bool { return r.Selector == other.Selector && r.sameParts(other) }

func (r Route) sameParts(other Route) bool { return slices.EqualFunc(r.Parts, other.Parts, Part.same) }

func (p Part) same(other Part) bool { return p.Name == other.Name && p.Print == other.Print }

func title(old, route Route) string {
	text := fmt.Sprintf("route %q (%s on %s)", route.Name, route.Type, route.Topic)
	if old.Name != route.Name {
		text += fmt.Sprintf(", in place of %q", old.Name)
	}
	return text
}

// lostSubjects lets a further subject pass, since no earlier step has it.
func lostSubjects(old, route Route) (changes []string) {
	for _, was := range old.Parts {
		if !slices.ContainsFunc(route.Parts, was.same) {
			changes = append(changes, fmt.Sprintf("%s: the subject %s, or what it reads, has changed or is gone, so an old event could undo a newer one",
				title(old, route), was.Text))
		}
	}
	return changes
}

func describe(old, route Route) []string {
	subject := title(old, route)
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
