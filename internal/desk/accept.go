package desk

import (
	"context"
	"fmt"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/board"
	"github.com/fscd-adapter/fscd-adapter/internal/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// AcceptMapping lets accept change the board, which is up to date, and puts that in the history.
func (d *Desk) AcceptMapping(ctx context.Context, order journal.Order, detail string, accept func(*board.Board) error) error {
	order, err := stamp(order)
	if err != nil {
		return err
	}
	return d.with(ctx, boardOnly, func() error {
		if err := d.ensureShared(ctx); err != nil {
			return err
		}
		if err := accept(d.board); err != nil {
			return err
		}
		action := journal.Action{Order: order, Verb: journal.AcceptMapping, Outcome: journal.Applied, Ended: time.Now().UTC(), Detail: detail}
		if err := kafka.Append(context.WithoutCancel(ctx), d.client, action.Record(d.consumer(""))); err != nil {
			return fmt.Errorf("the mapping is accepted, but that is not in the history: %w", err)
		}
		return nil
	})
}
