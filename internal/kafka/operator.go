package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/config"
)

// NeedsOperator reports whether trying again cannot help, because someone must mend a topic or a right.
func NeedsOperator(err error) bool {
	_, mendable := errors.AsType[*FixError](err)
	return mendable || Denied(err)
}

// Outlast repeats a step of a service's start until it works, an operator is needed, or ctx ends.
func Outlast(ctx context.Context, log *zap.Logger, step func(context.Context) error) error {
	for {
		err := step(ctx)
		if err == nil || NeedsOperator(err) || ctx.Err() != nil {
			return err
		}
		log.Warn("Kafka failed; the start waits for it", zap.Error(err))
		if err := Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

// ExplainJoin turns a group's refusal of the session time-out into a FixError, and returns any other error as it is.
func ExplainJoin(cfg config.Kafka, err error) error {
	if !errors.Is(err, sarama.ErrInvalidSessionTimeout) {
		return err
	}
	return &FixError{Problem: fmt.Sprintf("the brokers refuse a kafka.session_timeout of %s: choose one between their "+
		"group.min.session.timeout.ms and group.max.session.timeout.ms, by default 6s and 30m", cfg.SessionTimeout)}
}
