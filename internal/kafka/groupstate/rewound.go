package groupstate

import (
	"context"
	"fmt"
	"time"
)

// Rewound returns when a consumer was last asked to deliver finished events of a partition again, or zero if that is not known.
func (s *State) Rewound(of *Subscription, partition int32) (time.Time, error) {
	at, _, err := Get[time.Time](s, rewoundKey(of, partition))
	return at, err
}

// NoteRewound must be called before the first of those events is delivered.
func (s *State) NoteRewound(ctx context.Context, of *Subscription, partition int32) error {
	return Put(ctx, s, rewoundKey(of, partition), time.Now().UTC())
}

func rewoundKey(of *Subscription, partition int32) string {
	return fmt.Sprintf("rewound/%s/%s/%d", of.Consumer, of.Topic, partition)
}
