package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/app"
	"github.com/fscd-adapter/fscd-adapter/internal/app/reload"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
	"github.com/fscd-adapter/fscd-adapter/mapping"
)

func (a *program) mappingAcceptCommand() *cobra.Command {
	var (
		path        string
		order       journal.Order
		yes, dryRun bool
	)
	cmd := &cobra.Command{
		Use:   "accept",
		Short: "Allow a change to the rules behind GPART, VTREF, POSNR, an id or a subject",
		Long: "Shows how the mapping changes the rules behind GPART, VTREF, POSNR, an id or a subject that the group has run with,\n" +
			"and allows that very change. From then on, an event that was posted under the old rules is posted\n" +
			"a second time if it is delivered again, replayed or reposted.",
		Example: "  fscd-adapter mapping accept --config fscd-adapter.yaml --reason \"change request 4711\"",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withGroup(cmd, func(ctx context.Context, cfg *config.Config, group *ops.Group) error {
				cfg.Mapping = cmp.Or(path, cfg.Mapping)
				m, err := app.LoadMapping(cfg)
				if err != nil {
					return err
				}
				return a.acceptMapping(ctx, group, m, order, yes, dryRun)
			})
		},
	}
	mappingFlag(cmd, &path)
	orderFlags(cmd, &order, "`TEXT` for the history")
	yesFlag(cmd, &yes)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only show the changes; exit with 1 if there are any")
	return cmd
}

func (a *program) acceptMapping(ctx context.Context, group *ops.Group, m *mapping.Mapping, order journal.Order, yes, dryRun bool) error {
	var changes []string
	if err := group.WithState(ctx, func(b *groupstate.State) (err error) {
		changes, err = reload.Changes(b, m)
		return err
	}); err != nil {
		return err
	}
	if len(changes) == 0 {
		fmt.Fprintf(a.stdout, "Mapping %s changes no identity, so there is nothing to accept.\n", m.Version())
		return a.sayIfUnknown(ctx, group)
	}
	for _, change := range changes {
		fmt.Fprintln(a.stdout, output.Line(change))
	}
	if dryRun {
		return errFinding
	}
	if err := a.confirm(ctx, yes, "An event that is delivered again after this is posted twice. Accept?"); err != nil {
		return err
	}
	detail := output.Shorten("mapping "+m.Version()+":\n"+reload.List(changes), 4000)
	if err := group.Accept(ctx, journal.AcceptMapping, order, reload.Terms(m, changes), detail, func(b *groupstate.State) error {
		if now, err := reload.Changes(b, m); err != nil || !slices.Equal(now, changes) {
			return cmp.Or(err, errors.New("the group's accepted mapping has just changed, so nothing was done; run the command again"))
		}
		return reload.Accept(ctx, b, m)
	}); err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "Accepted mapping %s.\n", m.Version())
	return nil
}
