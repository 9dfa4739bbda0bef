package cli

import (
	"context"
	"fmt"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/app"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/postings"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

// totalHeld adds up the items and steps of the events that are dead, retrying or waiting, and says how many it cannot know.
func (a *program) totalHeld(ctx context.Context, cfg *config.Config, group *ops.Group, table *postings.Table) (notes []string, err error) {
	var unknown, changes, moved, unread int
	var example string
	err = app.HeldRows(ctx, app.Options{Config: cfg, Log: a.logger(cfg.Log), OwnClient: a.ownClient}, group, func(event app.HeldEvent) error {
		if !table.Period.Has(event.Time) {
			return nil
		}
		origin := postings.Origin{At: event.Time, Topic: event.ID.Topic}
		if event.Err != nil && event.Stored != nil {
			unread++
			return table.AddTotals(origin, *event.Stored)
		}
		if event.Err != nil {
			if unknown++; unknown == 1 {
				example = fmt.Sprintf("%s: %v", event.ID, event.Err)
			}
			return nil
		}
		// Which of two copies holds the money is a matter of chance, so one that holds none is not compared.
		if now := event.Posting.Held(); event.Stored != nil && !event.Stored.IsZero() && !now.IsZero() && now.Sides() != event.Stored.Sides() {
			moved++
		}
		if err := table.AddTotals(origin, fscd.Posting{Steps: event.Posting.Steps}.Held()); err != nil {
			return err
		}
		for _, item := range event.Posting.Items {
			if !item.IsChange() {
				if err := table.Add(origin, item); err != nil {
					return err
				}
			} else if item.Get("AMOUNT_TOTAL") != "" {
				changes++
			}
		}
		return nil
	})
	if unknown > 0 {
		notes = append(notes, fmt.Sprintf("not counted: %s whose amount is unknown, such as %s", output.Count(unknown, "event"), output.Shorten(example, 300)))
	}
	if changes > 0 {
		notes = append(notes, fmt.Sprintf("not counted: %s of an amount, whose difference is unknown until the events before it are posted", output.Count(changes, "change")))
	}
	if unread > 0 {
		notes = append(notes, fmt.Sprintf("counted as in `status`, with empty fields: %s that cannot be read or mapped now", output.Count(unread, "event")))
	}
	if moved > 0 {
		notes = append(notes, fmt.Sprintf("counted otherwise than in `status`: %s whose details or mapping have changed since the adapter looked", output.Count(moved, "event")))
	}
	return notes, err
}
