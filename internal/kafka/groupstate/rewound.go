package groupstate

import (
	"context"
	"time"
)

const rewoundPrefix = "rewound/"

// Rewound returns when a consumer was last asked to deliver finished events of a topic again, or zero if that is not known.
func (s *State) Rewound(of *Subscription) (time.Time, error) {
	at, _, err := Get[time.Time](s, rewoundKey(of))
	return at, err
}

// NoteRewound must be called before the first of those events is delivered.
func (s *State) NoteRewound(ctx context.Context, of *Subscription) error {
	return Put(ctx, s, rewoundKey(of), time.Now().UTC())
}

func rewoundKey(of *Subscription) string { return rewoundPrefix + of.Consumer + "/" + of.Topic }
