package formula

import (
	"fmt"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/fscd-adapter/fscd-adapter/mapping/internal/table"
	"github.com/fscd-adapter/fscd-adapter/mapping/internal/value"
)

// lookUp compiles products(details.product).PRGRP.
func (e *expression) lookUp(node ast.Node, name string, arguments []ast.Node, columnName string) *Formula {
	declared := e.tables[name]
	declared.Used = true
	keys := e.compileAll(arguments)
	date := e.businessDate(declared)
	rows := declared.Rows
	if rows == nil {
		return broken()
	}
	if len(keys) != len(rows.Keys) {
		return e.report(node, "the table %s is looked up as %s(%s)", name, name, strings.Join(rows.Keys, ", "))
	}
	column, hint := rows.Column(columnName)
	if column < 0 {
		return e.report(node, "the table %s has no result column %q%s", name, columnName, hint)
	}
	for i, key := range keys {
		keys[i] = key.present()
	}
	parts := keys
	if date != nil {
		parts = append(parts[:len(parts):len(parts)], date)
	}

	kind, label := value.Text, name+"."+rows.Columns[column].Name
	if rows.Columns[column].Type == table.Number {
		kind = value.Number
	}
	f := derive("table "+name+" "+table.Fold(columnName), func(env *Env) (value.Value, error) {
		row, err := findRow(env, rows, keys, date)
		if err != nil {
			return value.Value{}, err
		}
		cell := row.Cells[column]
		if env.tracing {
			env.note(label, fmt.Sprintf("%s (%s)", value.Quote(cell.Text), cell.At.FileLine()))
		}
		return value.Value{Kind: kind, Text: cell.Text}, nil
	}, parts...)
	// Never folded, even with constant keys, so that the identity guard sees the rows.
	f.Uses |= usesTable
	f.Lookups = append(f.Lookups, Lookup{Table: rows, Column: column})
	f.Known = e.cellsOf(rows, column)
	return f
}

// cellsOf returns a column's cells, and reports an empty one: a code that was deleted by mistake looks the same.
func (s *Scope) cellsOf(rows *table.Table, index int) []Known {
	column := &rows.Columns[index]
	var cells []Known
	for _, row := range rows.Rows {
		cell := row.Cells[index]
		if cell.Text == "" && column.Type != table.Text {
			s.problems.Add(cell.At, "cell %s (%s) is empty; if that is meant, declare the column as text", table.Address(cell.At.Line, cell.At.Column), column.Name)
			continue
		}
		cells = append(cells, Known{At: cell.At, Text: cell.Text, Column: column})
	}
	return cells
}

func (s *Scope) businessDate(declared *Table) *Formula {
	if declared.ValidOn == nil {
		return nil
	}
	if s.dating[declared] {
		declared.ValidOn.Report("a table's business date cannot come from the table itself")
		return broken()
	}
	s.dating[declared] = true
	defer delete(s.dating, declared)
	date := s.Rule(declared.ValidOn)
	if date.Uses&UsesClock != 0 {
		declared.ValidOn.Report("valid_on depends on the clock, so a retry could find another row; name a date of the event")
	}
	if date.Constant() {
		if _, err := dateOf(date, &Env{}); err != nil {
			declared.ValidOn.Report("%v; a named value is written ${name}", err)
		}
	}
	return date
}

func findRow(env *Env, rows *table.Table, keys []*Formula, date *Formula) (*table.Row, error) {
	var buffer [4]string
	texts := buffer[:0]
	for _, key := range keys {
		text, err := key.Text(env)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	day := ""
	if date != nil {
		var err error
		if day, err = dateOf(date, env); err != nil {
			// Not wrapped: a ?? on the look-up stands for a missing row, never for a missing date.
			return nil, fmt.Errorf("the business date of the table %s: %s", rows.Name, err.Error())
		}
	}
	if row := rows.Find(texts, day); row != nil {
		return row, nil
	}
	missing := &missingError{subject: "the table " + rows.Name, state: "has no row"}
	if len(texts) > 0 {
		missing.state += " for " + rows.Describe(texts)
	}
	if date != nil {
		missing.state += " that is valid on " + day
	}
	return nil, missing
}

func dateOf(f *Formula, env *Env) (string, error) {
	result, err := f.eval(env)
	if err != nil {
		return "", err
	}
	_, err = asDate(result)
	return result.Text, f.blame(err)
}
