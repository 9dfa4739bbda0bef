package stream

import (
	"context"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/internal/breaker/lease"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// partition connects the machine of one source partition to Kafka, the clock and the handler.
type partition struct {
	session      *session
	client       sarama.Client
	topic        *topic
	number       int32
	journalTopic string
	handler      Handler
	window       int
	writer       *writer
	// owned ends when the partition is revoked.
	owned context.Context
	// rewound and replaced are those of an Event.
	rewound, replaced time.Time
	// requesting bounds the requests that are verified and stored together. It belongs to poll.
	requesting share

	// Each has room for one signal.
	roomFreed, writesWanted, writesTaken, jobsReady chan struct{}
	jobs                                            sync.WaitGroup

	mutex              sync.Mutex
	machine            *machine
	permission         *permission
	reading, reloading share
	// paused is set at the start and by a pause. Only catchUp clears it.
	paused bool
	// ready are the jobs that wait to be handed out.
	ready []*Job
	// full says that read waits for roomFreed.
	full    bool
	alarm   *time.Timer
	alarmAt time.Time
	// confirmed is what this owner has committed.
	confirmed kafka.Commit
	// end is the source's last known end.
	end int64
	// sourceSeen is renewed only when the reader has passed it, so that a backlog keeps its early time.
	sourceSeen, journalSeen sighting
	// advanced is when the committed offset last rose, or had nothing to wait for.
	advanced time.Time
	// moved is when a report last found no lag, a pause, or another offset than reported.
	moved    time.Time
	reported int64
}

func newPartition(owned context.Context, s *session, name string, number int32) *partition {
	t := s.engine.topics[name]
	p := &partition{
		session: s, client: s.client, topic: t, number: number, owned: owned,
		journalTopic: s.engine.consumer.RetryTopic(name), handler: s.handlers[name], window: max(s.engine.options.Kafka.Window, 1),
		roomFreed: make(chan struct{}, 1), writesWanted: make(chan struct{}, 1),
		writesTaken: make(chan struct{}, 1), jobsReady: make(chan struct{}, 1),
		reading: share{users: &t.reading, bytes: t.windowBytes}, reloading: share{users: &t.reloading, bytes: t.windowBytes},
		// A request's outcome is several records, of which two have the event.
		requesting: share{users: &t.requesting, bytes: t.windowBytes / 4},
		paused:     true, confirmed: kafka.Commit{Offset: kafka.NoOffset}, end: kafka.NoOffset, advanced: time.Now(), moved: time.Now(),
	}
	p.alarm = time.AfterFunc(time.Hour, func() { p.change(func(*machine, time.Time) { p.alarmAt = time.Time{} }) })
	p.alarm.Stop()
	return p
}

// run owns the partition until it is revoked, and hands it over with nothing in flight.
func (p *partition) run(batches <-chan []kafka.Record) error {
	// It counts as busy until it has seen the source's end, or the first partition to be restored would take the whole window.
	p.reading.use(true)
	defer p.reading.use(false)
	var err error
	if p.writer, err = newWriter(p); err != nil {
		return err
	}
	defer p.writer.close()
	tail, err := p.restore()
	if err != nil {
		return err
	}
	p.session.own(p, true)
	defer p.session.own(p, false)

	var readers, writers sync.WaitGroup
	drained := make(chan struct{})
	readers.Go(func() { p.session.end(p.poll(tail)) })
	if estimator, estimates := p.session.engine.options.Handler.(Estimator); estimates {
		readers.Go(func() { p.estimate(estimator) })
	}
	writers.Go(func() { p.handOut(drained) })
	var writeErr error
	writers.Go(func() {
		if writeErr = p.write(drained); writeErr != nil {
			p.session.end(writeErr)
		}
	})
	p.read(batches)

	p.session.end(errRejoin)
	readers.Wait()
	p.permit(true) // so no job starts after the wait has begun
	p.jobs.Wait()
	close(drained)
	writers.Wait()
	return p.handOver(writeErr == nil)
}

// handOver commits what is finished, so that the next owner repeats nothing.
func (p *partition) handOver(writable bool) error {
	flush := func(want func(*machine)) error {
		if !writable {
			return nil
		}
		p.change(func(m *machine, _ time.Time) { want(m) })
		return p.flush()
	}
	defer func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.alarm.Stop()
		p.reloading.use(false)
		p.machine = nil
	}()
	err := flush(func(*machine) {}) // whatever is left
	if commitErr := p.session.commit(p); commitErr != nil {
		p.session.engine.log.Warn("the last offset is not committed; the next owner will meet duplicates",
			zap.String("topic", p.topic.name), zap.Int32("partition", p.number), zap.Error(commitErr))
	}
	if err != nil {
		return err
	}
	return flush((*machine).flushCheckpoint)
}

// read feeds the machine for as long as its window has room.
func (p *partition) read(batches <-chan []kafka.Record) {
	var waiting []kafka.Record
	for {
		incoming := batches
		if len(waiting) > 0 {
			incoming = nil
		}
		select {
		case <-p.owned.Done():
			return
		case <-p.roomFreed:
		case waiting = <-incoming:
			if waiting == nil {
				return
			}
		}
		// What is there already goes in together, so that a lane's events share a job.
		p.change(func(m *machine, now time.Time) {
			// A consumer that is closing may leave records out, so nothing counts after a revoke.
			for ; len(waiting) > 0 && p.hasRoom() && p.owned.Err() == nil; waiting = waiting[1:] {
				m.arrive(waiting[0], now)
			}
			p.full = len(waiting) > 0
		})
	}
}

func (p *partition) hasRoom() bool { return p.machine.unfinished.below(p.reading.of(p.window)) }

// change runs step on the machine under the lock. It then wakes the reader, the writer and handOut, if they have
// work.
func (p *partition) change(step func(*machine, time.Time)) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	m, now := p.machine, time.Now()
	if m == nil {
		return
	}
	step(m, now)
	if due := m.wake(now); !due.IsZero() && !due.Equal(p.alarmAt) {
		p.alarmAt = due
		p.alarm.Reset(due.Sub(now))
	}
	for allowed := p.permission; allowed != nil && p.owned.Err() == nil; {
		j := m.start(p.reloading.of(p.window), now)
		if j == nil {
			break
		}
		j.Context, j.owner = allowed, p
		p.jobs.Add(1)
		p.ready = append(p.ready, j)
		signal(p.jobsReady)
	}
	p.reading.use(m.unfinished.events > 0 || p.end == kafka.NoOffset || m.next < p.end)
	p.reloading.use(m.loaded.events > 0)
	if p.full && p.hasRoom() {
		p.full = false
		signal(p.roomFreed)
	}
	if m.pending.wanted() {
		signal(p.writesWanted)
	}
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// permit withdraws or renews the handler's permission to start calls.
func (p *partition) permit(paused bool) {
	p.change(func(*machine, time.Time) {
		p.paused = p.paused || paused
		if p.permission != nil && (p.paused || p.permission.Err() != nil) {
			p.withdraw()
		}
		if p.permission == nil && !p.paused && p.session.lease.Held() && p.owned.Err() == nil {
			ctx, cancel := context.WithCancel(lease.With(p.owned, p.session.lease))
			p.permission = &permission{Context: ctx, cancel: cancel, lease: p.session.lease}
		}
	})
}

func (p *partition) withdraw() {
	p.permission.cancel()
	p.permission = nil
}

// finish implements jobOwner.
func (p *partition) finish(jobs []*Job) {
	p.change(func(m *machine, now time.Time) {
		for _, j := range jobs {
			if j.Context.Err() != nil {
				// Whatever the handler says now may be the interruption's doing, and is charged to no event.
				j.Err = nil
				if j.Context == p.permission {
					p.withdraw()
				}
			}
			m.finish(j, j.Done, j.Err, now)
		}
	})
	p.jobs.Add(-len(jobs))
}

// watermark returns what to commit, with the progress unless bare, and whether it is new.
func (p *partition) watermark(bare bool) (mark kafka.Commit, changed bool) {
	p.change(func(m *machine, now time.Time) {
		if mark.Offset = m.watermark(); !bare {
			mark.Metadata = m.progress().encode(mark.Offset)
		}
		changed = mark != p.confirmed
		if m.unfinished.first() == nil {
			p.advanced = now
		}
	})
	return mark, changed
}

func (p *partition) confirm(mark kafka.Commit) {
	p.change(func(m *machine, now time.Time) {
		if mark.Offset != p.confirmed.Offset {
			p.advanced = now
		}
		p.confirmed = mark
		m.confirm(mark.Offset)
	})
}
