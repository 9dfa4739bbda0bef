package erasure

import (
	"context"
	"fmt"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

// checkSettled reads the key's entries, and refuses unless they are final: no event is open,
// and none has ended since they were read. Its answer would be lost under an erased entry without one.
func (e *erasure) checkSettled(ctx context.Context) error {
	e.entries = ledger.Reader{Client: e.client, Group: e.cfg.Kafka.Group}.NewErasure([]byte(e.Key))
	if _, err := e.entries.Read(ctx); err != nil {
		return err
	}
	type record struct {
		id     journal.ID
		millis int64
	}
	ended := map[record]bool{}
	for _, entry := range e.entries.Entries() {
		event := &entry.Event
		id := journal.ID{Topic: event.Topic, Partition: event.Partition, Position: journal.Position(event.Offset)}
		ended[record{id, event.Time.UnixMilli()}] = entry.IsFinal()
	}
	err := e.group.CheckSettled(ctx, e.Key, func(r *kafka.Record) bool {
		return ended[record{journal.ID{Topic: r.Topic, Partition: r.Partition, Position: journal.Position(r.Offset)}, r.Time.UnixMilli()}]
	})
	if err != nil {
		return err
	}
	if more, err := e.entries.Read(ctx); err != nil || more == 0 {
		return err
	}
	return &ops.Refusal{Message: fmt.Sprintf("an event of key %q was open just now, so nothing was erased. Run this again", e.Key)}
}

func (e *erasure) authorize(ctx context.Context) (err error) {
	e.Order, err = e.group.AuthorizeErasure(ctx, e.Key, e.entries.Entries(), e.Order)
	return err
}

func (e *erasure) ledger(ctx context.Context) error {
	if e.known = len(e.entries.Entries()) > 0; e.entries.Originals == 0 {
		return nil
	}
	if err := e.start(ctx); err != nil {
		return err
	}
	count, replaced, err := e.entries.Replace(ctx, e.Order.At)
	if err != nil {
		return err
	}
	if count > 0 {
		e.erased("the personal fields of %s in the ledger", output.Count(count, "attempt"))
	}
	return e.awaitCompaction("The ledger's earlier records, which nothing sends or shows any more", ledger.Topic(e.cfg.Kafka.Group), replaced)
}
