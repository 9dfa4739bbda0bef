package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/internal/breaker/lease"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// tick is how often a session commits, confirms its membership, and looks for
// requests and a pause.
const tick = 250 * time.Millisecond

// errRejoin ends a session in order to begin the next with fresh knowledge.
var errRejoin = errors.New("rejoin")

// session is one generation of the group. Whatever fails ends it, and the next
// one starts from what Kafka holds: there is no other way to recover.
type session struct {
	*membership

	ctx    context.Context
	cancel context.CancelFunc

	member     string
	generation int32
	lease      *lease.Lease
	resume     map[string]map[int32]resumption
	handlers   map[string]Handler
	loops      sync.WaitGroup
	// claims is how many partitions the group has assigned.
	claims int
	// bare says that the brokers have refused a commit's metadata as too large, so commits go without progress.
	// Engine.committing guards it.
	bare bool

	mutex      sync.Mutex
	partitions map[*partition]bool
	failure    error
}

func newSession(m *membership) *session {
	s := &session{
		membership: m, lease: lease.New(),
		resume: map[string]map[int32]resumption{}, handlers: map[string]Handler{}, partitions: map[*partition]bool{},
	}
	ctx, cancel := context.WithCancel(m.running)
	s.ctx, s.cancel = ctx, func() {
		// Ready looks at the lease only until here, and must not turn true again.
		if ctx.Err() == nil && m.engine.session.Load() == s && !s.lease.Held() {
			m.engine.joined.Store(false)
		}
		cancel()
	}
	return s
}

// end ends the session because of err.
func (s *session) end(err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !errors.Is(err, errRejoin) && !errors.Is(err, context.Canceled) && (s.failure == nil || kafka.NeedsOperator(err)) {
		s.failure = err
		s.engine.joined.Store(false)
		if s.running.Err() != nil {
			s.disconnect() // or each remaining step of the shutdown would wait for Kafka in turn
		}
	}
	s.cancel()
}

// close returns what ended the session, if it was a failure.
func (s *session) close() error {
	s.cancel()
	s.loops.Wait()
	s.engine.session.Store(nil)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.failure
}

// Setup implements sarama.ConsumerGroupHandler.
func (s *session) Setup(group sarama.ConsumerGroupSession) error {
	e := s.engine
	s.member, s.generation = group.MemberID(), group.GenerationID()
	if grown, err := s.grown(); err != nil {
		return err
	} else if grown {
		if err := e.prepare(s.ctx, s.client, s.groupState); err != nil {
			return err
		}
	}
	if err := s.groupState.Refresh(s.ctx); err != nil {
		return err
	}
	for name, claimed := range group.Claims() {
		offsets, err := s.resumeOffsets(e.topics[name], claimed)
		if err != nil {
			return err
		}
		for partition, from := range offsets {
			// Sarama begins at the committed offset, which may be missing or another log's. One call only raises it, the other only lowers it.
			group.MarkOffset(name, partition, from.committed, "")
			group.ResetOffset(name, partition, from.committed, "")
		}
		s.resume[name] = offsets
		s.claims += len(claimed)
		if s.handlers[name], err = s.guardGrowth(e.topics[name]); err != nil {
			return err
		}
	}
	s.confirmMembership()
	e.session.Store(s)
	if !s.failed || s.claims == 0 {
		e.joined.Store(true)
	}
	e.log.Info("joined the group", zap.String("group", e.consumer.Group()), zap.Any("partitions", group.Claims()))

	s.every(tick, s.confirmMembership)
	s.every(tick, s.watchLogs)
	s.every(tick, func() {
		// If the state topic cannot be read, a pause stays as it was.
		_ = s.groupState.Refresh(s.ctx)
		for _, p := range s.owned() {
			p.permit(s.groupState.Paused(p.topic.name))
		}
	})
	s.every(tick, func() {
		if err := s.storeOffsets(s.owned()); kafka.NeedsOperator(err) {
			s.end(err)
		} else if err != nil {
			e.log.Debug("offsets are not committed", zap.Error(err))
		}
	})
	s.every(time.Second, func() {
		if grown, _ := s.grown(); grown {
			s.end(errRejoin)
		}
	})
	return nil
}

// ConsumeClaim implements sarama.ConsumerGroupHandler.
func (s *session) ConsumeClaim(group sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	s.engine.working.Add(1)
	defer s.engine.working.Add(-1)
	ended := make(chan struct{})
	defer close(ended)
	context.AfterFunc(group.Context(), func() {
		defer s.engine.steps.Expect(fmt.Sprintf("the handover of %s partition %d", claim.Topic(), claim.Partition()), s.engine.handoverTimeout)()
		<-ended
	})
	p := newPartition(group.Context(), s, claim.Topic(), claim.Partition())
	if err := p.run(kafka.ReadAhead(group.Context(), claim.Messages())); err != nil {
		s.end(fmt.Errorf("%s partition %d: %w", claim.Topic(), claim.Partition(), err))
	}
	return nil
}

// Cleanup implements sarama.ConsumerGroupHandler.
func (s *session) Cleanup(sarama.ConsumerGroupSession) error {
	s.cancel()
	if releaser, is := s.engine.options.Handler.(Releaser); is {
		releaser.Release()
	}
	return nil
}

func (s *session) every(interval time.Duration, step func()) {
	s.loops.Go(func() {
		for kafka.Sleep(s.ctx, interval) == nil {
			step()
		}
	})
}

func (s *session) grown() (bool, error) {
	for _, t := range s.engine.topics {
		if partitions, err := kafka.Partitions(s.client, t.name); err != nil || partitions > t.partitions {
			return err == nil, err
		}
	}
	return false, nil
}

func (s *session) own(p *partition, owned bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if owned {
		s.partitions[p] = true
		if len(s.partitions) == s.claims && s.failure == nil {
			s.engine.joined.Store(true)
		}
	} else {
		delete(s.partitions, p)
	}
}

func (s *session) owned() []*partition {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Collect(maps.Keys(s.partitions))
}
