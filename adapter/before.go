package adapter

import (
	"context"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// noteItemsBefore records with each row what the ledger has of its item. For items that are plainly new, that takes no call.
func (a *Adapter) noteItemsBefore(jobs []*job) error {
	var attempts []*ledger.Entry
	for _, j := range jobs {
		for _, delivery := range j.sending.Deliveries {
			if delivery.NeedsBefore() {
				attempts = append(attempts, delivery.Entry)
			}
		}
	}
	if len(attempts) == 0 {
		return nil
	}
	return a.ledger.read(allEnded(jobs), func(ctx context.Context) error { return a.ledger.NoteBefore(ctx, attempts) })
}
