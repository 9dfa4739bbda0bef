package adapter

import (
	"context"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// noteItemsBefore records with each change what it changes. Without a change, that takes no call.
func (a *Adapter) noteItemsBefore(jobs []*job) error {
	var changing []*ledger.Entry
	for _, j := range jobs {
		for _, delivery := range j.sending.Deliveries {
			if slices.ContainsFunc(delivery.Items, fscd.Row.IsChange) {
				changing = append(changing, delivery.Entry)
			}
		}
	}
	if len(changing) == 0 {
		return nil
	}
	return a.ledger.read(allEnded(jobs), func(ctx context.Context) error { return a.ledger.NoteBefore(ctx, changing) })
}
