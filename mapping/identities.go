package mapping

import (
	"cmp"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/mapping/identity"
	"github.com/fscd-adapter/fscd-adapter/mapping/internal/formula"
)

// Identities returns everything that GPART, VTREF, POSNR, the subjects of steps and the ids of events depend on.
func (m *Mapping) Identities() identity.Rules {
	var collected identityRules
	for _, r := range m.routes {
		if len(r.items)+len(r.steps) == 0 {
			continue
		}
		var parts []identity.Part
		if len(r.items) > 0 {
			parts = collected.parts(r)
		}
		subjects := collected.subjects(r)
		collected.addID(r.topic)
		selector := identity.Selector{Topic: r.topic.name, TypeRule: collected.part("", r.topic.kind).Print, When: collected.part("", r.when).Print}
		for _, kind := range r.types {
			selector.Type = kind
			if len(parts) > 0 {
				collected.Routes = append(collected.Routes, identity.Route{Selector: selector, Name: r.name, Parts: parts})
			}
			if len(subjects) > 0 {
				collected.Subjects = append(collected.Subjects, identity.Route{Selector: selector, Name: r.name, Parts: subjects})
			}
		}
	}
	return collected.Rules
}

type identityRules struct {
	identity.Rules
	lookups []formula.Lookup
	// reads and uses are what the parts of the route at hand depend on.
	reads formula.ReadSet
	uses  formula.Uses
}

func (c *identityRules) parts(r *route) []identity.Part {
	c.reads, c.uses = 0, 0
	var groups [][]identity.Part
	for _, row := range r.items {
		group := []identity.Part{c.part("each", row.each.Lists())}
		for _, name := range identityFields {
			group = append(group, c.part(name, row.cell(name).rule))
		}
		// A condition only leaves items out, unless it can hand them to other rules.
		if len(r.items) > 1 {
			group = append(group, c.part("when", row.when))
		}
		groups = append(groups, group)
	}
	slices.SortFunc(groups, func(a, b []identity.Part) int {
		return slices.CompareFunc(a, b, func(x, y identity.Part) int { return cmp.Compare(x.Print, y.Print) })
	})
	return append([]identity.Part{c.inputs(r, c.reads)}, slices.Concat(groups...)...)
}

// subjects describes each subject of a route's steps, together with where its data comes from.
func (c *identityRules) subjects(r *route) (parts []identity.Part) {
	for _, step := range r.steps {
		c.reads, c.uses = 0, 0
		subject, each := c.part("subject", step.subject), c.part("each", step.each.Lists())
		subject.Print += " " + each.Print + " " + c.inputs(r, c.reads).Print
		parts = append(parts, subject)
	}
	slices.SortStableFunc(parts, func(a, b identity.Part) int { return cmp.Compare(a.Print, b.Print) })
	return slices.CompactFunc(parts, func(a, b identity.Part) bool { return a.Print == b.Print })
}

// addID describes a topic's rule for ids, once. Its unwrap and the format of its values are among the routes' inputs.
func (c *identityRules) addID(t *topic) {
	if slices.ContainsFunc(c.IDs, func(id identity.ID) bool { return id.Topic == t.name }) {
		return
	}
	c.uses = 0
	id := identity.ID{Topic: t.name, Part: c.part("id", t.id)}
	id.OutsideValue = c.uses&formula.UsesRecord != 0
	if c.uses&formula.UsesKey != 0 {
		id.Print += " " + string(t.envelope.format) // Naming one decodes the key.
	}
	c.IDs = append(c.IDs, id)
}

// part describes a formula, which may be nil, and collects the tables that it reads.
func (c *identityRules) part(name string, f *formula.Formula) identity.Part {
	if f == nil {
		return identity.Part{Name: name, Text: "not set"}
	}
	c.reads |= f.Reads
	c.uses |= f.Uses
	for _, lookup := range f.Lookups {
		if slices.Contains(c.lookups, lookup) {
			continue
		}
		rows := make([]identity.Row, len(lookup.Table.Rows))
		for i, row := range lookup.Table.Rows {
			rows[i] = identity.Row{Keys: row.Keys, From: row.From, To: row.To, Value: row.Cells[lookup.Column].Text}
		}
		c.lookups = append(c.lookups, lookup)
		c.Tables = append(c.Tables, identity.Table{
			Name: lookup.Table.Name, Column: lookup.Table.Columns[lookup.Column].Name, Keys: lookup.Table.Keys, Optional: lookup.Optional, Rows: rows,
		})
	}
	return identity.Part{Name: name, Print: f.Print, Text: f.Source}
}
