package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/app"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/postings"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

func (a *program) postingsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "postings", Short: "List and total what FS-CD took"}
	cmd.AddCommand(a.postingsListCommand(), a.postingsTotalsCommand())
	return cmd
}

func (a *program) postingsListCommand() *cobra.Command {
	var (
		selection postings.Selection
		period    periodFlags
		format    output.Format
	)
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the items that FS-CD took, each once",
		Long: "Lists the items that FS-CD took, and the changes of items, each once however often it was sent.\n" +
			"JSON has the whole rows, and CSV their accounting fields.",
		Example: "  fscd-adapter postings list --key P100011 --output json\n  fscd-adapter postings list --partner 4711 --from 2027-01-01",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withPeriod(cmd, period, []string{"kafka"}, func(ctx context.Context, _ *config.Config, group *ops.Group, period postings.Period) error {
				list, count := postings.NewItemWriter(a.stdout, format), 0
				selection.Period = period
				notes, err := group.Postings(ctx, selection, func(items []postings.Item) error {
					count += len(items)
					return list.Write(items)
				})
				if err != nil {
					return err
				}
				if count == 0 && selection.Key != "" {
					notes = append(notes, "FS-CD took no such item; `dlq list --state all --key "+selection.Key+"` shows what is held")
				} else if count == 0 && selection.Partner+selection.POSNR+selection.GSFNR != "" {
					notes = append(notes, "FS-CD took no such item; give each number in full, as it was sent")
				}
				defer a.sayNotes(notes)
				return list.Close()
			})
		},
	}
	textFlag(cmd, &selection.Key, "key", "only those of this policy or claim `NUMBER`")
	textFlag(cmd, &selection.Partner, "partner", "only those of this business partner, SAP's `GPART`")
	textFlag(cmd, &selection.POSNR, "posnr", "only those with this `POSNR`")
	textFlag(cmd, &selection.GSFNR, "gsfnr", "only those with this `GSFNR`")
	period.add(cmd)
	outputFlag(cmd, &format)
	return cmd
}

func (a *program) postingsTotalsCommand() *cobra.Command {
	var (
		table  postings.Table
		period periodFlags
		held   bool
		format output.Format
	)
	cmd := &cobra.Command{
		Use:   "totals",
		Short: "Total what FS-CD took, by day or any fields",
		Long: "Totals what FS-CD took for each currency, with debits and credits apart. An item counts once, when FS-CD\n" +
			"first confirmed it, and a change by its difference. Notes on standard error say what may be missing.",
		Example: "  fscd-adapter postings totals --from 2027-01-01 --to 2027-01-31 --by CCODE,HVORG --output csv\n  fscd-adapter postings totals --held",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			sections := []string{"kafka"}
			if held {
				sections = app.Sections()
			}
			return a.withPeriod(cmd, period, sections, func(ctx context.Context, cfg *config.Config, group *ops.Group, period postings.Period) (err error) {
				var notes []string
				if table.Period = period; held {
					notes, err = a.totalHeld(ctx, cfg, group, &table)
				} else {
					a.collectLater()
					notes, err = group.Totals(ctx, period, &table)
				}
				if err != nil {
					return err
				}
				defer a.sayNotes(notes)
				return postings.WriteTotals(a.stdout, format, table.By, table.Lines())
			})
		},
	}
	period.add(cmd)
	groupingFlag(cmd, &table.By)
	cmd.Flags().BoolVar(&held, "held", false, "total what is dead, retrying or waiting instead, by the events' own times")
	outputFlag(cmd, &format)
	return cmd
}

// periodFlags are kept as text until the configuration tells the time zone.
type periodFlags struct{ from, to string }

func (p *periodFlags) add(cmd *cobra.Command) {
	textFlag(cmd, &p.from, "from", "start of the period (`TIME`: a date in ledger.time_zone, RFC 3339, or an age such as 2h)")
	textFlag(cmd, &p.to, "to", "end of the period, by default now (`TIME`; a date includes that day)")
}

func (p *periodFlags) parse(cfg *config.Config) (postings.Period, error) {
	period, err := postings.ParsePeriod(p.from, p.to, cfg.Ledger.Zone(), time.Now())
	if err != nil {
		return period, wrongCall("%v", err)
	}
	return period, nil
}

// groupingFlag adds --by, which may be repeated.
func groupingFlag(cmd *cobra.Command, by *postings.Grouping) {
	all := ""
	cmd.Flags().Func("by", "keep totals apart by these `FIELDS`: day, month, topic, or any of an item, such as CCODE,HVORG", func(text string) (err error) {
		all += "," + text
		*by, err = postings.ParseGrouping(all)
		return err
	})
}

func (a *program) withPeriod(cmd *cobra.Command, flags periodFlags, sections []string, run func(context.Context, *config.Config, *ops.Group, postings.Period) error) error {
	cfg, err := a.loadConfig(append(sections, "ledger")...)
	if err != nil {
		return err
	}
	period, err := flags.parse(cfg)
	if err != nil {
		return err
	}
	group, err := ops.Open(cfg.Kafka)
	if err != nil {
		return err
	}
	defer group.Close()
	if err := a.sayIfUnknown(cmd.Context(), group); err != nil {
		return err
	}
	return run(cmd.Context(), cfg, group, period)
}

func (a *program) sayNotes(notes []string) {
	for _, note := range notes {
		a.say("Note: %s", note)
	}
}
