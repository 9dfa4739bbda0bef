package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/app"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/approval"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/terminal"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

const tokenVariable = config.EnvPrefix + "TOKEN"

// errAwaitsApproval ends a command with exit code 3, after it has said what waits.
var errAwaitsApproval = errors.New("it waits for approval")

// signed runs a command in the name of the token's holder, and says so if what it asks for waits for a second person.
func (a *program) signed(cmd *cobra.Command, run func() error) error {
	token := os.Getenv(tokenVariable)
	if a.tokenPath != "" {
		text, err := readPayload(a.tokenPath)
		if err != nil {
			return fmt.Errorf("--token-file: %w", err)
		}
		token = string(text)
	}
	if strings.TrimSpace(token) != "" {
		cmd.SetContext(approval.WithSigner(cmd.Context(), approval.TokenSigner(token)))
	}
	err := run()
	waits, ok := errors.AsType[*ops.AwaitsApproval](err)
	if !ok {
		return err
	}
	a.say("Nothing is done yet. Until %s, a second person can approve it in the console, or with: fscd-adapter approvals approve %s",
		waits.Expires.Format(time.RFC3339), waits.ID)
	format := output.AsTable
	if flag := cmd.Flags().Lookup("output"); flag != nil {
		format = output.Format(flag.Value.String())
	}
	return cmp.Or(printResult(a.stdout, format, waits, func(out io.Writer, waits *ops.AwaitsApproval) error {
		_, err := fmt.Fprintf(out, "Waits for approval as %s: %s\n", waits.ID, output.Line(waits.Title))
		return err
	}), errAwaitsApproval)
}

func (a *program) approvalsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "approvals", Short: "See, approve or refuse what waits for a second person"}
	cmd.AddCommand(a.approvalsListCommand(), a.approvalsShowCommand(), a.approveCommand(), a.refuseCommand())
	return cmd
}

func (a *program) approvalsListCommand() *cobra.Command {
	var (
		all    bool
		format output.Format
	)
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the requests that wait for approval",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withGroup(cmd, func(ctx context.Context, cfg *config.Config, group *ops.Group) error {
				list, err := group.Approvals(ctx)
				if err != nil {
					return err
				}
				if !list.Required {
					a.say("Note: group %s does not require approvals", cfg.Kafka.Group)
				}
				shown := slices.DeleteFunc(list.Requests, func(request ops.Approval) bool { return !all && request.Status != approval.Waiting })
				return terminal.Approvals(a.stdout, format, shown)
			})
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "also those that were approved, were refused or expired lately")
	outputFlag(cmd, &format, output.AsTable, output.AsJSON)
	return cmd
}

func (a *program) approvalsShowCommand() *cobra.Command {
	var format output.Format
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show a request with its events and amounts",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withGroup(cmd, func(ctx context.Context, cfg *config.Config, group *ops.Group) error {
				review, err := group.Review(ctx, args[0], app.Estimator(cfg))
				if err != nil {
					return err
				}
				return printResult(a.stdout, format, review, terminal.Review)
			})
		},
	}
	outputFlag(cmd, &format, output.AsTable, output.AsJSON)
	return cmd
}

func (a *program) approveCommand() *cobra.Command {
	var (
		why         string
		yes, noWait bool
	)
	cmd := &cobra.Command{
		Use:   "approve ID",
		Short: "Approve another person's request, which is then carried out",
		Long: "Shows a request with its events and amounts, and signs it with your token. You cannot approve your own.\n" +
			"The exit code is 1 if any part of it was not carried out.",
		Example: "  fscd-adapter approvals approve ID --token-file ~/.fscd-token",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withGroup(cmd, func(ctx context.Context, cfg *config.Config, group *ops.Group) error {
				review, err := group.Review(ctx, args[0], app.Estimator(cfg))
				if err == nil {
					err = terminal.Review(a.stdout, review)
				}
				if err == nil && review.Obstacle != "" {
					err = errors.New(review.Obstacle)
				}
				if err == nil {
					err = a.confirm(ctx, yes, "Approve?")
				}
				if err != nil {
					return err
				}
				watch, done := a.watch(noWait)
				progress, err := group.Approve(ctx, ops.Consent{ID: review.ID, Seen: review.Seen, Why: why}, app.Estimator(cfg), watch)
				done()
				if err != nil {
					return err
				}
				return a.printApproved(review, progress)
			})
		},
	}
	textFlag(cmd, &why, "reason", "`TEXT` for the history")
	yesFlag(cmd, &yes)
	noWaitFlag(cmd, &noWait)
	return cmd
}

func (a *program) printApproved(review *ops.Review, progress ops.Progress) (err error) {
	fmt.Fprint(a.stdout, "\nApproved. ")
	switch {
	case review.Verb == journal.Recover || review.Verb == journal.Erase:
		fmt.Fprintf(a.stdout, "Run the same `%s` again to carry it out.\n", review.Verb)
	case review.Verb == journal.Dismiss || review.Verb == journal.Resend:
		fmt.Fprintln(a.stdout, "`integrity run` carries it out with its next check.")
	case progress.Total == 0:
		fmt.Fprintln(a.stdout, "The instances take it up by themselves; start those that refused to run without it.")
	case progress.Pending() > 0 || review.Verb == journal.Repost:
		fmt.Fprintln(a.stdout, "It goes on without this command; `status` and `dlq history` show how far it is.")
	case review.Verb == journal.Discard:
		err = terminal.Discarded(a.stdout, progress)
	default:
		err = terminal.Delivered(a.stdout, progress)
	}
	if err == nil && progress.Failed+progress.Superseded > len(review.Settled) {
		return errors.New("not all of it was carried out; `dlq history` says why")
	}
	return err
}

func (a *program) refuseCommand() *cobra.Command {
	var why string
	cmd := &cobra.Command{
		Use:   "refuse ID --reason TEXT",
		Short: "Refuse a request, or withdraw your own",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withGroup(cmd, func(ctx context.Context, _ *config.Config, group *ops.Group) error {
				refused, err := group.Refuse(ctx, args[0], why)
				if err == nil {
					fmt.Fprintln(a.stdout, "Refused:", output.Line(refused.Title))
				}
				return err
			})
		},
	}
	textFlag(cmd, &why, "reason", "`TEXT` for the history")
	_ = cmd.MarkFlagRequired("reason")
	return cmd
}
