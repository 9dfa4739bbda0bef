// Package integrity proves that no event went missing between the source's
// commit and FS-CD, and recovers those that did.
package integrity

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/approval"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/outbox"
	"github.com/fscd-adapter/fscd-adapter/internal/watchdog"
	"github.com/fscd-adapter/fscd-adapter/mapping"
)

const reconnectWait = time.Second

// Options configure a Service.
type Options struct {
	Lake   *lake.Lake
	Kafka  config.Kafka
	Ledger config.Ledger
	// Outbox is nil without an outbox database.
	Outbox *config.Outbox
	// Mapping returns the one in force, which names the topics and says where an event's id is.
	Mapping func() *mapping.Mapping
	// PaymentReturns may be nil.
	PaymentReturns *config.PaymentReturns
	Log            *zap.Logger
	// Metrics and Approvals may be nil.
	Metrics   prometheus.Registerer
	Approvals *approval.Gate
}

// topics returns all that the adapter consumes.
func (o *Options) topics() []string {
	topics := o.Mapping().Topics()
	if o.PaymentReturns != nil {
		return append(slices.Clip(topics), o.PaymentReturns.Topic)
	}
	return topics
}

// Service witnesses, checks and recovers. Any number may run on one lake: one leads and the others stand by.
type Service struct {
	options Options
	metrics *metrics
	tasks   watchdog.Watchdog
	// hangLimit is well beyond the time-out of any one call to Kafka, the database or the lake.
	hangLimit time.Duration
	ready     atomic.Bool
	// proven says that every witness has once worked as configured.
	proven atomic.Bool
}

// New returns a service. It connects to nothing yet.
func New(options Options) *Service {
	options.Approvals = cmp.Or(options.Approvals, &approval.Gate{})
	return &Service{options: options, metrics: newMetrics(options.Metrics), hangLimit: 10 * time.Minute}
}

// Ready reports whether the service stands by, or leads with every witness started.
func (s *Service) Ready() bool { return s.ready.Load() }

// Health returns an error if a witness or the check hangs, which only a restart mends. An outage is none.
func (s *Service) Health() error { return s.tasks.Health() }

// Run works until ctx ends. It sits out outages, and returns an error only if it cannot start as configured.
func (s *Service) Run(ctx context.Context) error {
	for {
		err := s.serve(ctx)
		s.ready.Store(false)
		if ctx.Err() != nil {
			return nil
		}
		if s.fatal(err) {
			return err
		}
		s.options.Log.Warn("integrity service lost Kafka, and tries again", zap.Error(err))
		if kafka.Sleep(ctx, reconnectWait) != nil {
			return nil
		}
	}
}

func (s *Service) fatal(err error) bool {
	_, database := errors.AsType[*outbox.SetupError](err)
	_, topic := errors.AsType[*kafka.FixError](err)
	return !s.proven.Load() && (database || topic || kafka.Denied(err))
}

func (s *Service) group() string {
	return journal.Consumer{Base: s.options.Kafka.Group, Name: "integrity"}.Group()
}

// serve takes part in the group. The member that gets the state topic's only partition leads: a check
// needs one account of how far each witness is, which members with a share each could not give.
func (s *Service) serve(ctx context.Context) error {
	cfg := s.options.Kafka
	lingering, disconnect := kafka.Linger(ctx)
	defer disconnect()
	client, err := kafka.ConnectUntil(lingering, cfg, func(settings *sarama.Config) {
		settings.Consumer.Offsets.Initial = sarama.OffsetNewest
		settings.Consumer.Return.Errors = false
		settings.Consumer.MaxWaitTime = 100 * time.Millisecond
	})
	if err != nil {
		return err
	}
	defer client.Close()
	if err := kafka.EnsureTopic(ctx, client, cfg, groupstate.Spec(cfg.Group)); err != nil {
		return err
	}
	// A member's long poll would delay every request behind it on the connection.
	membership, err := sarama.NewConsumerGroup(cfg.Brokers, s.group(), client.Config())
	if err != nil {
		return err
	}
	defer membership.Close()

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for ctx.Err() == nil {
		err := membership.Consume(ctx, []string{groupstate.Spec(cfg.Group).Name}, &member{service: s, client: client, stop: stop})
		if err != nil && ctx.Err() == nil {
			return kafka.ExplainJoin(cfg, err)
		}
	}
	return context.Cause(ctx)
}

// member is the service's part in one generation of the group.
type member struct {
	service *Service
	client  sarama.Client
	stop    context.CancelCauseFunc
}

func (m *member) Setup(session sarama.ConsumerGroupSession) error {
	if len(session.Claims()) == 0 {
		m.service.ready.Store(true)
		m.service.options.Log.Info("integrity service stands by while another leads")
	}
	return nil
}

func (*member) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (m *member) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	ctx, cancel := context.WithCancel(session.Context())
	defer cancel()
	go func() {
		defer cancel()
		for range claim.Messages() {
		}
	}()
	if claim.Partition() != 0 {
		<-ctx.Done()
		return nil
	}
	acknowledge := func(offsets map[string][]int64) error { return m.acknowledge(session, offsets) }
	if err := newTerm(m.service, m.client, acknowledge).run(ctx); err != nil {
		m.stop(err)
	}
	return nil
}

// acknowledge commits the witnesses' offsets, so that Kafka's own tools show their lag.
// The lake's progress decides where they go on.
func (m *member) acknowledge(session sarama.ConsumerGroupSession, offsets map[string][]int64) error {
	group := m.service.group()
	request := sarama.NewOffsetCommitRequest(m.client.Config(), group)
	request.ConsumerID, request.ConsumerGroupGeneration = session.MemberID(), session.GenerationID()
	for topic, partitions := range offsets {
		for partition, offset := range partitions {
			request.AddBlockWithLeaderEpoch(topic, int32(partition), offset, -1, 0, "")
		}
	}
	coordinator, err := m.client.Coordinator(group)
	if err != nil {
		return err
	}
	response, err := coordinator.CommitOffset(request)
	if err != nil {
		_ = coordinator.Close() // sarama reconnects only a closed broker
		return errors.Join(err, m.client.RefreshCoordinator(group))
	}
	for _, partitions := range response.Errors {
		for _, refusal := range partitions {
			if !errors.Is(refusal, sarama.ErrNoError) {
				return errors.Join(refusal, m.client.RefreshCoordinator(group))
			}
		}
	}
	return nil
}
