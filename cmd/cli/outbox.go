package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/server"
	"github.com/fscd-adapter/fscd-adapter/internal/outbox"
)

func (a *program) outboxCommand() *cobra.Command {
	command := &cobra.Command{Use: "outbox", Short: "Publish a PostgreSQL outbox table to Kafka"}
	command.AddCommand(&cobra.Command{
		Use:     "schema",
		Short:   "Print the SQL that creates the outbox table",
		Example: "  fscd-adapter outbox schema | psql \"$DATABASE\"",
		Args:    cobra.NoArgs,
		RunE:    a.printOutboxSchema,
	}, &cobra.Command{
		Use:   "relay",
		Short: "Publish the outbox's rows until stopped",
		Long:  "Publishes the outbox's rows until stopped. Any number may run: one publishes, and the others stand by.",
		Args:  cobra.NoArgs,
		RunE:  a.runOutboxRelay,
	})
	return command
}

func (a *program) printOutboxSchema(*cobra.Command, []string) error {
	cfg, err := a.loadConfig("outbox?")
	if err != nil {
		return err
	}
	table := config.Defaults[config.Outbox]()
	if cfg.Outbox != nil {
		table = *cfg.Outbox
	}
	_, err = io.WriteString(a.stdout, outbox.Schema(table))
	return err
}

func (a *program) runOutboxRelay(cmd *cobra.Command, _ []string) error {
	cfg, err := a.loadConfig("kafka", "outbox", "approvals?", "http", "tracing?")
	if err != nil {
		return err
	}
	log := a.logger(cfg.Log)
	return a.serveBeside(cmd.Context(), cfg, log, func(ctx context.Context, srv *server.Server) error {
		relay := outbox.NewRelay(outbox.Options{Outbox: *cfg.Outbox, Kafka: cfg.Kafka, Log: log, Metrics: srv.Metrics()})
		srv.SetReady(relay.Ready)
		srv.SetHealth(relay.Health)
		return relay.Run(ctx)
	})
}
