package app

import (
	"context"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/approval"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/limits"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/postings"
)

// keepLimits also runs with no limit: what an operator has set aside must stay out, and the group must learn that its limits are gone.
func (a *Adapter) keepLimits(context.Context) error {
	cfg := a.options.Config
	a.limits = limits.NewKeeper(limits.Options{
		Limits: limits.FromConfig(cfg), Group: cfg.Kafka.Group, Log: a.options.Log,
		Reconnect: func(ctx context.Context) (sarama.Client, error) { return kafka.ConnectUntil(ctx, cfg.Kafka, nil) },
		Grants: func(state *groupstate.State) (map[string]limits.Grant, error) {
			return approval.Documents[limits.Grant](a.gate, state, journal.Grant, limits.GrantPrefix)
		},
	})
	if a.options.Metrics != nil {
		a.options.Metrics.MustRegister(a.limits)
	}
	a.preparations = append(a.preparations, func(ctx context.Context) error {
		a.closers = append(a.closers, a.limits.Close)
		return kafka.Outlast(ctx, a.options.Log, func(ctx context.Context) error {
			return a.limits.Open(ctx, a.kafka, a.state, Charges(a.kafka, cfg.Kafka.Group))
		})
	})
	a.services = append(a.services, func(ctx context.Context) error {
		a.limits.Run(ctx)
		return nil
	}, func(ctx context.Context) error {
		a.limits.SurveyTrips(ctx, a.Survey)
		return nil
	})
	return nil
}

// Charges returns what reads from a group's ledger the items and steps that FS-CD took or may have taken, as limits count them.
func Charges(client sarama.Client, group string) limits.Past {
	return func(ctx context.Context, from, to time.Time, visit func(string, time.Time, limits.Charge)) error {
		query := ledger.Query{From: from, To: to, Fields: []string{}}
		return postings.CountWithSteps(ctx, ledger.Reader{Client: client, Group: group}, query, func(booking *postings.Booking) error {
			amount, err := booking.After.Amount()
			if err != nil {
				return nil //nolint:nilerr // A change may have no amount, and then counts nothing.
			}
			if before, err := booking.Before.Amount(); err == nil && before.Currency == amount.Currency {
				amount.Minor -= before.Minor
			}
			visit(booking.Attempt.Event.Topic, booking.Attempt.Time(), limits.Charge{Amount: amount, Item: booking.Before == nil})
			return nil
		}, func(attempt ledger.Attempt, amount fscd.Amount) {
			visit(attempt.Event.Topic, attempt.Time(), limits.Charge{Amount: amount, Item: true})
		})
	}
}

// Survey reads and maps a topic's backlog with the mapping in force.
func (a *Adapter) Survey(ctx context.Context, survey *limits.Survey) error {
	return a.handler.Survey(ctx, survey)
}
