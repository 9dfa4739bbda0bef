package secret

import (
	"sync"
	"time"
)

// rereadAfter is how soon a rotated file is noticed.
const rereadAfter = time.Second

// Cache serves a secret to a hot path, and follows its rotation. It is safe for concurrent use.
type Cache struct {
	// reveal is a function because printing the cache must not show what it holds.
	reveal func() string
}

// NewCache reads the secret, so that a missing one is an error at start.
func NewCache(source Secret) (*Cache, error) {
	value, err := source.Reveal()
	if err != nil {
		return nil, err
	}
	if !source.Rotates() {
		return &Cache{reveal: func() string { return value }}, nil
	}
	var mu sync.Mutex
	readAt := time.Now()
	return &Cache{reveal: func() string {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(readAt) >= rereadAfter {
			readAt = time.Now()
			// A file is missing or empty for a moment while it is replaced, and the last value may still be good.
			if fresh, err := source.Reveal(); err == nil {
				value = fresh
			}
		}
		return value
	}}, nil
}

// Reveal returns the value, which is at most a second behind its file.
func (c *Cache) Reveal() string { return c.reveal() }
