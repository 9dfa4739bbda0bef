package cli

import (
	"context"

	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/console"
	"github.com/fscd-adapter/fscd-adapter/internal/server"
	"github.com/fscd-adapter/fscd-adapter/internal/tracing"
)

// serve runs a long-lived command's work with tracing, health, metrics and the console around it.
// They last until work returns, so that probes and scrapes are answered while it drains.
// The command must have loaded the sections "http" and "tracing?".
func serve(ctx context.Context, cfg *config.Config, log *zap.Logger, work func(context.Context, *server.Server) error) error {
	if cfg.Tracing != nil {
		stop, err := tracing.Start(ctx, *cfg.Tracing, buildVersion(), log)
		if err != nil {
			return err
		}
		defer stop()
	}
	srv, err := server.Listen(server.Options{Config: cfg.HTTP, Log: log})
	if err != nil {
		return err
	}
	defer srv.Close()
	defer console.Mount(srv, cfg.Kafka, log).Close()
	return work(ctx, srv)
}
