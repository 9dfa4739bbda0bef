package store

// Exec lets a test do to the database what the store never would.
func (s *Store) Exec(script string) error {
	_, err := s.db.Exec(script)
	return err
}
