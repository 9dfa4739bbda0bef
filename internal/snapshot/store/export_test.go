package store

import (
	"fmt"
	"slices"
)

// Exec lets a test do to the database what the store never would.
func (s *Store) Exec(script string) error {
	_, err := s.db.Exec(script)
	return err
}

// PlanOfHeads is PostgreSQL's plan for reading many roots at once.
func (s *Store) PlanOfHeads() (plan string, err error) {
	roots := slices.Repeat([]any{"C1"}, rowsPerStatement)
	err = s.db.QueryRow("EXPLAIN (FORMAT YAML) "+fmt.Sprintf(headsQuery, placeholders(len(roots), 1)), roots...).Scan(&plan)
	return plan, err
}
