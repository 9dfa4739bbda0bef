package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/terminal"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

func (a *program) dlqReleaseCommand() *cobra.Command {
	c := &decision{verb: "release"}
	cmd := &cobra.Command{
		Use:   "release ID --reason TEXT",
		Short: "Post one dead letter although the mapping's require stops it",
		Long: "Posts one dead letter although the mapping's require stops it, or it may undo a newer event.\n" +
			"The release holds for the amounts that it shows: if the event now maps to others, it is a dead letter again. Limits still apply.",
		Example: "  fscd-adapter dlq release ics.events:3:1042 --reason \"total loss, confirmed by claims\"",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if c.order.Why == "" {
				return wrongCall("a release needs --reason TEXT, which the history keeps")
			}
			replay := ops.Replay{Order: c.order, Release: true}
			return a.selectFor(cmd, c, args, func(ctx context.Context, group *ops.Group, selection ops.Selection) error {
				if err := replay.Check(selection); err != nil {
					return err
				}
				for i := range selection.Events {
					event := &selection.Events[i]
					a.say("%s (key %s): %s", event.ID, event.Key, event.Error)
					a.say("It posts %s.", event.Releasable)
				}
				act := func(watch ops.Watch) (ops.Progress, error) { return group.Replay(ctx, selection, replay, watch) }
				progress, err := a.settle(ctx, c, selection, true, "", act, terminal.Delivered)
				if err == nil && !c.noWait && progress.Failed+progress.Pending() > 0 {
					return errFinding
				}
				return err
			})
		},
	}
	orderFlags(cmd, &c.order, "`TEXT` for the history: why the amount is right (required)")
	yesFlag(cmd, &c.yes)
	noWaitFlag(cmd, &c.noWait)
	outputFlag(cmd, &c.format, output.AsTable, output.AsJSON)
	return cmd
}
