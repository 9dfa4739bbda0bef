package adapter

import (
	"context"

	"github.com/fscd-adapter/fscd-adapter/mapping"
)

// Read makes one try to read details, from whichever source has them. It is
// for tools, which report an outage where the adapter would wait for its end.
func (a *Adapter) Read(ctx context.Context, location mapping.Location) ([]byte, error) {
	if location.From == mapping.FromSnapshot && a.snapshots != nil {
		return a.snapshots.source.Read(ctx, location)
	}
	source, err := a.source(location.Source)
	if err != nil {
		return nil, err
	}
	return source.Read(ctx, location)
}
