package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/disaster"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
	"github.com/fscd-adapter/fscd-adapter/internal/snapshot"
	"github.com/fscd-adapter/fscd-adapter/internal/snapshot/webhook"
)

type recoverCall struct {
	options     disaster.Options
	order       journal.Order
	yes, dryRun bool
}

func (a *program) recoverCommand() *cobra.Command {
	var c recoverCall
	cmd := &cobra.Command{
		Use:   "recover --reason TEXT",
		Short: "After a lost topic or a fail-over, make the group usable again",
		Long: "Makes the group usable again after a topic was deleted or made anew, or the cluster was replaced.\n" +
			"It shows what it found, what it will do and what is lost. It sends nothing itself: the next `run` reads\n" +
			"the source again from a safe point. Stop every instance first. The exit code is 0 once the group is\n" +
			"usable, also if something is lost.",
		Example: `  fscd-adapter recover --reason "fail-over to the second site"`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.recoverGroup(cmd.Context(), &c) },
	}
	orderFlags(cmd, &c.order, "`TEXT` for the history")
	timeFlag(cmd, &c.options.From, "from", "also send the events since this time that are older than the ledger")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "only show the plan; exit with 1 if there is anything to do")
	cmd.MarkFlagsOneRequired("reason", "dry-run")
	yesFlag(cmd, &c.yes)
	return cmd
}

func (a *program) recoverGroup(ctx context.Context, c *recoverCall) error {
	if _, err := ops.Stamp(c.order); err != nil {
		return err
	}
	cfg, err := a.loadConfig("kafka", "ledger")
	if err != nil {
		return err
	}
	c.options.Kafka = cfg.Kafka
	if c.options.Sources, err = configuredSources(cfg); err != nil {
		return err
	}
	client, err := kafka.ConnectUntil(ctx, cfg.Kafka, nil)
	if err != nil {
		return err
	}
	defer client.Close()
	plan, err := disaster.Examine(ctx, client, c.options)
	if err != nil {
		return err
	}
	if !plan.Needed() {
		fmt.Fprintf(a.stdout, "Group %s has no lost or replaced topic on these brokers, so there is nothing to recover.\n", cfg.Kafka.Group)
		return nil
	}
	printLines(a.stdout, "Found:", plan.Found)
	printLines(a.stdout, "Will do:", plan.Steps)
	printLines(a.stdout, "CANNOT BE RECOVERED:", plan.Losses)
	if c.dryRun {
		return errFinding
	}
	if err := a.confirm(ctx, c.yes, fmt.Sprintf("Recover group %s?", cfg.Kafka.Group)); err != nil {
		return err
	}
	if err := applyRecovery(ctx, cfg, plan, c); err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "Group %s is usable. Start its instances again.\n", cfg.Kafka.Group)
	return nil
}

// applyRecovery needs a second person only for --from, which is a repost by another name. The rest follows from what was lost.
func applyRecovery(ctx context.Context, cfg *config.Config, plan *disaster.Plan, c *recoverCall) error {
	apply := func() error {
		if err := plan.Apply(ctx, c.order); err != nil {
			return fmt.Errorf("%w\nThe recovery is not complete, and can be repeated", err)
		}
		return nil
	}
	if c.options.From.IsZero() {
		return apply()
	}
	group, err := ops.Open(cfg.Kafka)
	if err != nil {
		return err
	}
	defer group.Close()
	approvals, err := group.Approvals(ctx)
	switch configured := cfg.Approvals != nil && cfg.Approvals.Required; {
	case err != nil:
		return err
	case configured && !approvals.Required:
		return errors.New("--from needs a second person's approval, and the group's state does not say who may give it: " +
			"recover without --from, pause the group, start and stop one instance, and then run this again")
	case approvals.Required && len(plan.Found) > 0:
		return errors.New("--from needs a second person's approval, which needs the group's topics whole: recover without --from first, and then run this again")
	}
	title := "recover the events since " + c.options.From.UTC().Format(time.RFC3339) + " that are older than the ledger, and send them"
	return group.Redeem(ctx, journal.Recover, c.order, slices.Concat([]string{title}, plan.Steps, plan.Losses), apply)
}

// configuredSources returns what the adapter, the snapshots and the webhooks read.
func configuredSources(cfg *config.Config) (sources []disaster.Source, err error) {
	topics, err := adapterTopics(cfg)
	for _, topic := range topics {
		sources = append(sources, disaster.Source{Topic: topic})
	}
	if cfg.Snapshots != nil {
		sources = append(sources, disaster.Source{Consumer: snapshot.Consumer, Topic: cfg.Snapshots.ChangesTopic})
		for _, name := range slices.Sorted(maps.Keys(cfg.Webhooks)) {
			sources = append(sources, disaster.Source{Consumer: webhook.Consumer(name), Topic: cfg.Snapshots.EventsTopic})
		}
	}
	return sources, err
}

func printLines(out io.Writer, title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	fmt.Fprintln(out, title)
	for _, line := range lines {
		fmt.Fprintln(out, "  -", output.Line(line))
	}
}
