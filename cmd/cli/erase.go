package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/app/erasure"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
)

func (a *program) eraseCommand() *cobra.Command {
	var request erasure.Request
	var yes bool
	command := &cobra.Command{
		Use:   "erase --key KEY --reason TEXT",
		Short: "Remove a policy's or claim's personal data, and say what remains",
		Long: "Removes a policy's or claim's payloads and personal fields from the ledger, the retry and dead-letter topics, the history\n" +
			"and the snapshots. The accounting fields stay. This cannot be undone, and no repost can send its rows again.\n" +
			"It refuses while an event of the key is open, may be repeated, and lists what remains, where and until when.",
		Example: "  fscd-adapter erase --key C700001 --reason \"request 2027-014\"",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if request.Key == "" || request.Order.Why == "" {
				return wrongCall("an erasure needs --key KEY, and --reason TEXT for the history")
			}
			cfg, err := a.loadConfig("kafka", "snapshots?", "s3")
			if err != nil {
				return err
			}
			return a.erase(cmd.Context(), cfg, request, yes)
		},
	}
	textFlag(command, &request.Key, "key", "the policy's or claim's `NUMBER` (required)")
	eraseFlags(command, &request.Order, &yes, "`TEXT` for the history, with no personal data (required)")
	return command
}

func (a *program) snapshotsEraseCommand() *cobra.Command {
	var request erasure.Request
	var yes bool
	command := &cobra.Command{
		Use:   "erase ROOT",
		Short: "Remove all snapshots of a root, for a data-protection request",
		Long: "Does the snapshots' part of the command erase, and leaves postings alone. This cannot be undone.\n" +
			"A redelivered change brings nothing back, and a later one becomes a dead letter.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := a.loadConfig("snapshots", "s3")
			if err == nil && len(cfg.Kafka.Brokers) > 0 {
				cfg, err = a.loadConfig("kafka", "snapshots", "s3")
			}
			if err != nil {
				return err
			}
			request.Key, request.Order.Why, request.SnapshotsOnly = args[0], cmp.Or(request.Order.Why, "snapshots erase"), true
			return a.erase(cmd.Context(), cfg, request, yes)
		},
	}
	command.Flags().BoolVar(&request.Restart, "restart", false, "let later changes build on an empty document")
	eraseFlags(command, &request.Order, &yes, "`TEXT` for the history, with no personal data")
	return command
}

func eraseFlags(command *cobra.Command, order *journal.Order, yes *bool, reason string) {
	orderFlags(command, order, reason)
	yesFlag(command, yes)
}

func (a *program) erase(ctx context.Context, cfg *config.Config, request erasure.Request, yes bool) error {
	if err := a.confirm(ctx, yes, fmt.Sprintf("Erase the data of %q for good?", request.Key)); err != nil {
		return err
	}
	report, err := erasure.Run(ctx, cfg, request)
	for _, erased := range report.Erased {
		a.say("Erased %s.", erased)
	}
	if err == nil && len(report.Erased) == 0 {
		a.say("There was nothing more to erase.")
	}
	if len(report.Remains) > 0 {
		a.say("Not erased:")
	}
	for _, remainder := range report.Remains {
		a.say("- %s: in %s, until %s.", remainder.What, remainder.Where, remainder.Until)
	}
	if !report.Again.IsZero() {
		a.say("Run this command again after %s. That frees Kafka's files, and shows what is left.", erasure.Minute(report.Again))
	}
	_, waits := errors.AsType[*ops.AwaitsApproval](err)
	if _, refused := errors.AsType[*ops.Refusal](err); err != nil && !refused && !waits && !errors.Is(err, erasure.ErrNothing) {
		return fmt.Errorf("the erasure is not complete, so run it again: %w", err)
	}
	return err
}
