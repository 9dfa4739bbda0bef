package snapshot

import (
	"context"

	"github.com/fscd-adapter/fscd-adapter/internal/snapshot/store"
	"github.com/fscd-adapter/fscd-adapter/mapping"
)

// Source gives a mapping route the snapshot of its event. It is an adapter.Source.
type Source struct{ Store *store.Store }

// Read returns the snapshot at location.
func (s Source) Read(ctx context.Context, location mapping.Location) ([]byte, error) {
	document, _, err := s.Store.Get(ctx, location.Root, location.Transaction)
	return document, err
}
